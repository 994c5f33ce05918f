"""A graph with labelled nodes, as plain arrays."""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp

from .edges import Edges, InNeighbours, simplify
from .targets import TARGETS, Target

T = TypeVar("T")
FeatureArray: TypeAlias = np.ndarray | sp.csr_array

TEXT = "text"  # the attribute by which a node finds its text
SPARSE_BELOW = 0.3  # share of non-zero features under which a sparse product beats a dense one


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph without repeated edges or self-loops.

    Attributes:
        features: (nodes, features) float32; CSR when most entries are zero.
        labels: (nodes,) class numbers, -1 for an unlabelled node; for a multi-label or regression
            `target_kind`, (nodes, outputs) with NaN for a missing entry.
        edges: (2, edges), each edge once; unless it is `directed`, the smaller node first.
            `edge_set` has them together with their direction, weights and attributes.
        masks: (splits, 3, nodes) training, validation and test masks that came with the graph.
        metric: by default, that of its kind of target.
        ids, class_names: what a user's files call each node, and each class or other output.
        attributes: further arrays with a row for each node, such as a positional encoding, by name.
        attribute_names: for an attribute that was text, the text of each of its codes.
        texts: if its nodes have text, the strings at the positions that the attribute `text` gives.
        word_columns: how many of the last features are the TF-IDF of that text.
        made_from: a hash of all that decides such features, which unlike them is the same on every machine.
        scaling: the value of `normalize` that was applied.
        inductive: whether its runs train without the held-out nodes. Each run then fits and applies `scaling`,
            which may be "graphland", for the first `quantile_columns`, and fills the rows and columns in `gaps`.
        features_from: "degrees" or "edge_attr" if its features are made from its edges, and then scaled by `scaling`.
        twins: if it is several snapshots of one graph, (2, pairs) of nodes that are the same one in two of them.
        withheld: the names of the attributes that its source had, but that give away labels.
        cleaned: how many edges of each unwanted kind the source had.
        cache_folder: where the arrays of a large graph are mapped from. A changed copy has none.
    """

    name: str
    features: FeatureArray
    labels: np.ndarray
    edges: np.ndarray
    masks: np.ndarray | None = None
    metric: str = ""
    ids: np.ndarray | None = None
    class_names: tuple[str, ...] = ()
    cleaned: dict[str, int] = field(default_factory=dict)
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    directed: bool = False
    edge_weights: np.ndarray | None = None
    edge_attributes: dict[str, np.ndarray] = field(default_factory=dict)
    attribute_names: dict[str, list[str]] = field(default_factory=dict)
    inductive: bool = False
    gaps: np.ndarray | None = None
    scaling: str = "none"
    quantile_columns: int = 0
    cache_folder: Path | None = field(default=None, init=False)
    target_kind: str = "class"
    withheld: tuple[str, ...] = ()
    features_from: str = ""
    twins: np.ndarray | None = None
    texts: np.ndarray | None = None
    word_columns: int = 0
    made_from: str = ""

    def __post_init__(self) -> None:
        if not self.metric:
            object.__setattr__(self, "metric", TARGETS.find(self.target_kind).default_metric)

    @property
    def edge_set(self) -> Edges:
        return Edges(self.edges, self.directed, self.edge_weights, self.edge_attributes)

    def with_edges(self, edges: Edges) -> "Graph":
        values: dict[str, Any] = {"edge_weights": edges.weights, "edge_attributes": edges.attributes}
        return replace(self, edges=edges.pairs, directed=edges.directed, **values)

    def values_of(self, name: str, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """An attribute at some nodes, as text if it was that."""
        values = self.attributes[name][nodes]
        if name in self.attribute_names:
            names = np.array([*self.attribute_names[name], ""], object)
            return names[np.nan_to_num(values, nan=-1).astype(int)]
        return self.texts[values] if name == TEXT and self.texts is not None else values

    def named(self, name: str) -> "Graph":
        """The graph under another name, with all that has been computed of it."""
        renamed = copy.copy(self)
        object.__setattr__(renamed, "name", name)
        return renamed

    @cached_property
    def in_neighbours(self) -> InNeighbours:
        return self.edge_set.in_neighbours(self.num_nodes)

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_edges(self) -> int:
        return self.edges.shape[1]

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @cached_property
    def target(self) -> Target:
        """How its labels are learnt and scored."""
        return TARGETS[self.target_kind](self.class_names or tuple(map(str, range(self.num_classes))))

    @property
    def names(self) -> dict[str, np.ndarray]:
        """The `ids` of its nodes and its `classes`, as its user calls them."""
        ids = np.arange(self.num_nodes) if self.ids is None else self.ids
        ids = ids.astype(str) if ids.dtype == object else ids
        return {"ids": ids, "classes": np.array(self.target.names)}

    @cached_property
    def labelled(self) -> np.ndarray:
        """A mask of the nodes that have a label."""
        return self.target.labelled(self.labels)

    @cached_property
    def num_classes(self) -> int:
        """The width of a model's output. A class number that the labels skip counts too."""
        return TARGETS[self.target_kind].width_of(self.labels)

    @cached_property
    def classes(self) -> np.ndarray:
        """The numbers of the classes or labels that occur."""
        return np.flatnonzero(np.isin(self.target.names, list(self.target.sizes(self.labels[self.labelled]))))

    @cached_property
    def as_classes(self) -> "Graph":
        """The graph with its target's groups for classes. A class is its own group."""
        names, member = self.target.groups(self.labels)
        return replace(self, labels=member, class_names=tuple(names), target_kind="class", metric="")

    @property
    def identity(self) -> str:
        """The hash by which a run's key knows a graph that was loaded."""
        recipe = f"{self.made_from} {self.scaling}".encode()
        return hashlib.sha256(recipe).hexdigest()[:20] if self.made_from else self.digest

    @cached_property
    def digest(self) -> str:
        """A hash of the features, labels, edges, masks and attributes."""
        x = self.features
        arrays = [x] if isinstance(x, np.ndarray) else [x.data, x.indices, x.indptr]
        content = hashlib.sha256(repr(tuple(map(int, x.shape))).encode())
        for array in [*arrays, self.labels, self.edges, *([] if self.masks is None else [self.masks])]:
            widened = array.astype(np.int64, copy=False) if array.dtype.kind == "i" else array
            content.update(np.ravel(widened).data)
        for name, array in sorted((self.attributes | self.edge_set.values).items()):
            content.update(f"{name} {array.dtype} {array.shape}".encode())
            content.update(np.ravel(array).view(np.uint8).data)
        if self.directed:
            content.update(b"directed")
        if self.attribute_names:
            content.update(repr(self.attribute_names).encode())
        if self.texts is not None:
            content.update(repr(self.values_of(TEXT).tolist()).encode())
        if self.inductive:
            fitting = self.scaling
            if self.features_from:
                fitting = f"{self.features_from} {fitting}".removesuffix(" none")
            content.update(f"inductive {fitting} {self.quantile_columns}".encode())
            content.update(b"" if self.gaps is None else self.gaps.tobytes())
            if self.masks is not None and (self.masks[:, :2] & ~self.labelled).any():
                content.update(b"with the masks' unlabelled nodes")
        if self.target_kind != Graph.target_kind:
            content.update(f"{self.target_kind} {self.labels.shape}".encode())
        return content.hexdigest()[:20]

    def to_pyg(self) -> Any:
        """The graph as a `torch_geometric.data.Data`, with an undirected edge in both directions."""
        import torch
        from torch_geometric.data import Data

        arcs = self.edge_set.arcs()
        arrays = {"x": dense(self.features), "edge_index": arcs.pairs, "y": self.labels}
        data = Data()
        data.update({name: torch.tensor(a) for name, a in (arrays | self.attributes | arcs.values).items()})
        if self.texts is not None:
            data[TEXT] = self.values_of(TEXT).tolist()
        if self.masks is not None:
            masks = torch.tensor(self.masks).permute(1, 2, 0).squeeze(2)
            data.train_mask, data.val_mask, data.test_mask = masks
        return data


def once_per_graph(compute: Callable[[Graph], T]) -> Callable[[Graph], T]:
    """Keep a function's result with the graph, as a cached property is kept."""

    @wraps(compute)
    def kept(graph: Graph) -> T:
        if compute.__name__ not in vars(graph):
            vars(graph)[compute.__name__] = compute(graph)
        return vars(graph)[compute.__name__]

    return kept


def make_graph(name: str, features: Any, labels: np.ndarray, edges: np.ndarray, **rest: Any) -> Graph:
    """An undirected Graph from trusted arrays; `edges` is (2, any), with any repeats and self-loops."""
    simple, cleaned = simplify(Edges(edges), len(labels), directed=False)
    labels = np.asarray(labels, dtype=np.int64)
    return Graph(name, compact(features), labels, simple.pairs, cleaned=cleaned, **rest)


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def compact(features: Any) -> FeatureArray:
    """One representation for one matrix, so that equal graphs get equal hashes and equal scores."""
    nonzero = features.count_nonzero() if sp.issparse(features) else np.count_nonzero(features)
    if nonzero >= SPARSE_BELOW * features.shape[0] * features.shape[1]:
        return np.ascontiguousarray(dense(features), dtype=np.float32)
    matrix = sp.csr_array(features.astype(np.float32))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
