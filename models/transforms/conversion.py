"""A graph as the `Data` that a transform gets, and the `Data` that it returns as a graph."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import TEXT, Graph, compact
from nodebench.errors import InputError

# A model gets these from its run, whatever a transform has set.
RESERVED = re.compile(r"y|batch|data|epoch|(.*_)?(train|val|valid|validation|test)_(mask|idx|index)s?")
OWN_SPLIT = "Give the split under splits:, or as masks in the graph's files."


def unlabelled_data(graph: Graph) -> Any:
    """The graph as a model would get it, without labels or masks. It shares no memory with `graph`."""
    data = replace(graph.with_edges(graph.edge_set.arcs().sorted()), masks=None).to_pyg()
    del data.y
    return data.contiguous().apply(lambda tensor: tensor.float() if tensor.is_floating_point() else tensor)


def with_contents_of(data: Any, graph: Graph) -> Graph:
    """`graph` with the features, edges and attributes of `data`. Its loops and repeated edges are kept."""
    from torch_geometric.data import Data

    if reserved := list(filter(RESERVED.fullmatch, data.keys())):
        raise InputError(
            f"it sets data.{min(reserved)}, which a model gets from its run. {OWN_SPLIT} "
            "Labels come with the graph; give anything else another name."
        )
    empty = Data()
    if hidden := {*vars(data), *vars(data._store)} - {*vars(empty), *vars(empty._store), "_cached_attr"}:
        raise InputError(f"it sets data.{min(hidden)}, which would not reach the model. Drop the underscore.")
    if graph.texts is not None:
        if TEXT in data and not np.array_equal(np.array(data[TEXT], object), graph.values_of(TEXT)):
            raise InputError("it changes data.text, which comes with the graph. Keep its result as a tensor.")
        data[TEXT] = graph.attributes[TEXT]
    arrays = {name: _array(name, value) for name, value in data.to_dict().items() if name != "num_nodes"}
    features = _features(arrays.pop("x", None))
    edges = _edges(arrays, graph)
    others = {name: array for name, array in arrays.items() if name not in edges.attributes}
    _check_order(edges, others)
    return replace(graph.with_edges(_undirected_if_symmetric(edges)), features=features, attributes=others)


def _array(name: str, value: Any) -> Any:
    """A copy as a NumPy array, or as a SciPy matrix of the same layout."""
    if isinstance(value, np.ndarray | np.number | int | float) and np.asarray(value).dtype.kind in "biuf":
        return np.array(value)
    if hasattr(value, "to_torch_sparse_csr_tensor"):  # `ToSparseTensor`'s, where torch_sparse is installed
        value = value.to_torch_sparse_csr_tensor()
    if not isinstance(value, Tensor):
        raise InputError(
            f"data.{name} is a {type(value).__name__}, and only tensors and numbers reach a model. "
            "Make it one tensor, or an attribute for each of its parts."
        )
    tensor = value.detach().cpu()
    if tensor.is_floating_point():
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor).numpy()
    if tensor.dim() != 2 or tensor.dense_dim():
        raise InputError(f"data.{name} is sparse, and so must be a matrix of numbers.")
    entries = tensor.to_sparse_coo().coalesce()
    matrix = sp.coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tuple(tensor.shape))
    return matrix if tensor.layout == torch.sparse_coo else matrix.tocsr()


def _features(x: Any) -> Any:
    if x is None or x.ndim != 2 or x.dtype.kind != "f" or not x.shape[1]:
        raise InputError("data.x must be a matrix of floats. Keep anything else under another name.")
    if not np.isfinite(x.data if sp.issparse(x) else x).all():
        raise InputError("it leaves values in data.x that are not finite.")
    return compact(x)


def _edges(arrays: dict[str, Any], graph: Graph) -> Edges:
    """The edges in the order of the `Data`. It takes `edge_index` and `edge_weight` out of `arrays`."""
    nodes = graph.num_nodes
    pairs = arrays.pop("edge_index", None)
    weights = arrays.pop("edge_weight", None)
    if pairs is None and sp.issparse(arrays.get("adj_t")):
        matrix = arrays["adj_t"].tocoo()
        pairs = np.stack([matrix.col, matrix.row])
        weights = None if graph.edge_weights is None and (matrix.data == 1).all() else matrix.data
    if not isinstance(pairs, np.ndarray) or pairs.shape[:-1] != (2,) or pairs.dtype.kind != "i":
        raise InputError(
            "it must leave data.edge_index, as integers of shape (2, edges), or a sparse data.adj_t."
        )
    if pairs.size and not 0 <= pairs.min() <= pairs.max() < nodes:
        raise InputError(f"data.edge_index has a node outside 0 to {nodes - 1}. It must keep the nodes.")
    count = pairs.shape[1]
    named = {name: arrays[name] for name in ("edge_attr", *graph.edge_attributes) if name in arrays}
    for name, array in (named | {"edge_weight": weights}).items():
        if array is not None and array.shape[:1] != (count,):
            raise InputError(
                f"it leaves {count:,} edges, but data.{name} has the shape {array.shape}. "
                "Add a function that brings it into line with the edges, or deletes it."
            )
    attributes = named | {name: a for name, a in arrays.items() if _is_per_edge(name, a, count, nodes)}
    if weights is None and "edge_attr" in named and named["edge_attr"].ndim == 1:
        weights = named["edge_attr"] if named["edge_attr"].dtype.kind == "f" else None  # as GDC leaves them
    if weights is not None and (weights.ndim != 1 or not np.isfinite(weights).all()):
        raise InputError("the weights must be one finite number for each edge.")
    weights = None if weights is None else weights.astype(np.float32)
    return Edges(pairs.astype(np.int64), True, weights, attributes)


def _is_per_edge(name: str, array: Any, edges: int, nodes: int) -> bool:
    has_rows = isinstance(array, np.ndarray) and array.shape[:1] == (edges,) and "index" not in name
    return has_rows and (edges != nodes or "edge" in name)


def _check_order(edges: Edges, others: dict[str, Any]) -> None:
    """Raise InputError if sorting the edges and their attributes would leave a second list of edges behind."""
    if not edges.attributes or np.array_equal(edges.sorted().pairs, edges.pairs):
        return
    for name, array in others.items():
        if array.nnz == len(edges) if sp.issparse(array) else array.shape == edges.pairs.shape:
            raise InputError(
                f"data.{next(iter(edges.attributes))} would be sorted with the edges, and then not match data.{name}. "
                "Sort the edges by source, or make it the values of a sparse matrix."
            )


def _undirected_if_symmetric(edges: Edges) -> Edges:
    def arrays(each: Edges) -> list[np.ndarray]:
        return [each.pairs, *each.attributes.values(), *([] if each.weights is None else [each.weights])]

    def agree(a: np.ndarray, b: np.ndarray) -> bool:
        return np.allclose(a, b, rtol=1e-6, atol=0) if a.dtype.kind == "f" else np.array_equal(a, b)

    forward = edges.sorted()
    backward = replace(edges, pairs=edges.pairs[::-1]).sorted()
    if not all(map(agree, arrays(forward), arrays(backward))):
        return forward
    return replace(forward.select(forward.pairs[0] <= forward.pairs[1]), directed=False)
