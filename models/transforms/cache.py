"""Transformed graphs in the cache, so that each is computed once on a machine, until a file that it read changes."""

import json
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from nodebench.datasets.cache.folders import cached, folder_for, prune
from nodebench.datasets.cleaning.feature_checks import refuse_labels_among_features
from nodebench.datasets.graph import Graph
from nodebench.errors import InputError
from nodebench.models.code.files import Digests, Files, files_in_use
from nodebench.models.code.noting import depend_on, noting_files, reusable
from nodebench.models.isolation import has_clean_process, in_clean_process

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
    result, _ = cached(
        folder,
        lambda: _computed(unlabelled, steps),
        may_keep=has_clean_process,
        may_use=lambda value: reusable(value[1]),
    ).value
    prune("transforms", MAX_BYTES)
    made = result.graph
    after = replace(graph.with_edges(made.edge_set), features=made.features, attributes=made.attributes)
    if any(step.code for step in steps) and _restates_labels(after) and not _restates_labels(graph):
        raise InputError(
            "its transform makes a feature that only restates the label, so models would see the held-out labels. "
            "If it is not made from them, put it in the graph's files, and name it under keep:."
        )
    return Transformed(after, result.seconds)


def _computed(graph: Graph, steps: Transforms) -> tuple[Transformed, Digests]:
    """Apart from any model's patch to a library. What a failed transform has looked for counts too."""
    try:
        result, read = in_clean_process(_with_files_read, graph, steps, files_in_use())
    except Exception as error:
        depend_on(vars(error).get("files_read", {}))
        raise
    depend_on(read)
    return result, read


def _with_files_read(graph: Graph, steps: Transforms, files: Files) -> tuple[Transformed, Digests]:
    with files.in_use(), noting_files() as read:
        try:
            return apply_transforms(graph, steps), read
        except Exception as error:
            vars(error)["files_read"] = read
            raise


def _restates_labels(graph: Graph) -> bool:
    try:
        refuse_labels_among_features(graph, [None] * graph.num_features, [graph.labelled], keep=())
    except InputError:
        return True
    return False
