"""The three kinds of batch (sampled neighbours, random partitions, and nodes alone), and predicting on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeGuard, get_args

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.graph import Graph
from nodebench.datasets.sampling import stream
from nodebench.models.base import GraphModel, Layered
from nodebench.models.ops import PreparedGraph

from .batch_graph import BatchGraph, NeighbourBatch
from .block import layer_by_layer, stacked
from .neighbourhoods import BLOCK, Neighbourhoods

Kind = Literal["neighbor", "partition", "node"]
KINDS: tuple[str, ...] = get_args(Kind)
SAMPLE_NODES = 1000
Forward = Callable[[PreparedGraph], Tensor]  # it gives a row for each seed at least


class Sampling(NamedTuple):
    """A suite's `sampling`.

    Attributes:
        fanout: the neighbours that are drawn for a node at each hop, from the seeds outwards.
        all_neighbours: whether evaluation uses them all. Otherwise it goes by batches like those of training.
    """

    kind: Kind
    batch: int = 0
    fanout: tuple[int, ...] = ()
    parts: int = 0
    all_neighbours: bool = True

    @property
    def key(self) -> dict[str, object]:
        """The fields that are off their defaults, for a run's key."""
        return {
            name: value for name, value in self._asdict().items() if value != self._field_defaults.get(name)
        }

    def up_to(self, depth: int | None) -> "Sampling":
        """The same batches without the hops that a model of this depth does not reach."""
        return self._replace(fanout=self.fanout[:depth])


def epoch_batches(
    graph: PreparedGraph, sampling: Sampling, nodes: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[BatchGraph, np.ndarray]]:
    """Batches in which each of `nodes` is a seed once, each with its seeds' positions in `nodes`."""
    if sampling.kind == "partition":
        return _parts(graph, sampling.parts, nodes, rng)
    groups = np.split(rng.permutation(len(nodes)), _cuts(len(nodes), sampling.batch))
    return ((neighbour_batch(graph, nodes[group], sampling.fanout, rng), group) for group in groups)


def count_steps(sampling: Sampling, nodes: int) -> int:
    """The batches of an epoch over so many nodes, at most."""
    return sampling.parts or len(_cuts(nodes, sampling.batch)) + 1


def _cuts(nodes: int, batch: int) -> range:
    """Where one batch ends and the next begins. A single last node joins the one before, for a batch norm's sake."""
    return range(batch, nodes - 1 if batch > 1 else nodes, batch)


def neighbour_batch(
    graph: PreparedGraph, seeds: np.ndarray, fanout: Sequence[int], rng: np.random.Generator
) -> BatchGraph:
    kind = NeighbourBatch if fanout else BatchGraph
    return kind(graph, Neighbourhoods.of(graph).around(seeds, fanout, rng), len(seeds))


def part(graph: PreparedGraph, nodes: np.ndarray, seeds: int | None = None) -> BatchGraph:
    """The subgraph on some nodes, of which the first so many, or all, are the seeds."""
    return BatchGraph(graph, Neighbourhoods.of(graph).among(nodes), seeds or len(nodes))


def _parts(
    graph: PreparedGraph, parts: int, nodes: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[BatchGraph, np.ndarray]]:
    """All nodes are dealt into equal parts. A part without any of `nodes` is passed over."""
    position = np.full(graph.num_nodes, -1)
    position[nodes] = np.arange(len(nodes))
    for members in map(np.sort, np.array_split(rng.permutation(graph.num_nodes), parts)):
        is_seed = position[members] >= 0
        if len(seeds := members[is_seed]):
            yield part(graph, np.r_[seeds, members[~is_seed]], len(seeds)), position[seeds]


def sample_of(graph: PreparedGraph) -> BatchGraph:
    """A small part of a graph, the same each time, on which a model can be tried."""
    rng = stream("sample of a graph")
    seeds = rng.choice(graph.num_nodes, min(graph.num_nodes, SAMPLE_NODES), replace=False)
    near = Neighbourhoods.of(graph).around(seeds[: SAMPLE_NODES // 16], (3, 3), rng).drawn.targets
    others = np.setdiff1d(seeds, near)
    return part(graph, np.sort(np.r_[near, others][:SAMPLE_NODES]))


def sample_graph(graph: Graph) -> Graph:
    """The same of a graph that is not yet prepared."""
    bare = PreparedGraph(torch.empty(graph.num_nodes, 0), graph.edge_set, torch.device("cpu"))
    bare.in_neighbours = graph.in_neighbours
    sample = sample_of(bare)
    nodes = sample.nodes

    def at_nodes(values: Any) -> Any:
        if values.shape[:1] != (graph.num_nodes,):
            return values
        rows = values[nodes] if isinstance(values, np.ndarray) else values.tocsr()[nodes]
        rows = rows[:, nodes] if values.shape[1:2] == (graph.num_nodes,) else rows
        return rows if isinstance(rows, np.ndarray) else rows.asformat(values.format)

    return replace(
        graph.with_edges(sample.edge_set.sorted()),
        features=graph.features[nodes],
        labels=graph.labels[nodes],
        class_names=graph.target.names,
        masks=None,
        features_from="",
        ids=None,
        attributes={name: at_nodes(values) for name, values in graph.attributes.items()},
    )


@dataclass(frozen=True)
class Inference:
    """Gives the outputs for some nodes of a graph, or with None for all. The same nodes get the same batches each time.

    Attributes:
        trusted: whether the model is a built-in one, whose `layer` is sure to read its input only through the hop.
    """

    sampling: Sampling
    seed: int
    trusted: bool = False

    def on_whole_graph(self, model: GraphModel) -> bool:
        """Whether the model is simply called on the whole graph."""
        return self.sampling.all_neighbours and model.depth != 0 and not self._is_layered(model)

    def logits(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        return self._outputs(model, graph, nodes, embed=False)

    def embeddings(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        return self._outputs(model, graph, None, embed=True)

    def _is_layered(self, model: GraphModel) -> TypeGuard[Layered]:
        return self.trusted and isinstance(model, Layered)

    def _outputs(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None, embed: bool) -> Tensor:
        forward = model.embed if embed else model
        if self.on_whole_graph(model):
            return forward(graph) if nodes is None else forward(graph).index_select(0, nodes)
        if model.depth == 0:
            return replace(self, sampling=Sampling("node", BLOCK)).in_batches(forward, graph, nodes)
        if self._is_layered(model):
            wanted = _listed(nodes, graph)
            blocks = layer_by_layer(model, graph, wanted, model.hidden_layers if embed else model.num_layers)
            return stacked(blocks if embed else map(model.read_out, blocks), len(wanted))
        return replace(self, sampling=self.sampling.up_to(model.depth)).in_batches(forward, graph, nodes)

    def in_batches(self, forward: Forward, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        """From batches like those of training."""
        wanted = _listed(nodes, graph)
        outputs = None
        for batch, positions in epoch_batches(graph, self.sampling, wanted, stream("evaluation", self.seed)):
            rows = forward(batch)[: batch.batch_size]
            if outputs is None:
                outputs = rows.new_empty((len(wanted), *rows.shape[1:]))
            outputs.index_copy_(0, torch.from_numpy(positions).to(rows.device), rows)
        assert outputs is not None
        return outputs


def _listed(nodes: Tensor | None, graph: PreparedGraph) -> np.ndarray:
    return np.arange(graph.num_nodes) if nodes is None else nodes.cpu().numpy()
