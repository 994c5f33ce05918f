"""A folder's tables, figures and page, against those that its store gives now."""

import base64
import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nodebench.errors import some
from nodebench.results import Results
from nodebench.results.report.writing import WRITTEN, write_report

from .checksums import NUMBER, differing_lines, files_in
from .replanning import Problem

PAGE_DATA = re.compile(r'(?<=<script id="data" type="application/octet-stream">)[^<]*')
DRAWING = re.compile(r'<script id="plotly".*?</script>|data:application/pdf;base64,[^"]*', re.DOTALL)
T_SNE = b"node,class,x,y,panel\n"  # how the data of a figure begin whose points depend on the processor


def made_again(results: Results, folder: Path) -> dict[str, bytes]:
    """The files of the report by their names. Nothing is written to `folder`."""
    with tempfile.TemporaryDirectory() as temporary:
        write_report(results, [folder], temporary)
        names = json.loads(Path(temporary, WRITTEN).read_bytes())
        return {name: Path(temporary, name).read_bytes() for name in names}


def report_problems(folder: Path, expected: dict[str, bytes], intact: dict[str, bool]) -> Iterator[Problem]:
    """Each file must be the expected one. One that is as it was packed may differ as another machine's does."""
    redrawn: list[str] = []
    for name, content in expected.items():
        if not (folder / name).is_file():
            yield Problem("fault", f"{name} is missing. To write it anew: nodebench report {folder}")
        elif (found := (folder / name).read_bytes()) != content:
            is_picture = name.endswith((".png", ".pdf")) or content.startswith(T_SNE)
            lines = () if is_picture else differing_lines(_text(found, redrawn), _text(content, redrawn))
            where = some(lines, 3)
            if not where and (is_picture or name == "report.html") and not intact.get(name):
                where = "its bytes differ"
            if where:
                yield _differs(folder, name, where)
            elif is_picture:
                redrawn.append(name)
    if redrawn:
        yield Problem("note", f"this machine draws {some(redrawn)} otherwise. They are as they were packed.")
    present = [path.relative_to(folder) for part in ("tables", "figures") for path in files_in(folder / part)]
    if others := [path for path in present if path.as_posix() not in expected and path.name[0] != "."]:
        yield Problem("fault" if intact else "note", f"the store does not give {some(others)}.")


def earlier_report_problems(folder: Path, expected: dict[str, bytes]) -> Iterator[Problem]:
    """Version 0.3.0 laid its report out in another way, so only the main table's numbers are compared."""
    for name in ("tables/comparison.md", "tables/comparison.tex"):
        now = iter(NUMBER.findall(expected[name].decode()))
        then = (folder / name).read_text("utf-8", "replace") if (folder / name).exists() else ""
        if strays := [number for number in NUMBER.findall(then) if number not in now]:  # each after the last
            yield _differs(folder, name, f"it has {strays[0]}")
    yield Problem("note", "an earlier version wrote the report, so only its main table is compared.")


def _differs(folder: Path, name: str, where: str) -> Problem:
    advice = f"After report --set, give verify the same --set. To write it anew: nodebench report {folder}"
    return Problem("fault", f"{name} is not what the store gives: {where}. {advice}")


def _text(content: bytes, redrawn: list[str]) -> str:
    """A file's text. Of the page, that is without plotly and the PDFs, and with its data but for `redrawn` points."""
    text = DRAWING.sub("", content.decode(errors="replace"))
    with suppress(OSError, ValueError, EOFError, LookupError, zlib.error):  # no page, or a damaged one
        data = json.loads(gzip.decompress(base64.b64decode(PAGE_DATA.findall(text)[0])))
        for name in (name for name in redrawn if name.endswith(".csv")):
            del data["figures"][Path(name).stem]
        return PAGE_DATA.sub("", text, count=1) + json.dumps(data)
    return text
