"""Training and predicting on batches of a graph. numba is imported when the first one is drawn."""

from .batch_graph import BatchGraph, as_pyg_batch
from .sampler import KINDS, Inference, Sampling, count_steps, epoch_batches, sample_graph, sample_of
