"""`cited:`, a table of other papers' scores. docs/submission.md describes it."""

import re
from pathlib import Path

from nodebench.datasets.readers.reader import TextForm
from nodebench.datasets.readers.tables.data_table import DataTable, read_table
from nodebench.errors import InputError, located, suggest
from nodebench.results.store.manifest import CitedScore

from .suite import Suite

NEEDED = ("model", "dataset", "mean", "source")
COLUMNS = (*NEEDED, "spread", "split", "metric", "cite")
HEADER = "The header is model,dataset,mean,spread,source."
NO_SCORE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "oom"}


def read_cited(suite: Suite) -> list[CitedScore]:
    """The scores in the suite's `cited` file, as they are written there. A line without a score is left out."""
    if not suite.cited:
        return []
    path = suite.folder / Path(suite.cited).expanduser()
    if not path.is_file():
        raise InputError(f"{suite.place('cited')}: there is no file {path}.")
    table = read_table(path, TextForm(), lambda fields: len({*map(str.lower, fields)} & {*COLUMNS}) > 1)
    header = _header(table)
    scores = []
    for number in range(len(table)):
        texts = ["" if value is None else " ".join(str(value).split()) for value in table.row(number)]
        row = dict(zip(header, texts, strict=True))
        if row["mean"].lower() not in NO_SCORE:
            with located(f"{path}, {table.locate(number)}"):
                scores.append(_score(row, f"{path.name}, {table.locate(number)}"))
    if not scores:
        raise InputError(f"{path}: it has no scores.")
    return scores


def _header(table: DataTable) -> list[str]:
    if not table.has_header:
        raise InputError(f"{table.path}: it has no header. {HEADER}")
    header = [name.lower() for name in table.header]
    unknown = [name for name in header if name and name not in COLUMNS]
    for name in COLUMNS:
        if header.count(name) > 1:
            raise InputError(f'{table.path}: it has two columns "{name}". Remove one.')
        if name in NEEDED and name not in header:
            raise InputError(f'{table.path}: it has no column "{name}". {HEADER}')
    for name in unknown:
        table.warn(f'the column "{name}" is not read. {suggest(name, COLUMNS)}')
    return header


def _score(row: dict[str, str], place: str) -> CitedScore:
    for name in NEEDED:
        if not row[name]:
            raise InputError(f"its {name} is empty. Fill it in on every line.")
    if "±" in row["mean"]:
        raise InputError("its mean has a ±. Move what follows it to the column spread.")
    spread = None if row.get("spread", "").lower() in NO_SCORE else _number("spread", row["spread"])
    if spread is not None and spread < 0:
        raise InputError("a spread cannot be negative.")
    cite = re.sub(r" *, *", ",", row.get("cite", ""))
    if not re.fullmatch(r"[\w:./+,-]*", cite):
        raise InputError(f'"{cite}" is not a BibTeX key. Write one such as kipf2017, or several with commas.')
    return CitedScore(
        model=row["model"],
        dataset=row["dataset"],
        mean=_number("mean", row["mean"]),
        source=row["source"],
        cite=cite,
        place=place,
        spread=spread,
        percent="%" in row["mean"],
        split=row.get("split", ""),
        metric=row.get("metric", "").lower(),
    )


def _number(column: str, text: str) -> float:
    digits = text.strip().removesuffix("%").strip().replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", digits):
        raise InputError(f'the {column} "{text.strip()}" is not a number. Write one such as 81.5.')
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise InputError(f'the comma in "{digits}" may mark decimals or thousands. Use a point, or neither.')
    return float(digits.replace(",", "."))
