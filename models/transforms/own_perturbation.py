"""A user's perturbation. It is a transform that also has the training labels, and a seed for each split."""

from dataclasses import replace

import numpy as np
import torch

from nodebench.datasets.features import following_edges
from nodebench.datasets.graph import Graph, dense
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.sampling import seed_for
from nodebench.errors import InputError, located
from nodebench.models.code.shipping import Code
from nodebench.models.process_state import preserved_settings

from .applying import USUAL_SETTINGS, check_nodes, computed_once, with_result
from .conversion import unlabelled_data, with_contents_of


class Perturbed:
    """A run's result, which answers as a `Perturbation` does. Only the labels of `train` go in, or come out."""

    def __init__(
        self, code: Code, change: Perturbation, graph: Graph, train: np.ndarray, seed: int, at_test: bool
    ) -> None:
        self.kind = change.kind
        labels = np.full_like(graph.labels, -1 if graph.labels.ndim == 1 else np.nan)
        labels[train] = graph.labels[train]
        known = replace(graph, labels=labels, masks=None, class_names=graph.target.names)
        seed = seed_for("perturb", change.kind, seed) % 2**32  # not the split's, whose draws it would repeat
        identity = [known.digest, graph.target.width, code.revision, change.rate, seed]
        with located(f"the perturbation {change.kind}"):
            if b"numpy.random._pickle" in code.pickled:  # a copy of it would start alike in every run
                raise InputError("its global generator draws alike for every seed. Make it in the function.")
            made, self.labels = computed_once(identity, _apply, code, known, change.rate, seed)
            self.graph = with_result(graph, made, "it")
            if at_test and not np.array_equal(self.labels, labels[train], equal_nan=True):
                raise InputError("it changes the training labels, so its entry needs when: train.")

    def __repr__(self) -> str:
        return self.graph.digest

    def changed(self, graph: Graph, seed: int, trained_on: Graph | None = None) -> Graph:
        return following_edges(self.graph, trained_on)

    def training_labels(self, graph: Graph, nodes: np.ndarray, seed: int) -> np.ndarray:
        return self.labels


@preserved_settings(USUAL_SETTINGS)
def _apply(function: Code, known: Graph, rate: float, seed: int) -> tuple[Graph, np.ndarray]:
    mask = known.labelled
    given = {"y": known.labels, "train_mask": mask}
    data = unlabelled_data(known).update({name: torch.tensor(array) for name, array in given.items()})
    data.num_classes = known.target.width
    data = function(seed, {"rate": lambda: rate, "seed": lambda: seed}, data)
    check_nodes(data, known.num_nodes)
    labels, train_mask = (torch.as_tensor(data.pop(name, given[name])).numpy(force=True) for name in given)
    if not np.array_equal(train_mask, mask):
        raise InputError("it changes data.train_mask. For other training nodes, register a split.")
    if labels.shape != known.labels.shape or not _are_labels(labels[mask], known):
        raise InputError("it must leave data.y in its shape, with a valid label for each training node.")
    made = with_contents_of(data, known)
    if made.num_features != known.num_features:
        raise InputError("it changes the number of features. Set some to zero, or use a transform.")
    if made.directed and not known.directed:  # some models would put back the other direction, and some not
        raise InputError("it makes an undirected graph directed. Change both directions of an edge alike.")
    if known.features_from and not np.array_equal(dense(made.features), dense(known.features)):
        raise InputError("it changes features that are made from the edges. Change the edges instead.")
    attributes = {name: made.attributes.get(name, old) for name, old in known.attributes.items()}
    return replace(made, attributes=attributes), labels[mask].astype(known.labels.dtype)


def _are_labels(labels: np.ndarray, graph: Graph) -> bool:
    values, count = labels[~np.isnan(labels)], graph.target.width if labels.ndim == 1 else 2
    valid = np.isfinite(values) if graph.target_kind == "regression" else np.isin(values, np.arange(count))
    return bool(valid.all() and graph.target.labelled(labels).all())
