"""What a model sees of a graph: features and operators on one device, and no labels."""

import math
import warnings
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from nodebench.datasets.cache.folders import private_copy
from nodebench.datasets.edges import Edges, InNeighbours, simplify
from nodebench.datasets.graph import Graph

from .sparse import Features, SparseMatrix

T = TypeVar("T")

DENSE_ON_GPU_UP_TO = 1 << 27  # feature values; a GPU is quicker with a small dense matrix


class PreparedGraph:
    """A graph's features and operators on one device. An operator is built on first use, and then kept."""

    def __init__(
        self,
        x: Features,
        edges: Edges | np.ndarray,
        device: torch.device,
        attributes: dict[str, Tensor] | None = None,
    ) -> None:
        """An array of edges stands for undirected ones without weights."""
        self.edge_set = edges if isinstance(edges, Edges) else Edges(edges)
        self.edges = self.edge_set.pairs
        self.x, self.device = x, device
        self.attributes = attributes or {}
        self.num_nodes: int = x.shape[0]
        # For a graph that a model was not built for: each node's number in the one that it was, or -1.
        self.origin: Tensor | None = None
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, graph: Graph, device: torch.device | str = "cpu", share: bool = False) -> "PreparedGraph":
        """Prepare a graph on a device. No change to the result reaches `graph`.

        With `share`, the graph's read-only arrays are used as they are, and nothing may write to them.
        """
        device = torch.device(device)

        def taken(array: np.ndarray) -> np.ndarray:
            return array if share and not array.flags.writeable else private_copy(array)

        x = graph.features
        features: Features
        if isinstance(x, np.ndarray) and device.type == "cpu" and not x.flags.writeable:
            with warnings.catch_warnings(action="ignore"):  # that the array is read-only
                features = torch.from_numpy(taken(x))
        elif isinstance(x, np.ndarray):
            features = torch.tensor(x, device=device)
        elif device.type != "cpu" and math.prod(x.shape) <= DENSE_ON_GPU_UP_TO:
            features = torch.tensor(x.toarray(), device=device)
        else:
            features = SparseMatrix.from_scipy(x, device)
        attributes = {name: _tensor(array, device) for name, array in graph.attributes.items()}
        prepared = cls(features, graph.edge_set.map(taken), device, attributes)
        if "in_neighbours" in vars(graph):  # a large graph comes with them
            prepared.in_neighbours = graph.in_neighbours
        return prepared

    def with_edges(self, edges: Edges | np.ndarray) -> "PreparedGraph":
        return PreparedGraph(self.x, edges, self.device, self.attributes)

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep something computed from this graph alone. `compute` must draw from no shared generator."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def cached_for(self, nodes: Tensor, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep something computed for a node set that is asked for every epoch. The last few sets are kept."""
        recent = self._cache.setdefault("node sets", [])
        for known, known_key, value in recent:
            if known is nodes and known_key == key:
                return value
        recent[:] = [*recent[-2:], (nodes, key, compute())]
        return recent[-1][2]

    def x_of(self, nodes: Tensor) -> Features:
        return self.cached_for(nodes, "x", lambda: self.x[nodes])

    def rows_of_x(self, nodes: np.ndarray) -> Features:
        """A copy of some nodes' features, in time that does not depend on the others."""
        x = self.x
        if isinstance(x, SparseMatrix):
            return SparseMatrix.from_scipy(self.cached("x on the host", lambda: x.scipy)[nodes], self.device)
        return x.index_select(0, torch.from_numpy(nodes).to(self.device))

    def attributes_at(self, nodes: Tensor) -> dict[str, Tensor]:
        return {name: _at(values, nodes, self.num_nodes) for name, values in self.attributes.items()}

    @cached_property
    def dense_x(self) -> Tensor:
        return self.x.to_dense()

    def powers(self, exponents: tuple[int, ...], matrix: str = "adjacency") -> list[Tensor]:
        """ÂᵏX for each of some ascending exponents, or the same of another of the graph's matrices."""

        def compute() -> list[Tensor]:
            operator = getattr(self, matrix)
            steps = accumulate(range(exponents[-1]), lambda x, _: operator @ x, initial=self.dense_x)
            return [x for exponent, x in enumerate(steps) if exponent in exponents]

        return self.cached(("powers", exponents, matrix), compute)

    @cached_property
    def in_neighbours(self) -> InNeighbours:
        return self.edge_set.in_neighbours(self.num_nodes)

    @property
    def row_counts(self) -> list[int]:
        """How many rows a model's output may have. On a batch, it may leave out the outer hops."""
        return [self.num_nodes]

    def blocks(self, nodes: Tensor | None, layers: int) -> list[Any] | None:
        """The hops of `receptive_field`, if the graph is a batch that has them ready."""
        return None

    @property
    def undirected(self) -> "PreparedGraph":
        """The graph with every edge in both directions, for a model that needs a symmetric matrix."""
        if not self.edge_set.directed:
            return self
        return self.cached(
            "undirected",
            lambda: self.with_edges(
                simplify(self.edge_set, self.num_nodes, directed=False, keep_loops=True)[0]
            ),
        )

    @property
    def reversed(self) -> "PreparedGraph":
        """The graph with its edges turned round, so that a node gathers from the nodes that it points to."""
        if not self.edge_set.directed:
            return self
        return self.cached(
            "reversed", lambda: self.with_edges(replace(self.edge_set, pairs=self.edges[::-1]).sorted())
        )

    @cached_property
    def arcs(self) -> dict[str, Tensor]:
        """PyG's `edge_index`, sorted by source, with its `edge_weight` and attributes if the graph has them."""
        return self.as_tensors(self.edge_set.arcs().sorted())

    def as_tensors(self, arcs: Edges) -> dict[str, Tensor]:
        edge_index = np.ascontiguousarray(arcs.pairs, np.int64)
        arrays = {"edge_index": edge_index, "edge_weight": arcs.weights, **arcs.attributes}
        return {name: _tensor(array, self.device) for name, array in arrays.items() if array is not None}

    @property
    def edge_index(self) -> Tensor:
        return self.arcs["edge_index"]

    @property
    def a(self) -> sp.csr_array:
        """A, on the host, with a row for each target and the weights as its entries. D has its rows' absolute sums."""
        return self.edge_set.matrix(self.num_nodes)

    @cached_property
    def adjacency(self) -> SparseMatrix:
        """Â = D^-1/2 (A + I) D^-1/2."""
        return self.normalized(self._with_loops())

    def _with_loops(self) -> sp.csr_array:
        """A + I. As in PyG, a node to which a transform has given a loop gets no second one."""
        a = self.a.tocoo()  # a sum would drop the edges of weight zero
        loops = np.delete(np.arange(self.num_nodes, dtype=np.int32), a.row[a.row == a.col])
        entries = np.r_[a.data, np.ones(len(loops), np.float32)], (np.r_[a.row, loops], np.r_[a.col, loops])
        return sp.csr_array(entries, a.shape)

    @cached_property
    def loopless_adjacency(self) -> SparseMatrix:
        """D^-1/2 A D^-1/2, which is I minus the normalised Laplacian."""
        return self.normalized(self.a)

    @cached_property
    def neighbour_mean(self) -> SparseMatrix:
        """D^-1 A. A node that no edge leads to gets zero."""
        return self._row_normalized(self.a)

    @cached_property
    def random_walk(self) -> SparseMatrix:
        """(D + I)^-1 (A + I): the mean over a node and its neighbours."""
        return self._row_normalized(self._with_loops())

    def _row_normalized(self, matrix: sp.csr_array) -> SparseMatrix:
        matrix.data /= np.repeat(_degree(matrix), np.diff(matrix.indptr))
        return SparseMatrix.from_scipy(matrix, self.device)

    def normalized(self, matrix: sp.csr_array) -> SparseMatrix:
        """D^-1/2 M D^-1/2, for a matrix that is symmetric unless the graph is directed."""
        scale = (_degree(matrix) ** -0.5).astype(np.float32)
        values = np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices] * matrix.data
        scaled = sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        return SparseMatrix.from_scipy(scaled, self.device, symmetric=not self.edge_set.directed)


def _at(values: Tensor, rows: Tensor, nodes: int) -> Tensor:
    """An attribute at some nodes. A transform's may be a number, or a sparse or dense matrix of pairs of nodes."""
    part = values.to_sparse_coo() if values.is_sparse_csr else values
    for dimension in [each for each, size in enumerate(values.shape[:2]) if size == nodes]:
        part = part.index_select(dimension, rows.to(values.device))
    return part.coalesce().to_sparse(layout=values.layout) if part.is_sparse else part.clone()


def _degree(matrix: sp.csr_array) -> np.ndarray:
    degree = abs(matrix) @ np.ones(matrix.shape[1])
    return np.where(degree > 0, degree, 1)


def _tensor(array: np.ndarray | sp.coo_array | sp.csr_array, device: torch.device) -> Tensor:
    """A copy of an array on a device. Double precision becomes single, as the features have."""
    if not isinstance(array, np.ndarray):  # a transform's sparse matrix
        entries = array.tocoo()
        indices = torch.tensor(np.stack(entries.coords), dtype=torch.int64, device=device)
        values = _tensor(entries.data, device)
        matrix = torch.sparse_coo_tensor(indices, values, array.shape, check_invariants=False).coalesce()
        return matrix.to_sparse_csr() if array.format == "csr" else matrix
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=device)
