"""Missing and corrupted edges, masked features and flipped labels. A draw depends on the seed alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nodebench.errors import InputError
from nodebench.registry import Function, OwnFunctions

from .edges import Edges
from .features import following_edges
from .graph import Graph
from .limits import MAX_ADDED_EDGES
from .sampling import sample_pairs, stream

KINDS = ("drop", "corrupt", "mask-features", "flip-labels")
EDGE_KINDS = ("drop", "corrupt")
OWN_PERTURBATIONS = OwnFunctions("perturbation", KINDS)


def register_perturbation(name: str) -> Callable[[Function], Function]:
    """A decorator that makes a function a perturbation."""
    return OWN_PERTURBATIONS.decorator(name)


class Perturbation(NamedTuple):
    """A random change to a graph.

    `drop` removes each edge with probability `rate`.
    `corrupt` (Hu et al. 2021) replaces each pair's entry of A by a fair coin with probability `rate`.
    In a directed graph, both treat each direction by itself.
    `mask-features` sets each feature value to zero with probability `rate`.
    `flip-labels` gives that share of the training nodes another class, or another training node's row of labels.
    For one seed, a higher rate of any but `corrupt` changes a superset.
    """

    kind: str
    rate: float

    def __str__(self) -> str:
        return f"{self.kind}:{float(self.rate)!r}"

    @classmethod
    def parse(cls, text: str) -> "Perturbation":
        """The inverse of `str`."""
        kind, rate = text.split(":")
        return cls(kind, float(rate))

    def apply(self, graph: Graph, seed: int, trained_on: Graph | None = None) -> Edges:
        """The edges after `drop` or `corrupt`. Those added to an inductive graph are weighted like `trained_on`'s."""
        rng = stream("perturb", self.kind, seed)
        edges, n = graph.edge_set, graph.num_nodes
        if self.kind == "drop":
            return edges.select(rng.random(len(edges)) >= self.rate)
        # A coin differs from the entry that it replaces half of the time.
        flipped = sample_pairs(n, self.rate / 2, rng)
        if edges.directed:
            flipped = np.hstack([flipped, sample_pairs(n, self.rate / 2, rng)[::-1]])
        old, new = (pairs[0] * n + pairs[1] for pairs in (edges.pairs, flipped))
        kept, added = ~np.isin(old, new, assume_unique=True), ~np.isin(new, old, assume_unique=True)
        edges = edges.select(kept)
        like = trained_on.edge_set if trained_on and graph.inductive else edges
        return edges.with_added(flipped[:, added], like)

    def changed(self, graph: Graph, seed: int, trained_on: Graph | None = None) -> Graph:
        """The graph after it, but for its labels. What is fitted goes by `trained_on`, or else by the result."""
        if self.kind == "mask-features":  # what is left is not normalised again
            x = graph.features.copy()
            values = x if isinstance(x, np.ndarray) else x.data
            values[stream("perturb", self.kind, seed).random(values.shape, dtype=np.float32) < self.rate] = 0
            return replace(graph, features=x)
        if self.kind not in EDGE_KINDS:
            return graph
        return following_edges(graph.with_edges(self.apply(graph, seed, trained_on)), trained_on)

    def training_labels(self, graph: Graph, nodes: np.ndarray, seed: int) -> np.ndarray:
        """The labels of the training `nodes` after it."""
        labels = graph.labels[nodes]
        if self.kind == "flip-labels":
            rng = stream("perturb", self.kind, seed)
            flipped = rng.permutation(len(nodes))[: round(self.rate * len(nodes))]
            labels[flipped] = graph.target.wrong_labels(labels, graph.labels, rng)[flipped]
        return labels

    def changes_derived(self, graph: Graph) -> bool:
        """Whether its result rests on what is derived from the edges in a way that the graph's hash does not name."""
        if graph.inductive:
            return self.kind == "corrupt" and graph.edge_weights is not None
        return self.kind in EDGE_KINDS and bool(graph.features_from)

    def added_edges(self, graph: Graph) -> int:
        if self.kind != "corrupt":
            return 0
        return round(self.rate * graph.num_nodes**2 / (2 if graph.directed else 4))

    def check(self, graph: Graph) -> None:
        if self.added_edges(graph) > MAX_ADDED_EDGES:
            raise InputError(
                f"corrupt at rate {self.rate:g} would add about {self.added_edges(graph):,} edges to "
                f"{graph.name}, over the limit of {MAX_ADDED_EDGES:,}. "
                f"Use a rate below {self.rate * MAX_ADDED_EDGES / self.added_edges(graph):.2g}."
            )
