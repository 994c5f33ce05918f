"""Training and predicting on batches of a graph. numba is imported when the first one is drawn."""

from .batch_graph import BatchGraph, as_pyg_batch
from .inference import Inference
from .sampler import KINDS, Sampling, count_steps, epoch_batches, sample_graph, sample_of

__all__ = [
    "KINDS",
    "BatchGraph",
    "Inference",
    "Sampling",
    "as_pyg_batch",
    "count_steps",
    "epoch_batches",
    "sample_graph",
    "sample_of",
]
