"""Whether a seed's output depends on nodes that no batch holds.

A batch has the paths that lead to its seeds, up to so many hops, and nothing else. So a model is called on one such
path with some nodes around it. Each group of those nodes is then exchanged for another, and the seed must not notice.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.graph import Graph
from nodebench.datasets.sampling import stream
from nodebench.errors import InputError
from nodebench.models.batching.sampler import part
from nodebench.models.ops import PreparedGraph
from nodebench.models.process_state import seed_everything

from .probe import Probe, differ

Cause = Literal["all nodes", "against the edges", "further"]
OR_PARTITION = "or use sampling of the kind partition"
REFUSALS: dict[Cause, str] = {
    "all nodes": "depends on nodes that it is not connected to, as with global attention or a norm over all nodes, "
    f'and a batch lacks those. Keep to each node, as in LayerNorm(mode="node"), {OR_PARTITION}',
    "against the edges": 'depends on the edges that leave it, as with flow="target_to_source", a flipped edge_index '
    "or degrees that are counted over edge_index[0], and a batch has only the edges that lead towards its seeds. "
    f"Gather from edge_index[0] into edge_index[1], {OR_PARTITION}",
    "further": "depends on nodes beyond the hops of its batches. "
    f"Use the kind neighbor with a number in fanout for each hop that it looks, {OR_PARTITION}",
}


def beyond_batches(probe: Probe) -> None:
    """Refuse a model whose batches lack what it reads when it is evaluated. A partition is a graph by itself."""
    if not probe.sampling or probe.sampling.kind == "partition":
        return
    cause = None
    with suppress(Exception):  # its runs will say what is wrong, if anything is
        cause = _dependence(probe, hops=len(probe.sampling.fanout))
    # A method may well add a step on the whole graph, such as label propagation, to what it has trained on batches.
    if cause == "against the edges" or (cause and not probe.code.method):
        raise InputError(f"a node's output {REFUSALS[cause]}.")


def _dependence(probe: Probe, hops: int) -> Cause | None:
    """What a model's output depends on, apart from the nodes that lead to it within so many hops."""
    path = _Path(probe, hops)
    probe = replace(probe, graph=path.graph, accelerate=False)
    if probe.code.method:
        return probe.first_evaluation(lambda result: path.cause(lambda graph: result.on(graph).logits))
    with probe.after_one_step() as module:
        for parameter in module.model.parameters():  # a gate that starts closed would hide a dependence
            parameter.detach().add_(0.1 * torch.rand_like(parameter))
        for epoch in (1, probe.train_keys.get("epochs", 1)):  # it may train in stages
            module.model.current_epoch = epoch
            if cause := path.cause(module.output):
                return cause
    return None


class _Path:
    """A directed graph with a path that leads to node 0, the seed, and some groups of nodes around it.

    Each node of the path points to one of `leaves`, and the seed to two. The two of `behind` point to the path's far
    end. Those of `ring` are joined only to one another, and have large features. `idle` and `spare` have no edge.
    """

    def __init__(self, probe: Probe, hops: int) -> None:
        self.probe = probe
        ends = np.cumsum([hops + 1, hops + 2, hops + 2, 2, 3, 3])
        groups = np.split(np.arange(ends[-1]), ends[:-1])
        self.path, self.leaves, self.idle, self.behind, self.ring, self.spare = groups
        links = [
            (self.path[1:], self.path[:-1]),
            (np.r_[0, self.path], self.leaves),
            (self.behind, self.path[[-1, -1]]),
            (self.ring, np.roll(self.ring, 1)),
        ]
        self.graph = self._graph(np.hstack(links), directed=True)
        self.undirected = self._graph(np.sort(np.hstack(links), axis=0), directed=False)

    def _graph(self, pairs: np.ndarray, directed: bool) -> Graph:
        """These edges and random features, with the weights and the attributes of the probe's graph."""
        like = self.probe.graph
        edges = like.edge_set.select(np.arange(pairs.shape[1]) % like.num_edges)
        edges = replace(edges, pairs=pairs, directed=directed).sorted()
        features = stream("probe reach").random((like.num_nodes, like.num_features), np.float32)
        features[self.ring] *= 3
        adj_t = {"adj_t": edges.matrix(like.num_nodes)} if "adj_t" in like.attributes else {}
        return replace(like.with_edges(edges), features=features, attributes=like.attributes | adj_t)

    def cause(self, output: Callable[[PreparedGraph], Tensor]) -> Cause | None:
        """The first exchange of nodes that changes node 0's output. All parts have one size, for the sake of noise."""
        usual = {"out": self.leaves, "in": self.behind[:1], "apart": self.spare}

        def of_seed(graph: Graph, exchanged: dict[str, np.ndarray]) -> Tensor:
            nodes = np.concatenate([self.path, *(usual | exchanged).values()])
            seed_everything(1)
            return output(part(PreparedGraph.of(graph, self.probe.device), nodes))[0]

        expected = of_seed(self.graph, {})
        if differ(expected, of_seed(self.graph, {"apart": self.ring})):
            return "all nodes"
        # A model that adds the missing direction itself finds its neighbours in a batch of an undirected graph.
        symmetrises = not self.probe.graph.directed and not differ(expected, of_seed(self.undirected, {}))
        if not symmetrises and differ(expected, of_seed(self.graph, {"out": self.idle})):
            return "against the edges"
        # The far end keeps its degree, which GCNConv counts within the batch. A seed without hops has none.
        other = self.behind[1:] if len(self.path) > 1 else self.idle[:1]
        return "further" if differ(expected, of_seed(self.graph, {"in": other})) else None
