"""`load`: a Graph from a built-in name, a path, or an object given from Python."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from nodebench.errors import InputError, located, recording_warnings, some, warn

from .builtin.catalogue import CatalogueEntry, find_source, has_named_splits, names
from .builtin.csbm import CSBM
from .builtin.fetch import fetch
from .cache.graphs import read_once
from .cleaning.feature_checks import refuse_labels_among_features, warn_of_features
from .cleaning.raw import RawGraph, build_graph, warn_at
from .edges import simplify
from .features import Normalize, is_bag_of_words, normalized, resolved
from .graph import TEXT, Graph
from .inductive import largest_component_of
from .node_text import encoded, with_text
from .readers.formats import BUILT_IN, read_own
from .readers.reader import GRAPH_SUFFIXES, ReadOptions, check_keys
from .snapshots import twins_of
from .splits import held_out_parts
from .targets import TARGETS


def load(source: Any, *, data_dir: str | Path | None = None, **keys: Any) -> Graph:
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
        encoder: a sentence-transformers model, by name or folder, for the `text` of `columns`. None is TF-IDF.
        keep: the attributes, `edge_weight` or features (`x` for all) that only look as if they gave away labels.
        splits: the rules that it will be split by, whose held-out nodes are searched for leaks.
        phi, nodes, features, degree, epsilon, graph_seed: for `"csbm"`.
    """
    csbm = {key: keys.pop(key) for key in list(keys) if key not in ReadOptions.__annotations__}
    options = read_options(**{key: value for key, value in keys.items() if value is not None})
    is_name = isinstance(source, str) and not is_path(source, Path())
    entry = find_source(source) if is_name and source.lower() != "csbm" else None
    if csbm and (entry or not is_name):
        raise InputError(f"only csbm takes {', '.join(csbm)}.")
    if is_name:
        read = partial(_built_in, entry, data_dir, options, csbm)
        if not (entry and entry.is_archive):
            return read()
        (folder,) = fetch(entry, data_dir).values()
        return read_once(folder, options, read)
    if not isinstance(source, str | Path):
        return _own("graph", source, options)
    if not (path := Path(source).expanduser()).exists():
        raise InputError(f"{path}: no such file or folder.")
    name = path.resolve().name if path.is_dir() else path.stem
    return read_once(path, options, partial(_own, name, path, options))


def read_options(target: str = "", unlabelled: Any = None, keep: Any = (), **keys: Any) -> ReadOptions:
    """The options, with lists in place of single values."""
    return ReadOptions(
        target=TARGETS.find(target).kind if target else None,
        unlabelled=[unlabelled] if isinstance(unlabelled, str | int) else unlabelled,
        keep=[keep] if isinstance(keep, str) else list(map(str, keep)),
        **keys,
    )


def _built_in(
    entry: CatalogueEntry | None, data_dir: str | Path | None, options: ReadOptions, csbm: dict[str, Any]
) -> Graph:
    """The graph of an entry of the catalogue, or else a cSBM."""
    name, directed = entry.name if entry else "csbm", options.directed
    given = [key for key in options.given() if key != "files" or not has_named_splits(name)]
    if given := given + [key for key in ("unlabelled", "encoder") if getattr(options, key) is not None]:
        warn(f"{some(given)} has no effect on the built-in {name}.")
    if directed and not (entry and (entry.directed or entry.has_direction)):
        raise InputError(f"{name} has no direction. Remove directed: true.")
    if entry is None:
        graph = CSBM(**csbm).generate()
    else:
        graph = read_built_in(replace(entry, directed=True) if directed else entry, data_dir, options)
        options = replace(options, normalize=entry.normalize) if options.normalize == "auto" else options
    if directed is False and graph.directed:
        graph = graph.with_edges(simplify(graph.edge_set, graph.num_nodes, directed=False)[0])
    if options.target not in (None, graph.target_kind):
        raise InputError(f"{name} has a {graph.target_kind} target. Remove target: {options.target}.")
    return _scaled(largest_component_of(graph) if options.largest_component else graph, options)


def _own(name: str, source: Any, options: ReadOptions) -> Graph:
    raw = read_own(name, source, options)
    if (options.encoder or options.text) and not (options.text and options.text[0] in raw.attributes):
        raise InputError(f"{name}: name its text, in a table, network or Data, by columns: {{text: [...]}}.")
    columns = [raw.attributes.pop(column) for column in options.text]
    graph = build_graph(name, raw, options)
    _check_features(graph, raw, options)
    with located(raw.place):
        graph = with_text(graph, columns, options) if columns else graph
        graph = largest_component_of(graph) if options.largest_component else graph
        graph = encoded(graph, options) if columns else graph
    return _scaled(replace(graph, twins=twins_of(graph)), options)


def _check_features(graph: Graph, raw: RawGraph, options: ReadOptions) -> None:
    """Refuse features that hold the labels, and warn of other columns and of the scaling that `auto` chooses."""
    names = raw.feature_names or [None] * graph.num_features
    with located(raw.place):
        known = ["x", *[TEXT] * bool(options.text), *raw.attributes, *raw.edge_values, *filter(None, names)]
        check_keys("keep", [name for name in options.keep if not name.isdecimal()], dict.fromkeys(known))
        if not graph.features_from:
            held_out = held_out_parts(graph, options.splits or ["dense" if graph.masks is None else "fixed"])
            refuse_labels_among_features(graph, names, held_out, options.keep)
    warn_of_features(graph, names, options.normalize == "standard", warn_at(raw.place))
    x = graph.features
    if options.normalize == "auto" and not options.text and is_bag_of_words(x) and x.sum(axis=1).max() > 1.5:
        warn(
            f"{raw.place}: the features look like a bag of words, so each row is divided by its sum. "
            "Choose with normalize: rows or none."
        )


def _scaled(graph: Graph, options: ReadOptions) -> Graph:
    """The graph with its features scaled, or with the note of how its runs must scale them."""
    normalize = "graphland" if graph.scaling == "graphland" else options.normalize
    if options.inductive and normalize in (*get_args(Normalize), "graphland"):
        is_code = graph.features_from == "degrees" and normalize == "auto"
        return replace(graph, inductive=True, scaling="none" if is_code else normalize)
    return replace(normalized(graph, normalize), scaling=resolved(normalize, graph.features))


def is_path(name: str, base: Path) -> bool:
    """Whether a dataset's name is a path. A built-in name wins over a folder; `./cora` means the folder."""
    if name.lower() in names():
        return False
    return "/" in name or "\\" in name or name.endswith(GRAPH_SUFFIXES) or (base / name).exists()


def read_built_in(
    entry: CatalogueEntry, data_dir: str | Path | None, given: ReadOptions | None = None
) -> Graph:
    """Download the graph's files if they are missing, read them, and check its sizes against the catalogue."""
    if entry.parts:
        graph, splits = (read_built_in(find_source(name), data_dir) for name in entry.parts)
        return replace(graph, name=entry.name, masks=splits.masks)
    files = fetch(entry, data_dir)
    first = next(iter(files.values()))
    options = ReadOptions(directed=entry.directed)
    if given and has_named_splits(entry.name):
        options = replace(options, files=given.files, normalize=given.normalize, inductive=given.inductive)
    # The pickles name NumPy's and SciPy's former modules, and what is cleaned here is no news to a user.
    with warnings.catch_warnings(action="ignore"), recording_warnings([]):
        raw = BUILT_IN[entry.format](files if len(files) > 1 else first, options)
        graph = build_graph(entry.name, raw, replace(options, target=raw.target or "class"))
    edges = raw.edges.shape[1] if entry.is_archive else graph.num_edges
    counts = [graph.num_nodes, edges, graph.num_features, graph.num_classes]
    if any(known not in (None, found) for known, found in zip(entry.counts, counts, strict=True)):
        otherwise = ". Or, to use it as it is, name it by its path." if entry.is_archive else ""
        raise InputError(
            f"{first}: expected {entry.counts} nodes, edges, features and classes, "
            f"but found {counts}. Delete it and run: nodebench data fetch {entry.name}{otherwise}"
        )
    return replace(graph, metric=entry.metric, ids=None, class_names=())
