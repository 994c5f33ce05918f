"""Transformed graphs in the cache, so that each is computed once on a machine."""

import json
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from nodebench.datasets.cache.folders import cached, folder_for, prune
from nodebench.datasets.graph import Graph

from .applying import Transformed, apply_transforms
from .step import Transforms

LIBRARIES = ("torch_geometric", "torch", "numpy", "scipy")
MAX_BYTES = 10e9  # beyond this, the results that were used longest ago are removed


def transformed(graph: Graph, steps: Transforms) -> Transformed:
    """The graph after these transforms. It may be any graph: a perturbed one, or a part of one."""
    if not steps:
        return Transformed(graph)
    unlabelled = replace(graph, labels=np.zeros(graph.num_nodes, np.int64), masks=None)
    identity = [unlabelled.digest, json.dumps([step.key for step in steps], sort_keys=True)]
    folder = folder_for("transforms", "graph", identity, list(map(version, LIBRARIES)))
    result: Transformed = cached(folder, lambda: apply_transforms(unlabelled, steps)).value
    prune("transforms", MAX_BYTES)
    made = result.graph
    return result._replace(
        graph=replace(graph.with_edges(made.edge_set), features=made.features, attributes=made.attributes)
    )
