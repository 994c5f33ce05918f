"""A NetworkX graph, or a GraphML, GML, GEXF or Pajek file. Its attributes are read as the columns of two tables."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from nodebench.datasets.cleaning.raw import RawGraph
from nodebench.errors import InputError, warn

from .reader import ReadOptions, derives_from, read_text, reading
from .tables.columns import Columns
from .tables.data_table import DataTable
from .tables.edge_list import edge_values
from .tables.node_table import read_nodes
from .tables.values import text

WEIGHT_IS_ONE = (".gexf", ".net")  # for an edge that states none


def is_networkx(value: object) -> bool:
    return derives_from(type(value), "networkx.", "Graph")


def read_network(source: Any, options: ReadOptions) -> RawGraph:
    network = _parse(source, options) if isinstance(source, Path) else source
    place = source if isinstance(source, Path) else Path("graph")
    columns = Columns(options)
    ids = list(map(str, network))
    nodes = _table(place, list(network.nodes.values()), lambda row: f'node "{ids[row]}"')
    if not nodes.header:
        raise InputError(f"{place}: its nodes have no attributes, and so no class.")
    # In these files, "label" is usually what a drawing shows beside the node.
    names = [
        at
        for at, name in enumerate(nodes.header)
        if name.lower() in ("label", "name", "id") and len(text(nodes, at).unique()) == len(ids)
        if at not in columns.listed(nodes, "text")
    ]
    found = read_nodes(nodes, columns, taken=names if len(names) < len(nodes.header) else [])
    links = list(network.edges(data=True))
    if place.suffix.lower() in WEIGHT_IS_ONE and any("weight" in values for _, _, values in links):
        links = [(u, v, {"weight": 1.0} | values) for u, v, values in links]
    position = {node: n for n, node in enumerate(network)}
    edges = _table(place, [values for _, _, values in links], lambda row: f"edge {links[row][:2]}")
    values = edge_values(edges, columns, taken=[])
    columns.check_all_found(place)
    pairs = np.array([[position[u], position[v]] for u, v, _ in links], dtype=np.int64).T
    found = replace(found, ids=np.array(ids, object), undirected=not network.is_directed())
    return replace(found, edges=pairs, edge_values=values)


def _parse(path: Path, options: ReadOptions) -> Any:
    import networkx as nx

    suffix = path.suffix.lower()
    with reading(path, nx.NetworkXError, TypeError):
        if suffix == ".net":
            return parse_pajek(path, options.encoding)
        if suffix == ".gml":
            return nx.parse_gml(_strict_gml(read_text(path.read_bytes(), options.encoding, path)), label=None)
        network = nx.read_gexf(path) if suffix == ".gexf" else nx.read_graphml(path)
        _check_whole(path, network)
    for values in network.nodes.values():
        values.update(network.graph.get("node_default", {}) | values)
    for values in network.edges.values():
        values.update(network.graph.get("edge_default", {}) | values)
        values.pop("id", None)
    return network


def _strict_gml(content: str) -> str:
    """GML as NetworkX needs it: 1.0e-05 for 1e-05, and repeated edges announced, which few files do."""
    string_or_mantissa = r'"[^"]*"|(?<=\s)([+-]?\d+)(?=[eE][+-]?\d)'
    content = re.sub(string_or_mantissa, lambda m: f"{m[1]}.0" if m[1] else m[0], content)
    if "multigraph" in content:
        return content
    return re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", content, count=1)


def _check_whole(path: Path, network: Any) -> None:
    """Refuse a GraphML or GEXF file of which NetworkX has silently read only a part."""
    listed = Counter(element.tag.rpartition("}")[2] for _, element in ElementTree.iterparse(path))
    for kind, read in [("node", network.number_of_nodes()), ("edge", network.number_of_edges())]:
        if listed[kind] != read:
            raise InputError(
                f"it lists {listed[kind]:,} {kind}s, but {read:,} were read. It should hold one graph "
                "that is not nested, with no id repeated and every edge's ends declared."
            )


def _table(place: Path, rows: list[dict[Any, Any]], locate: Callable[[int], str]) -> DataTable:
    header, columns = [], []
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row[key].tolist() if hasattr(row.get(key), "tolist") else row.get(key) for row in rows]
        if any(isinstance(value, dict) for value in values):
            warn(f"{place}: not used: {key}.")
            continue
        try:
            column = pa.array(values)
        except (pa.ArrowException, OverflowError):  # values of several types
            column = pa.array([None if value is None else str(value) for value in values])
        header.append(str(key))
        columns.append(pa.chunked_array([column]))
    return DataTable(place, header, columns, locate)


def parse_pajek(path: Path, encoding: str | None) -> Any:
    """The file as a NetworkX graph. What NetworkX would silently misread is refused."""
    import networkx as nx

    lines = _lines(path, encoding)
    # Pajek writes both *Arcs and *Edges, and leaves one of them empty.
    following = [*lines[1:], "*"]
    lines = [line for line, below in zip(lines, following, strict=False) if line[0] != "*" or below[0] != "*"]
    sections = [line.split()[0].lower() for line in lines if line[0] == "*"]
    if sections not in (["*vertices", "*edges"], ["*vertices", "*arcs"]):
        found = ", ".join(sections) or "no section"
        raise InputError(f"it has {found}. It needs a list of *Vertices, and one of *Edges or *Arcs.")
    listed = next(number for number, line in enumerate(lines[1:]) if line[0] == "*")
    if lines[0].split()[1:2] != [str(listed)]:
        raise InputError(f'it starts with "{lines[0]}", but lists {listed:,} vertices. List each one.')
    network = nx.parse_pajek(lines)
    if len(network) != listed:
        raise InputError(
            f"it lists {listed:,} vertices, but {len(network):,} were read. "
            "Give each vertex a name of its own, and list every vertex that an edge uses."
        )
    numbers = {node: int(values["id"]) for node, values in network.nodes.items()}
    for values in network.nodes.values():
        for key in ("id", "x", "y", "shape"):  # they serve a drawing
            values.pop(key, None)
    if (partition := path.with_suffix(".clu")).exists():
        with reading(partition):
            classes = [line for line in _lines(partition, encoding) if line[0] != "*"]
            if set(range(1, len(classes) + 1)) != set(numbers.values()):
                raise InputError(
                    f"it has {len(classes):,} classes, but vertices 1 to {listed:,} need one each."
                )
        nx.set_node_attributes(network, {node: classes[n - 1] for node, n in numbers.items()}, "class")
    elif not any(network.nodes.values()):
        raise InputError(
            f"its vertices have no class. Put {partition.name} beside it, with a line for each one's class."
        )
    return network


def _lines(path: Path, encoding: str | None) -> list[str]:
    """The lines that are neither empty nor comments."""
    lines = map(str.strip, read_text(path.read_bytes(), encoding, path).splitlines())
    return [line for line in lines if line and not line.startswith("%")]
