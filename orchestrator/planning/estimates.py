"""Estimates of a run's time and memory. They order and place work, and decide how a sampled run is evaluated."""

import math
from collections import defaultdict

from nodebench.datasets import Graph
from nodebench.models.base import Layered
from nodebench.models.batching import Sampling
from nodebench.models.code.shipping import Code
from nodebench.orchestrator.config.schema import Resources, Settings, Train
from nodebench.results.store.records import RunRecord

from .runs import Needs, Recipe

PRIOR_SECONDS = 10.0  # the first guesses weigh as much as this much measured work
OVERHEAD = 0.001  # seconds that scheduling adds to a run
WARM_UP = 5.0  # seconds that a worker's first imports may add
WORKER_BYTES = 0.5e9  # of a worker that has imported torch and PyG
LAYERWISE_SHARE = 0.05  # of a full-batch run's memory, for an evaluation layer by layer
EVALUATION_GB = 4.0  # by default, the most that a sampled run spends on calling its model on the whole graph


class Durations:
    """Predicts the seconds of a run: its first guess, scaled by how such guesses turned out for similar runs."""

    def __init__(self) -> None:
        self._measured: dict[object, float] = defaultdict(float, {None: PRIOR_SECONDS})
        self._guessed: dict[object, float] = defaultdict(float, {None: PRIOR_SECONDS})

    def observe(self, recipe: Recipe, record: RunRecord) -> None:
        seconds = record.seconds or 0.0
        if record.warm_up:
            seconds = max(record.train_seconds or 0.0, seconds - WARM_UP)
        for group in _groups(recipe):
            self._measured[group] += seconds + OVERHEAD
            self._guessed[group] += recipe.seconds

    def of(self, recipe: Recipe) -> float:
        group = next(group for group in _groups(recipe) if self._guessed.get(group))
        return recipe.seconds * self._measured[group] / self._guessed[group]


def _groups(recipe: Recipe) -> tuple[object, ...]:
    """The groups of similar runs, narrowest first: its recipe's, its model's on its graph, its model's, and all."""
    return recipe, (recipe.model, recipe.graph), recipe.model, None


def seconds(graph: Graph, cost: float, train: Train) -> float:
    """A first guess at the seconds of one run, fitted roughly to a GCN on one core."""
    feature_work = min(graph.features.size, 0.4 * graph.num_nodes * graph.num_features)
    epoch = 0.5e-3 + 5e-9 * feature_work + 10e-9 * graph.num_edges + 0.3e-6 * graph.num_nodes
    return 0.003 + cost * epoch * usual_epochs(train)


def usual_epochs(train: Train) -> float:
    return train.epochs if train.stop == "never" else min(train.epochs, 2.5 * train.window)


def full_batch_bytes(
    graph: Graph, added_edges: int, settings: Settings, plain: bool, accelerate: bool
) -> float:
    """The memory that a full-batch run adds to its worker's. It is fitted to measured peaks, to a factor of two.

    A model's size is read from the settings with the usual names. `plain` is whether it is a user's PyG model.
    """

    def setting(default: int, *names: str) -> int:
        return next((settings[name] for name in names if type(settings.get(name)) is int), default)

    hidden = setting(64, "hidden", "hidden_channels", "hidden_dim")
    layers = setting(2, "layers", "num_layers")
    heads = setting(0, "heads")
    per_node = 24 * max(hidden, 8 * heads) * layers + (30 + 8 * setting(0, "hops")) * graph.num_classes
    per_edge = 50 + 80 * heads * layers
    features = 8 * graph.features.size
    if plain:
        per_edge += 250 if accelerate else 10 * hidden * layers  # a message for each edge
        features += 4 * graph.num_nodes * graph.num_features
    return features + per_node * graph.num_nodes + per_edge * (graph.num_edges + added_edges)


def on_batches(
    sampling: Sampling, graph: Graph, full_bytes: float, code: Code, given: Resources
) -> tuple[Sampling, float]:
    """How a sampled run is evaluated, and its memory. `full_bytes` is that of the same run without sampling.

    The choice is part of the run's key, so it goes by the suite and never by the machine.
    """
    step = full_bytes * _share_in_a_batch(sampling, graph)
    model = code.built_in
    if model and (issubclass(model, Layered) or model.depth == 0):
        return sampling, max(step, LAYERWISE_SHARE * full_bytes)
    whole = full_bytes / 2  # nothing is kept for the gradients
    if whole <= 1e9 * (given.memory or EVALUATION_GB):
        return sampling, max(step, whole)
    return sampling._replace(all_neighbours=False), step + 12 * graph.num_nodes * graph.num_classes


def _share_in_a_batch(sampling: Sampling, graph: Graph) -> float:
    """Roughly what a batch is of the graph. Of sampled neighbours, the outermost need only their features."""
    if sampling.parts:
        return 1 / sampling.parts
    degree = 2 * graph.num_edges / graph.num_nodes
    drawn = math.prod(1 + (degree if count < 0 else min(count, degree)) for count in sampling.fanout)
    return min(1.0, sampling.batch * drawn / graph.num_nodes) / 8


def needs(graph: Graph, run_bytes: float, given: Resources) -> Needs:
    """The resources to reserve: no memory and a quarter of a GPU for a small run, a power of two of GB for a large."""
    size = WORKER_BYTES + run_bytes
    shared = 4 * graph.features.size + 16 * graph.num_edges
    guess = 0.0 if size < 1.5e9 else 2.0 ** math.ceil(math.log2(size / 1e9))
    return Needs(
        threads=given.threads or 1,
        memory=given.memory or guess,
        memory_given=given.memory is not None,
        gpu=given.gpu or (0.25 if guess <= 4 else 1.0),
        time_limit=given.time_limit or Needs().time_limit,
        peak=(size + shared) / 1e9,
    )
