"""`load`: a Graph from a built-in name, a path, or an object given from Python."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from nodebench.errors import InputError, located, recording_warnings, some, warn

from .builtin.catalogue import CatalogueEntry, catalogue, find_source, names
from .builtin.csbm import CSBM
from .builtin.fetch import fetch
from .cache.graphs import files_at, read_once
from .cleaning.feature_checks import refuse_labels_among_features, warn_of_features
from .cleaning.raw import Cleaning, RawGraph, build_graph, warn_at
from .edges import simplify
from .features import Normalize, is_bag_of_words, normalized, resolved
from .graph import Graph
from .inductive import largest_component_of
from .readers.reader import GRAPH_SUFFIXES, READERS, ColumnNames, ReadOptions, check_keys
from .readers.table_folder import with_split
from .readers.tables.file_roles import only_graph_file, split_beside
from .snapshots import twins_of
from .splits import SplitRule, held_out_parts
from .targets import TARGETS

BY_FILES = "For tables under other names, use files: {edges: ..., labels: ...} in the suite."
PICKLED = "Pickled files are never opened: load one yourself and pass the graph from Python."
PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".gpickle")


def _files(
    source: Any, data_dir: str | Path | None = None, files: Mapping[str, str] | None = None, **_: Any
) -> list[Path]:
    """The files that `load` may read, for a graph that may be large."""
    if isinstance(source, Path) or (isinstance(source, str) and is_path(source, Path())):
        return files_at(Path(source).expanduser(), files or {})
    if isinstance(source, str) and (entry := catalogue().get(source.lower())) and entry.is_archive:
        (folder,) = fetch(entry, data_dir).values()
        return files_at(folder, {})
    return []


@read_once(_files)
def load(
    source: Any,
    *,
    data_dir: str | Path | None = None,
    normalize: Normalize = "auto",
    columns: ColumnNames | None = None,
    files: Mapping[str, str] | None = None,
    encoding: str | None = None,
    delimiter: str | Mapping[str, str] | None = None,
    decimal: str | Mapping[str, str] | None = None,
    header: bool | Mapping[str, bool] | None = None,
    directed: bool | None = None,
    unlabelled: Sequence[object] | None = None,
    split_by: Sequence[str] = (),
    inductive: bool = False,
    target: str | None = None,
    largest_component: bool = False,
    keep: Sequence[str] = (),
    splits: Sequence[SplitRule] = (),
    **csbm: Any,
) -> Graph:
    """Load a built-in graph by name, a user's graph by path, a PyG `Data` or dataset, or a NetworkX graph.

    A graph whose files are large is read once, and from then on mapped from a cache.

    Args:
        data_dir: where built-in graphs are kept; `NODEBENCH_DATA` by default.
        normalize: `rows`, `standard` or `none`. `auto` is `rows` for bag-of-words features.
        columns, files: for tables, the columns and the files that play each role.
        encoding: of text files that are not in UTF-8, UTF-16 or Windows-1252.
        delimiter, decimal, header: overrule the guess for every table, or for some, as in `{"edges": False}`.
        directed: whether to keep the edges' direction. None drops it, with a warning if that changes anything.
        unlabelled: the labels that mean that a node has none.
        split_by: columns that a split goes by, which are attributes and not features.
        inductive: for runs that train without the held-out nodes. Whatever is fitted to the features is left to them.
        target: `class`, `multi-label` or `regression`. None is `class`, unless the graph's format says otherwise.
        largest_component: whether to keep only the largest connected component.
        keep: the attributes, `edge_weight` or features (`x` for all) that only look as if they gave away labels.
        splits: the rules that it will be split by, whose held-out nodes are searched for leaks.
        csbm: for `"csbm"`, its phi, nodes, features, degree, epsilon and graph_seed.
    """
    kind = target and TARGETS.find(target).kind
    options = ReadOptions(
        columns or {}, files or {}, encoding, delimiter, decimal, header, split_by, normalize, inductive, kind
    )
    is_built_in = isinstance(source, str) and not is_path(source, Path())
    entry = find_source(source) if is_built_in and source.lower() != "csbm" else None
    if csbm and (entry or not is_built_in):
        raise InputError(f"only csbm takes {', '.join(csbm)}.")
    if is_built_in:
        if given := options.given() + ([] if unlabelled is None else ["unlabelled"]):
            warn(f"{some(given)} has no effect on the built-in {source}.")
        if directed and not (entry and (entry.directed or entry.has_direction)):
            raise InputError(f"{source} has no direction. Remove directed: true.")
        if entry is None:
            graph = CSBM(**csbm).generate()
        else:
            graph = read_built_in(replace(entry, directed=True) if directed else entry, data_dir)
            normalize = entry.normalize if normalize == "auto" else normalize
        if directed is False and graph.directed:
            graph = graph.with_edges(simplify(graph.edge_set, graph.num_nodes, directed=False)[0])
        if kind not in (None, graph.target_kind):
            raise InputError(f"{source} has a {graph.target_kind} target. Remove target: {target}.")
        return _scaled(largest_component_of(graph) if largest_component else graph, normalize, inductive)

    unlabelled = [unlabelled] if isinstance(unlabelled, str | int) else unlabelled
    keep = [keep] if isinstance(keep, str) else list(map(str, keep))
    cleaning = Cleaning(directed, unlabelled, kind, keep, splits)
    name, raw = _read_own(source, options)
    graph = build_graph(name, raw, cleaning)
    _check_features(graph, raw, cleaning, normalize)
    graph = largest_component_of(graph) if largest_component else graph
    graph = _scaled(replace(graph, twins=twins_of(graph)), normalize, inductive)
    if inductive and raw.features is not None and raw.quantile_columns is not None:
        return replace(graph, scaling="graphland", quantile_columns=raw.quantile_columns)
    return graph


def _check_features(graph: Graph, raw: RawGraph, cleaning: Cleaning, normalize: Normalize) -> None:
    """Refuse features that hold the labels, and warn of other columns and of the scaling that `auto` chooses."""
    names = raw.feature_names or [None] * graph.num_features
    with located(raw.place):
        known = ["x", *raw.attributes, *raw.edge_values, *filter(None, names)]
        check_keys("keep", [name for name in cleaning.keep if not name.isdecimal()], dict.fromkeys(known))
        if not graph.features_from:
            held_out = held_out_parts(graph, cleaning.splits or ["dense" if graph.masks is None else "fixed"])
            refuse_labels_among_features(graph, names, held_out, cleaning.keep)
    warn_of_features(graph, names, normalize == "standard", warn_at(raw.place))
    if normalize == "auto" and is_bag_of_words(graph.features) and graph.features.sum(axis=1).max() > 1.5:
        warn(
            f"{raw.place}: the features look like a bag of words, so each row is divided by its sum. "
            "Choose with normalize: rows or none."
        )


def _scaled(graph: Graph, normalize: Normalize, inductive: bool) -> Graph:
    """The graph with its features scaled, or with the note of how its runs must scale them."""
    if inductive and normalize in get_args(Normalize):
        is_code = graph.features_from == "degrees" and normalize == "auto"
        return replace(graph, inductive=True, scaling="none" if is_code else normalize)
    return replace(normalized(graph, normalize), scaling=resolved(normalize, graph.features))


def is_path(name: str, base: Path) -> bool:
    """Whether a dataset's name is a path. A built-in name wins over a folder; `./cora` means the folder."""
    if name.lower() in names():
        return False
    return "/" in name or "\\" in name or name.endswith(GRAPH_SUFFIXES) or (base / name).exists()


def read_built_in(entry: CatalogueEntry, data_dir: str | Path | None) -> Graph:
    """Download the graph's files if they are missing, read them, and check its sizes against the catalogue."""
    if entry.parts:
        graph, splits = (read_built_in(find_source(name), data_dir) for name in entry.parts)
        return replace(graph, name=entry.name, masks=splits.masks)
    files = fetch(entry, data_dir)
    first = next(iter(files.values()))
    with warnings.catch_warnings(), recording_warnings([]):  # what is cleaned here is no news to a user
        warnings.simplefilter("ignore")  # the pickles name NumPy's and SciPy's former modules
        raw = READERS[entry.format].read(files if len(files) > 1 else first, ReadOptions())
        graph = build_graph(entry.name, raw, Cleaning(entry.directed, target=raw.target or "class"))
    edges = raw.edges.shape[1] if entry.is_archive else graph.num_edges
    counts = [graph.num_nodes, edges, graph.num_features, graph.num_classes]
    if counts != entry.counts:
        otherwise = ". Or, to use it as it is, name it by its path." if entry.is_archive else ""
        raise InputError(
            f"{first}: expected {entry.counts} nodes, edges, features and classes, "
            f"but found {counts}. Delete it and run: nodebench data fetch {entry.name}{otherwise}"
        )
    return replace(graph, metric=entry.metric, ids=None, class_names=())


def _read_own(source: Any, options: ReadOptions) -> tuple[str, RawGraph]:
    name = "graph"
    split = None
    if isinstance(source, str | Path):
        source = Path(source).expanduser()
        if not source.exists():
            raise InputError(f"{source}: no such file or folder.")
        name = source.resolve().name if source.is_dir() else source.stem
        folder = source if source.is_dir() else source.parent
        file = only_graph_file(source, options.files) if source.is_dir() else None
        if file or (source.is_file() and list(options.files) == ["split"]):
            source, split = file or source, split_beside(folder, options.files)
            options = replace(options, files={})
    for reader in READERS.values():
        if reader.accepts and reader.accepts(source, options):
            for key in options.given():
                if key not in reader.options:
                    warn(f"{name}: {key} has no effect on this kind of graph.")
            raw = reader.read(source, options)
            if split:
                raw = with_split(raw, split, replace(options, columns={}), by_row=raw.ids is None)
            return name, raw
    if not isinstance(source, Path):
        raise InputError(
            f"a graph is a name, a path, a PyG Data or a NetworkX graph, not a {type(source).__name__}."
        )
    if source.name.lower().startswith(("nodes.", "edges.")):
        raise InputError(f"{source}: this is half of a graph. Name its folder, {source.resolve().parent}.")
    formats = "; ".join(reader.description for reader in READERS.values() if reader.description)
    advice = PICKLED if source.suffix.lower() in PICKLES else BY_FILES
    raise InputError(f"{source}: a graph is one of: {formats}. {advice}")
