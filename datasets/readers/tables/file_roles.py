"""Which file of a folder holds the nodes, the edges and the features."""

import re
from collections.abc import Mapping
from pathlib import Path

from nodebench.datasets.readers.reader import GRAPH_SUFFIXES, TABLE_ROLES, check_keys, reading
from nodebench.errors import InputError, some, warn

TABLE = r"(csv|tsv|txt|tab|edgelist|edges|cites|content|labels|edge|label|feature)(\.gz)?|parquet"
NO_DATA = re.compile(
    r"(readme|licen[cs]e|\.|~\$|suite\.schema|makefile|thumbs\.db|desktop\.ini).*|.*\.(md|pdf|bib|html|png|jpe?g|svg|py|ipynb|r|sh|ya?ml|log)",
    re.I,
)
ROLES = {  # what a file's name may end in, if none is named after its role alone
    "edges": r"edges?|edge.?list|links|cites",
    "nodes": r"nodes?|node.?list|content",
    "labels": r"labels?|targets?|classes",
    "features": r"features?|feats?",
}
LAST_RESORT = {"edges": r"graph|edges?[_-]\w+"}


def find_files(folder: Path, named: Mapping[str, str]) -> dict[str, Path]:
    """The files by role: the edges, either nodes or labels, and perhaps features and a split."""
    check_keys("files", named, TABLE_ROLES)
    found = {role: folder / Path(name).expanduser() for role, name in named.items()}
    if split := split_beside(folder, named):
        found["split"] = split
    if "edges" not in found:
        found = _by_name(folder, found)
    if "edges" not in found or ("nodes" in found) == ("labels" in found):
        advice = "Name them in the suite, as in files: {edges: links.txt, labels: target.csv}."
        if whole := sorted(p.name for p in folder.glob("[!.]*") if p.suffix.lower() in GRAPH_SUFFIXES):
            advice = f"To read a file with a whole graph ({some(whole)}), give its own path."
        raise InputError(
            f"{folder}: a graph needs edges.csv, and one of nodes.csv and labels.csv (or .tsv, .txt, "
            f".csv.gz, .parquet). {advice}"
        )
    if "edges" in named and "features" not in found:
        beside = set(found["edges"].parent.glob("*[fF]eatures.*")) - set(found.values())
        if unread := sorted(path.name for path in beside):
            warn(f"{folder}: not read: {some(unread)}. To use it, add it to files, as features.")
    return found


def split_beside(folder: Path, named: Mapping[str, str]) -> Path | None:
    """The table with the split: the one that is named, or if no file is, the one called so."""
    if "split" in named:
        return folder / Path(named["split"]).expanduser()
    tables = (path for path in folder.glob("split.*") if re.fullmatch(rf"split\.({TABLE})", path.name))
    return None if named else min(tables, default=None)


def only_graph_file(folder: Path, named: Mapping[str, str]) -> Path | None:
    """The file with a whole graph, if but for a split `files` names no other, or the folder holds no other data."""
    paths = {folder / Path(name).expanduser() for role, name in named.items() if role != "split"}
    if not paths:
        paths = {p for p in folder.glob("*") if not NO_DATA.fullmatch(p.name) and p.suffix != ".clu"}
    paths -= {split_beside(folder, named)}
    return paths.pop() if len(paths) == 1 and next(iter(paths)).suffix.lower() in GRAPH_SUFFIXES else None


def _by_name(folder: Path, named: dict[str, Path]) -> dict[str, Path]:
    with reading(folder):
        paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
    unread = [path.name for path in paths if not NO_DATA.fullmatch(path.name) and path not in named.values()]
    found = dict(named)
    for role, words in [*ROLES.items(), *LAST_RESORT.items()]:
        if role in found or (role in ("nodes", "labels") and found.keys() & {"nodes", "labels"}):
            continue
        suffix = f"({TABLE}|json|npy)" if role == "features" else f"({TABLE})"
        readable = _matching(rf".*\.{suffix}", unread)
        exact = _matching(rf"{role}\.{suffix}", readable)
        candidates = exact or _matching(rf"(.*[\W_])?({words})(\.{suffix})?", readable)
        if len(candidates) > 1:
            both = " and ".join(candidates[:2])
            raise InputError(f"{folder}: both {both} are here. Keep one, or use files: in the suite.")
        if candidates:
            found[role] = folder / candidates[0]
            unread.remove(candidates[0])
    if unread:
        warn(f"{folder}: not read: {some(unread)}. To choose the files, use files: in the suite.")
    return found


def _matching(pattern: str, names: list[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, name, re.I)]
