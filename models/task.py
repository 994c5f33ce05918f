"""`Task`: the graph, labels and settings that a model is built for, from which its arguments are supplied."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.sampling import seed_for, stream
from nodebench.datasets.targets import Target
from nodebench.datasets.targets.target import OutputKind
from nodebench.errors import InputError

from .base import Labelled
from .batching import BatchGraph, Sampling, as_pyg_batch, count_steps, epoch_batches, sample_of
from .ops.prepared_graph import PreparedGraph
from .ops.sparse import SparseMatrix
from .settings import SUPPLIED, Args

COUNTS = ("num_sampled_nodes_per_hop", "num_sampled_edges_per_hop")
# What a module can ask of a batch, and the name that it has on the `Data` of PyG's NeighborLoader.
OF_A_BATCH = {name: name.removesuffix("_per_hop") for name in ("n_id", "batch_size", *COUNTS)}
IDLE_HOPS = 32  # in the per-hop counts of a run that samples no neighbours, so that no layer trims anything


@dataclass(frozen=True, eq=False)
class Task:
    """Everything that one model can be handed. The only labels here are the training nodes'.

    Attributes:
        inputs: the arguments of `forward` that get a sparse matrix, each with its kind.
        train_keys: the run's `train`, which an `args` namespace shows too.
        seed, repeat: the run's. The defaults are those of no run.
        sampling: how its batches are drawn; None for full-batch training.
        output: what its entry says that a bare tensor is.
        withheld: the names of the attributes that no model gets.
        texts: the strings that the graph's attribute `text` stands for, if it has any.
        on_step: is told the number of each batch of an epoch, and how many there are.
        warnings: what has been noticed of the model so far.
        read: what it has asked for so far, as an argument or from its `data`.
        logged: the names of the numbers that it has logged so far.
    """

    graph: PreparedGraph
    train: Labelled
    target: Target
    settings: dict[str, Any]
    inputs: dict[str, str] = field(default_factory=dict)
    train_keys: dict[str, Any] = field(default_factory=dict)
    accelerate: bool = False
    seed: int = -1
    repeat: int = -1
    warnings: list[str] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    logged: set[str] = field(default_factory=set)
    sampling: Sampling | None = None
    output: OutputKind | None = None
    withheld: tuple[str, ...] = ()
    texts: np.ndarray | None = None
    on_step: Callable[[int, int], None] = lambda step, steps: None

    def seed_for(self, purpose: str) -> int:
        return seed_for(purpose, self.seed, self.repeat)

    @property
    def method_seed(self) -> int:
        """The run's own number, so that a script with that seed agrees. Repeats and tuning runs get other ones."""
        return self.seed if self.seed >= 0 and self.repeat == 0 else self.seed_for("method") % 2**31

    @cached_property
    def sizes(self) -> dict[str, int | None]:
        graph = self.graph
        edge_attr = graph.edge_set.attributes.get("edge_attr")
        return {
            "in_channels": graph.x.shape[1],
            "out_channels": self.target.width,
            "num_nodes": graph.num_nodes,
            "edge_dim": None if edge_attr is None else math.prod(edge_attr.shape[1:2]),
        }

    @cached_property
    def args(self) -> Args:
        sizes = {name: self.sizes[what] for name, what in SUPPLIED.items() if what in self.sizes}
        return Args(copy.deepcopy(self.settings), self.train_keys | sizes | {"device": self.graph.device})

    @property
    def extras(self) -> list[str]:
        """What an optional argument gets, beyond the features and the pairs."""
        names = [*self.graph.attributes, *self.graph.edge_set.values]
        if self.sampling:
            names += ["n_id", "batch_size", *(COUNTS if self.sampling.fanout else ())]
        return names

    @cached_property
    def example(self) -> PreparedGraph:
        """The graph for a call outside training and evaluation. With `sampling`, it is a small part."""
        return sample_of(self.graph) if self.sampling else self.graph

    def batches(self, epoch: int, depth: int | None = None) -> Iterator[tuple[BatchGraph, Tensor]]:
        """An epoch's batches for a model of some depth, with its seeds' labels. Without `sampling` there is one."""
        sampling = (self.sampling or Sampling("partition", parts=1)).up_to(depth)
        nodes = self.train.nodes.cpu().numpy()
        rng = stream("batches", self.seed, self.repeat, epoch)
        for step, (batch, rows) in enumerate(epoch_batches(self.graph, sampling, nodes, rng), 1):
            self.on_step(step, count_steps(sampling, len(nodes)))
            yield batch, self.train.labels[torch.from_numpy(rows).to(batch.device)]

    def for_constructor(self, what: str) -> Any:
        if what in self.sizes:
            return self.sizes[what]
        if what == "args":
            return self.args
        from .user.pyg_data import OneGraphDataset

        data = self.data(self.graph, self.supply)
        return data if what == "data" else OneGraphDataset(data, self.target.width)

    def train_in(self, graph: PreparedGraph) -> Labelled:
        """The training nodes that are in a graph, as it numbers them, with their labels."""
        if graph.origin is None:
            return self.train
        rows = self._train_rows[graph.origin]
        nodes = (rows >= 0).nonzero().flatten()
        return Labelled(nodes, self.train.labels[rows[nodes]])

    @cached_property
    def _train_rows(self) -> Tensor:
        """Each node's row in `train`, or -1. A further -1 at the end answers for an origin of -1."""
        nodes = self.train.nodes
        rows = torch.arange(len(nodes), device=nodes.device)
        return nodes.new_full((self.graph.num_nodes + 1,), -1).index_copy_(0, nodes, rows)

    def supply(self, what: str, graph: PreparedGraph) -> Any:
        """One tensor for `forward` or `loss`. `graph` may be a perturbed one."""
        self.read.add(what)
        match what:
            case "x":
                return graph.dense_x
            case _ if what in graph.arcs:
                return graph.arcs[what]
            case "edge_weight":
                return torch.ones(graph.edge_index.shape[1], dtype=torch.float32, device=graph.device)
            case "text" if (texts := self.texts) is not None:
                return list(graph.cached(what, lambda: texts[graph.attributes[what].cpu().numpy()].tolist()))
            case "batch":
                return self.train.nodes.new_zeros(graph.num_nodes)
            case "y":
                return self.target.hidden(*self.train_in(graph), graph.num_nodes)
            case "train_mask":
                mask = self.train.nodes.new_zeros(graph.num_nodes, dtype=torch.bool)
                return mask.index_fill_(0, self.train_in(graph).nodes, True)
            case "train_idx":
                return self.train_in(graph).nodes.clone()
            case _ if what in OF_A_BATCH and what not in graph.attributes:
                hops = len(self.sampling.fanout) if self.sampling else 0
                return as_pyg_batch(graph, hops or IDLE_HOPS)[what]
        return input_matrix(graph, self.inputs[what]) if what in self.inputs else graph.attributes[what]

    def data(self, graph: PreparedGraph, supply: Callable[[str, PreparedGraph], Any]) -> Any:
        """The graph as PyG's `Data`, with its tensors from `supply`."""
        from .user.pyg_data import GraphData  # PyG takes seconds to import

        names = ["x", "y", "train_mask", *graph.arcs, *graph.attributes, *self.inputs]
        was_read = set(self.read)
        data = GraphData(**{name: supply(name, graph) for name in names})
        if self.sampling or isinstance(graph, BatchGraph):
            for what, name in OF_A_BATCH.items():
                data[what] = data[name] = supply(what, graph)
        self.read.intersection_update(was_read)  # the others count once the model takes them from `data`
        data.__dict__["_on_read"] = self.read.add
        data.__dict__["_on_demand"] = {
            "adj_t": lambda: sparse_matrix(graph, "raw", torch.sparse_csr),
            "num_classes": lambda: self.target.width,
        }
        return data


SPARSE_MATRICES: dict[str, Callable[[PreparedGraph], SparseMatrix]] = {
    "raw": lambda graph: SparseMatrix.from_scipy(graph.a, graph.device),
    "gcn": lambda graph: graph.adjacency,
    "mean": lambda graph: graph.neighbour_mean,
    "mean-loops": lambda graph: graph.random_walk,
}
MATRICES = [*SPARSE_MATRICES, *(f"dense-{kind}" for kind in SPARSE_MATRICES)]
MAX_DENSE_NODES = 50_000  # 10 GB


def input_matrix(graph: PreparedGraph, kind: str) -> Tensor:
    """One of `MATRICES`, as `inputs` hands it to a model."""
    if kind in SPARSE_MATRICES:
        return sparse_matrix(graph, kind)
    sparse = kind.removeprefix("dense-")
    if graph.num_nodes > MAX_DENSE_NODES:
        raise InputError(f"inputs: {kind} is limited to {MAX_DENSE_NODES:,} nodes. Use {sparse}")
    return graph.cached(("torch matrix", kind), lambda: sparse_matrix(graph, sparse).to_dense())


def sparse_matrix(graph: PreparedGraph, kind: str, layout: torch.layout = torch.sparse_coo) -> Tensor:
    """One of `SPARSE_MATRICES` as a torch tensor, such that `matrix @ h` gathers each node's neighbours."""

    def convert() -> Tensor:
        matrix = SPARSE_MATRICES[kind](graph)
        indices = torch.stack([matrix.pattern.rows, matrix.pattern.indices]).long()
        values = matrix.values.clone()
        entries = torch.sparse_coo_tensor(indices, values, matrix.shape, check_invariants=False)
        return entries.coalesce().to_sparse(layout=layout)

    return graph.cached(("torch matrix", kind, layout), convert)
