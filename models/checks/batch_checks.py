"""Whether a user's module can be trained on batches, and what it would then miss."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from nodebench.datasets.graph import compact
from nodebench.datasets.sampling import stream
from nodebench.errors import InputError
from nodebench.models.batching.sampler import part
from nodebench.models.ops import PreparedGraph
from nodebench.models.randomness import seed_everything

from .probe import NODES, Probe, Unsuited, small_graph


def check_batches(probe: Probe) -> list[str]:
    """Raise if a module would go wrong on the probe's batches, and otherwise return the warnings."""
    sampling = probe.sampling
    if sampling is None or probe.code.built_in:
        return []
    for name, values in probe.graph.attributes.items():
        if values.dtype.kind == "i" and values.ndim == 2 and len(values) == 2:
            raise Unsuited(f"{name} is a second list of edges, which cannot be cut into batches")
    if probe.code.method:
        return []
    probe.refuse_node_parameters("so on a batch it needs the argument n_id, which numbers the batch's nodes")
    keeps_graph = False
    with suppress(Exception):  # a run will say what is wrong
        keeps_graph = _goes_by_position(probe) and any(map(probe.keeps_old_graph, ["drop", "mask-features"]))  # type: ignore[arg-type]
    if keeps_graph:
        raise InputError(
            f"{probe.code.name} keeps using the first graph that it sees, so it would not see the batches. "
            "Remove its cache, such as PyG's cached=True, or give it sampling: null."
        )
    hops = len(sampling.fanout)
    if sampling.kind == "partition" or not looks_beyond(probe, hops):
        return []
    if not hops:
        return ["it uses a node's neighbours, and batches of the kind node have none. Try the kind neighbor"]
    return [f"it looks further than the {hops} hops of its batches. Give fanout a number for each layer"]


def _goes_by_position(probe: Probe) -> bool:
    """Whether its outputs change when the same graph comes as a batch, with its nodes in another order."""
    order = stream("probe order").permutation(probe.graph.num_nodes)
    with probe.after_one_step() as (model, task, _), torch.no_grad():
        outputs = []
        for graph in (task.graph, part(task.graph, order)):
            seed_everything(1)
            outputs.append(model.eval()(graph).cpu())
    return not torch.allclose(
        outputs[0][order], outputs[1], rtol=1e-4, atol=1e-5 * outputs[0].abs().max().item()
    )


def looks_beyond(probe: Probe, hops: int) -> bool:
    """Whether the output at the end of a path depends on what lies more than so many hops away."""
    with suppress(Exception):  # it may need its real graph
        graph = small_graph(probe.graph.num_features, probe.graph.target.width, like=probe.graph)
        pairs = np.stack([np.arange(NODES - 1), np.arange(1, NODES)])
        path = replace(
            graph.edge_set.select(np.arange(NODES - 1)), pairs=pairs[::-1] if graph.directed else pairs
        )
        x = stream("probe reach").random((2, NODES, graph.num_features), np.float32)
        x[1, : hops + 1] = x[0, : hops + 1]
        graph = replace(graph.with_edges(path), features=compact(x[0]))
        kept = path.select(np.arange(hops + 1 if hops else 0))  # the last node within reach keeps its degree
        changed = replace(graph.with_edges(kept), features=compact(x[1]))
        outputs = []
        with replace(probe, graph=graph, sampling=None, accelerate=False).after_one_step() as (model, _, _):
            for each in (graph, changed):
                seed_everything(1)
                outputs.append(model.eval()(PreparedGraph.of(each, probe.device))[0].detach())
        return not torch.allclose(outputs[0], outputs[1], rtol=1e-5, atol=1e-7)
    return not hops
