"""Which column of a user's table plays which role."""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow.compute as pc

from nodebench.datasets.readers.reader import ReadOptions, check_keys, column_names
from nodebench.errors import InputError, some, suggest

from .data_table import DataTable
from .values import is_number, text

# For each role, groups of names from the surest to the least sure: "y" is the label only if nothing
# is called "label". Two columns from one group are ambiguous.
GUESSED_LABELS = [("category",), ("y",), ("community", "group", "club", "block", "gt", "value")]
SYNONYMS: dict[str, list[tuple[str, ...]]] = {
    "id": [("id", "nodeid"), ("node", "vertex"), ("name", "index", "key")],
    "label": [("label", "labels", "class", "classlabel", "nodelabel"), ("target",), *GUESSED_LABELS],
    "split": [("split",)],
    "train_mask": [("trainmask",)],
    "val_mask": [("valmask", "validmask")],
    "test_mask": [("testmask",)],
    "source": [("source", "src", "from", "sourceid", "srcid", "fromid", "fromnodeid"), ("u", "node1", "id1")],
    "target": [
        ("target", "dst", "to", "dest", "destination", "tgt", "targetid", "dstid", "toid", "tonodeid"),
        ("v", "node2", "id2"),
    ],
    "weight": [("weight", "weights", "edgeweight")],
}
FIRST_ROW = {"row-from-0": 0, "row-from-1": 1}
OF_NODES = ("id", "label", "split")
OF_EDGES = ("source", "target", "weight")
LISTS = ("features", "categorical", "ignore", "attributes", "text")
ROLES = (*OF_NODES, *OF_EDGES, *LISTS)


def plain(name: str) -> str:
    return re.sub(r"[\s_\-]", "", name).lower()


def is_index(name: str) -> bool:
    """Whether this is the column that pandas or R writes for its row index."""
    return re.fullmatch(r"|unnamed: ?\d+(\.\d+)?|index|(__index_)?level_\d+_*", name.lower()) is not None


class Columns:
    """Finds each role's column, by the name that the suite gives or else by the usual ones."""

    def __init__(self, options: ReadOptions) -> None:
        check_keys("columns", options.columns, ROLES)
        self.named = {role: str(name) for role, name in options.columns.items() if role not in LISTS}
        self.labels = column_names(options.columns.get("label", ()))
        if self.labels:
            self.named["label"] = self.labels[0]
        self.target = options.target or "class"
        self.by_row = self.named.get("id") in ("row", *FIRST_ROW)
        self.first_row = FIRST_ROW.get(self.named.get("id", ""))  # the first row's id, once that is known
        self.lists = {role: column_names(options.columns.get(role, ())) for role in LISTS}
        self.lists["attributes"] += [*options.split_by, *options.text]
        self.split_by = options.split_by
        self.fill_gaps = not options.inductive
        self.has_features_list = "features" in options.columns
        self._found: set[str] = set()
        self._seen: list[str] = []

    def names_all(self, header: list[str], *roles: str) -> bool:
        return all(self._matches(header, role) for role in roles)

    def find(self, table: DataTable, role: str, taken: Collection[int] = ()) -> int | None:
        header = table.header
        found = self._matches(["" if at in taken else name for at, name in enumerate(header)], role)
        if len(found) > 1:
            raise InputError(
                f'{table.path}: both "{header[found[0]]}" and "{header[found[1]]}" could be the {role} column. '
                f"Remove one, or say which in the suite: columns: {{{role}: NAME}}."
            )
        if not found and role in self.named:
            raise _no_column(table.path, self.named[role], header[:200])
        return found[0] if found else None

    def need(self, table: DataTable, role: str, taken: Collection[int] = ()) -> int:
        found = self.find(table, role, taken)
        if found is None and role == "id":
            found = next((at for at, name in enumerate(table.header) if is_index(name)), None)
        if found is None:
            by_row = " If row i is node i, say columns: {id: row}." if role == "id" else ""
            raise InputError(
                f"{table.path}: no {role} column among {some(table.header, 8)}. Rename one, or name it in the "
                f"suite: columns: {{{role}: NAME}}.{by_row} If that line is no header, add header: false."
            )
        return found

    def need_labels(self, table: DataTable) -> list[int]:
        """The columns of a list under `label`."""
        found = _positions(table, self.labels)
        for name, at in zip(self.labels, found, strict=True):
            if at < 0:
                raise _no_column(table.path, name, table.header[:200])
            if found.count(at) > 1:
                raise InputError(f'{table.path}: "{name}" is listed twice under label.')
        return found

    def listed(self, table: DataTable, role: str) -> dict[int, str]:
        """Those of a list's columns that this table has, with the suite's name for each."""
        found = dict(zip(_positions(table, self.lists[role]), self.lists[role], strict=True))
        found.pop(-1, None)
        self._found.update(found.values())
        self._seen += table.header[:200]
        return found

    def remaining(self, table: DataTable, taken: Collection[int]) -> list[int]:
        """The columns that have no role, are not ignored, and are more than padding."""
        used = {*taken, *self.listed(table, "ignore")}
        return [at for at in range(len(table.header)) if at not in used and not _is_padding(table, at)]

    def check_all_found(self, place: Path) -> None:
        """Refuse a listed name that none of the graph's tables has. Call it after reading them all."""
        for name in (name for names in self.lists.values() for name in names if name not in self._found):
            if name in self._seen:
                raise InputError(f'{place}: "{name}" is a column of the edges, but is listed for the nodes.')
            raise _no_column(place, name, self._seen)

    def _matches(self, header: list[str], role: str) -> list[int]:
        if role in self.named:
            return [at for at, name in enumerate(header) if plain(name) == plain(self.named[role])]
        rivals = [self.named.get(other, "") for other in (OF_EDGES if role in OF_EDGES else OF_NODES)]
        rivals += [*self.lists["ignore"], *self.lists["categorical"], *self.lists["text"]]
        others = set(map(plain, rivals))
        names = [plain(name) for name in header]
        for group in SYNONYMS[role]:
            if found := [at for at, name in enumerate(names) if name in group and name not in others]:
                return found
        return []


def _no_column(place: Path, name: str, header: list[str]) -> InputError:
    return InputError(f'{place}: there is no column "{name}". {suggest(name, dict.fromkeys(header))}')


def _positions(table: DataTable, names: list[str]) -> list[int]:
    """Each name's column, or -1."""
    position = {plain(name): at for at, name in enumerate(table.header)}
    position |= {name: at for at, name in enumerate(table.header)}
    return [position.get(name, position.get(plain(name), -1)) for name in names]


def looks_like_header(table: DataTable) -> bool:
    """Whether a header is still to be guessed, and the first row has no number and no value that comes again."""
    if table.has_header or table.form.header is not None or not len(table):
        return False
    first = table.row(0)
    again = (
        value and pc.index(column[1:], value).as_py() >= 0
        for value, column in zip(first, table.columns, strict=False)
    )
    return not any(map(is_number, first)) and not any(again)


def _is_padding(table: DataTable, at: int) -> bool:
    """Whether an unnamed or `index` column is empty, or stands first and so is a row index."""
    header = table.header
    if table.has_header and not is_index(header[at]):
        return False
    leading = table.has_header and (all(map(is_index, header[:at])) or header[at].startswith("__index"))
    return leading or pc.all(pc.equal(text(table, at), "")).as_py()
