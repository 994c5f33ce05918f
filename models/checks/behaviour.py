"""The checks that build a model and watch it. Most of them change the graph, and ask whether its results `differ`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import Graph
from nodebench.datasets.perturb import EDGE_KINDS, Perturbation
from nodebench.datasets.sampling import stream
from nodebench.errors import InputError, some
from nodebench.models.batching.sampler import part
from nodebench.models.code.shipping import imported
from nodebench.models.ops import PreparedGraph
from nodebench.models.process_state import seed_everything
from nodebench.models.transforms.applying import transformed
from nodebench.models.user.adapter import unwrapped
from nodebench.models.user.arguments import bind_method
from nodebench.models.user.meaning import refuse_undeclared, takes_standardized
from nodebench.models.user.method import NEEDS_A_FUNCTION

from .probe import NODES, Probe, Unsuited, differ

DROP, MASK = Perturbation("drop", 0.5), Perturbation("mask-features", 0.5)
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


def undeclared_outputs(probe: Probe) -> None:
    """Its first step also refuses a module that asks for what the graph lacks, or whose loss is ambiguous."""
    probe.quickly(refuse_undeclared)


def missing_arguments(probe: Probe) -> None:
    with imported(probe.code) as spec:  # a method's first evaluation may be a long way off
        bind_method(spec.signature, probe.task())


def array_predictions(probe: Probe) -> None:
    """Refuse a method whose predictions would have to be made again on another graph, and cannot be."""
    if (probe.tests or probe.graph.inductive) and not probe.first_evaluation(lambda it: it.is_function):
        raise InputError(f"under perturb: or inductive:, {NEEDS_A_FUNCTION}.")


def cached_graph(probe: Probe) -> None:
    """Refuse a module that would not notice the run's changes at test time, its held-out nodes or its batches."""
    harm = {}
    if probe.sampling and _goes_by_position(probe):
        harm = dict.fromkeys([DROP, MASK], "it would not see the batches")
    for test in probe.tests:
        if test.kind != MASK.kind:  # a user's own may change either
            harm[DROP] = "changing the edges at test time would seem to do it no harm"
        if test.kind not in EDGE_KINDS:
            harm[MASK] = "changing the features at test time would seem to do it no harm"
    if probe.graph.inductive:
        harm[DROP] = "it would not see the edges of the held-out nodes"
    for change, consequence in harm.items():
        if _keeps_first_graph(probe, change):
            raise InputError(
                f"{probe.code.name} keeps using the first graph that it sees, so {consequence}. "
                "Remove its cache, such as PyG's cached=True."
            )


def _keeps_first_graph(probe: Probe, change: Perturbation) -> bool:
    """Whether, on a changed graph, a module that has seen the original differs from a twin that has not."""
    changed = transformed(change.changed(probe.source or probe.graph, seed=0), probe.transforms).graph
    with probe.after_one_step() as module:
        module.output()
        seen = module.output(PreparedGraph.of(changed, probe.device))
    with replace(probe, graph=changed).after_one_step() as twin:
        state = module.model.state_dict()
        for name, value in twin.model.state_dict().items():
            is_dense = getattr(value, "layout", None) == torch.strided
            if isinstance(value, Tensor) and not (is_dense and value.shape == state[name].shape):
                del state[name]  # a buffer that is derived from the edges is the very cache that we look for
        twin.model.load_state_dict(state, strict=False)
        return differ(seen, twin.output())


def _goes_by_position(probe: Probe) -> bool:
    """Whether its outputs change when the same graph comes as a batch, with its nodes in another order."""
    order = stream("probe order").permutation(probe.graph.num_nodes)
    with probe.after_one_step() as module:
        return differ(module.output().cpu()[order], module.output(part(module.task.graph, order)).cpu())


def values_for_each_node(probe: Probe) -> None:
    """Skip a module whose parameters or buffers depend on the number of nodes, unless `n_id` can find their rows."""
    given = probe.source or probe.graph
    if not given.inductive and not probe.sampling:
        return
    shapes = []
    try:
        for nodes in (NODES, NODES - 10):
            with probe.on_small_graph(nodes).after_one_step() as module:
                state = unwrapped(module.model).state_dict()
                shapes.append({name: getattr(value, "shape", None) for name, value in state.items()})
    except Exception:  # it may need its real graph, where such a parameter fails the run
        return
    names = [name for name in shapes[0] if shapes[0][name] != shapes[1].get(name)]
    if probe.code.built_in and names == ["_extra_state"]:  # boosted trees, which grow with their training set
        return
    holds = f"{probe.code.name} holds values for each node ({some(names, 2)})"
    if names and given.inductive:
        raise Unsuited(f"{holds}, so it cannot predict nodes that it never saw")
    if names and "n_id" not in module.task.read:
        raise Unsuited(f"{holds}, so on a batch it needs the argument n_id, which numbers the batch's nodes")


def second_edge_list(probe: Probe) -> None:
    for name, values in probe.graph.attributes.items():
        if probe.sampling and values.dtype.kind == "i" and values.ndim == 2 and len(values) == 2:
            raise Unsuited(f"{name} is a second list of edges, which cannot be cut into batches")


def standardizes(probe: Probe) -> bool:
    """Whether a regression target is rescaled for a model whose entry does not say."""
    if probe.code.built_in or probe.code.method or probe.graph.target.standardized is None:
        return bool(probe.code.built_in)
    return probe.quickly(takes_standardized)


def ignored_by(probe: Probe) -> list[str]:
    """Which of the edges' direction, weights and attributes a model ignores. A built-in one declares that."""
    edges = probe.graph.edge_set
    present = {
        "direction": edges.directed,
        "weights": edges.weights is not None,
        "edge attributes": any(name != "edge_attr" or not edges.attr_is_weights for name in edges.attributes),
    }
    aspects = [aspect for aspect in present if present[aspect]]
    if probe.code.built_in:
        return [aspect for aspect in aspects if aspect in (*probe.code.built_in.ignores, "edge attributes")]
    # Only a whole run of a method could tell, and these changes would not reach a transform's adj_t.
    if probe.code.method or "adj_t" in probe.graph.attributes:
        return []
    with suppress(Exception):  # its runs will say what is wrong, if anything is
        graphs = {each: probe.graph.with_edges(_other(edges, each)) for each in aspects}
        changed = {each: replace(probe, graph=graph) for each, graph in graphs.items()}
        return [each for each in aspects if not any(map(differ, probe.results(), changed[each].results()))]
    return []


def _other(edges: Edges, aspect: str) -> Edges:
    """The same edges with another direction, other weights or other attributes."""
    rng = stream("edge use")
    if aspect == "direction":
        return replace(edges, pairs=edges.pairs[::-1]).sorted()
    if aspect == "weights" and edges.weights is not None:
        weights = edges.weights * rng.uniform(0.1, 1, len(edges)).astype(np.float32)
        alias = {"edge_attr": weights} if edges.attr_is_weights else {}
        return replace(edges, weights=weights, attributes=edges.attributes | alias)
    attributes = {name: rng.permutation(array) for name, array in edges.attributes.items()}
    for array in attributes.values():
        if array.dtype.kind == "f":  # integers may be codes, so they are only shuffled
            array += rng.random(array.shape, np.float32)
    return replace(edges, attributes=attributes)


def beyond_batches(probe: Probe) -> None:
    """Refuse a model whose batches lack what it reads when it is evaluated. A partition is a graph by itself.

    A batch has the paths that lead to its seeds, up to so many hops. So a model is called on one such path with some
    nodes around it. Each group of those nodes is then exchanged for another, and the seed must not notice.
    """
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
