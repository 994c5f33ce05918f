"""The file that `predict` writes: where it may go, and a form that joins back onto the user's table."""

from pathlib import Path

import pandas as pd

from nodebench.errors import InputError, warn
from nodebench.results.store.files import write_file, writing
from nodebench.results.tables import formats

from .inputs import is_input
from .submission.as_run import suites_as_run

WHOLE_NUMBER = r"0|-?[1-9]\d{0,17}"


def check_place(out: Path, folder: Path) -> None:
    """Refuse a name that the study in `folder` reads, or would read once it is there."""
    for as_run in suites_as_run(folder):
        read = {(as_run.suite.folder / name).resolve() for name in as_run.manifest.files}
        if is_input(out, as_run.suite) or out.resolve() in read:
            raise InputError(
                f"--out {out}: the study reads a file of that name, so predictions would be taken for its input. "
                "Choose another, such as predictions.csv."
            )


def write_predictions(frame: pd.DataFrame, out: Path) -> None:
    """Only earlier predictions, with the same columns, are replaced."""
    if out.exists() and _header(out) != list(frame):
        raise InputError(f"--out {out}: that exists, and holds no such predictions. Choose another name.")
    if out.suffix.lower() == ".parquet":
        whole = [name for name in ("id", "prediction") if name in frame and _is_whole(frame[name])]
        content = frame.astype(dict.fromkeys(whole, "int64")).to_parquet(index=False)
    else:
        content = formats.csv(frame).encode()
        if content != frame.to_csv(index=False, lineterminator="\n").encode():
            warn(
                f"{out}: text that a spreadsheet would take for a formula has an apostrophe before it. "
                "For the exact text, write a .parquet file."
            )
    with writing(out):
        write_file(out, content)


def _is_whole(column: pd.Series) -> bool:
    """Whether it is text that a whole number would give, as 7 is and 007 is not."""
    return column.dtype.kind == "O" and bool(column.str.fullmatch(WHOLE_NUMBER).all())


def _header(path: Path) -> list[str]:
    try:
        return list(
            pd.read_parquet(path) if path.suffix.lower() == ".parquet" else pd.read_csv(path, nrows=0)
        )
    except (OSError, ValueError):
        return []
