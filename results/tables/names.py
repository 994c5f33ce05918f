"""Models and graphs under the names that papers print. Data files keep the identifiers."""

import re
from collections.abc import Iterable

from nodebench.errors import InputError, suggest
from nodebench.results.store.stored_cells import StoredCell

# Each is its identifier but for case, or else comes after it.
PAPER_NAMES = {
    name.lower(): name
    for name in """APPNP MLP SGC GCN GAT JKNet ChebNet BernNet Geom-GCN Graph-MLP ResNet GCN-res SAGE-res GAT-res
    DeepWalk DGI LanczosNet AdaLanczosNet GCN-tuned SAGE-tuned GAT-tuned GCNII H2GCN ACM-GCN LINKX FSGNN ChebNetII
    JacobiConv Dir-GNN SGFormer Polynormer SIGN GRACE GT-res Cora CiteSeer PubMed Computers Photo Chameleon Squirrel
    Actor Texas Cornell Cornell-2021 Cornell-2021-fixed Wisconsin Chameleon-directed Squirrel-directed
    Chameleon-filtered Squirrel-filtered Minesweeper Tolokers Roman-empire Amazon-ratings Questions cSBM""".split()
} | {
    "gprgnn": "GPR-GNN",
    "sage": "GraphSAGE",
    "label-propagation": "Label propagation",
    "boosted-trees": "Boosted trees",
    "correct-and-smooth": "Correct & Smooth",
}


class PaperNames:
    """Puts names for print in a text: those of `table.names`, and the papers' where a label starts with a built-in."""

    def __init__(self, cells: Iterable[StoredCell], renamed: dict[str, str]) -> None:
        named: dict[str, str] = {}
        self._given = {key.lower(): name for key, name in renamed.items()}
        for cell in cells:
            named |= {cell.label: cell.model, cell.dataset: cell.dataset_name}
            for full in filter(self._new, (cell.row, cell.graph_name)):
                named.setdefault(full, "")
        self._labels = {label.lower() for label in named}
        self._shown = {name: name for name in self._given.values()}  # so that naming twice changes nothing
        for label, name in named.items():
            first, space, rest = label.partition(" ")
            shown = PAPER_NAMES.get(name, name) + space + rest if first == name else label
            usual = label if shown in named else shown  # a user's class may be called GCN
            self._shown[label] = self._new(label) or usual
        longest_first = "|".join(map(re.escape, sorted(self._shown, key=len, reverse=True))) or "(?!)"
        self._label = re.compile(rf"(?<![\w=-])(?:{longest_first})(?![\w=-])")

    def __call__(self, text: str) -> str:
        return self._label.sub(lambda found: self._shown[found[0]], text)

    def of_cited(self, model: str) -> str:
        """A cited model's name. It keeps the papers' name where a row of ours with that label is renamed."""
        given = None if model.lower() in self._labels else self._new(model)
        return given or PAPER_NAMES.get(model, model)

    def _new(self, label: str) -> str | None:
        """The name that `table.names` gives a label, which may end with its suite in brackets."""
        own, bracket, suite = (label, "", "") if label.lower() in self._given else label.partition(" [")
        return self._given[own.lower()] + bracket + suite if own.lower() in self._given else None


def check_renamed(names: dict[str, str], rows: Iterable[str], graphs: Iterable[str]) -> None:
    """Raises InputError if a key of `table.names` is no row or graph, or if two of those would share a name."""
    given = {key.lower(): name for key, name in names.items()}
    kinds = [{label.lower().partition(" [")[0] for label in labels} for labels in (rows, graphs)]
    known = sorted(kinds[0] | kinds[1])
    for key, name in given.items():
        if key.partition(" [")[0] not in known:
            raise InputError(f'there is no row or dataset "{key}". {suggest(key, known)}')
        for other in sorted(other for labels in kinds if key in labels for other in labels - {key}):
            if name == given.get(other, PAPER_NAMES.get(other, other)):
                raise InputError(f'{key} and {other} would both be called "{name}". Give one another name.')


def find_row(rows: Iterable[tuple[str, str, str]], name: str) -> str:
    """The one row that `name` means. Each of `rows` is a row's name, its label and its model."""
    known = {}
    for row, label, model in rows:
        known[row] = (label.lower(), model.lower(), PAPER_NAMES.get(label, label).lower())
    named = [row for row in known if row == name] or [row for row in known if row.lower() == name.lower()]
    named = named or [row for row, others in known.items() if name.lower() in others]
    if len(named) == 1:
        return named[0]
    problem = "names several rows" if named else "is not among the trained rows"
    raise InputError(f'"{name}" {problem}. Choose from: {"; ".join(named or known)}.')


def row_of(cells: Iterable[StoredCell], name: str) -> str:
    return find_row(((cell.row, cell.label, "" if cell.like else cell.model) for cell in cells), name)
