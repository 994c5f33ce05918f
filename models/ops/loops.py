"""Loops that numba compiles. It takes a second and 100 MB to load, so import this only where a loop is about to run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit


def compiled(loop: Callable[..., Any]) -> Any:
    """The code is kept on disk for later processes, if there is a folder that can be written to."""
    jit: Any = partial(njit, loop, fastmath={"reassoc", "contract"})
    try:
        return jit(cache=True)
    except RuntimeError:
        return jit()


@njit(inline="always")
def _splitmix(state: np.uint64) -> np.uint64:
    """64 random bits from a counter: the SplitMix generator of Steele, Lea and Flood."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled
def draw(firsts: np.ndarray, lengths: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
    """For each range of `lengths[i]` positions from `firsts[i]`, `counts[i]` different ones, by Floyd's method."""
    drawn = np.empty(counts.sum(), np.int64)
    taken = np.zeros(lengths.max() if len(lengths) else 0, np.bool_)
    state = np.uint64(seed)
    at = 0
    for row in range(len(firsts)):
        first, length, count = firsts[row], lengths[row], counts[row]
        if count == length:
            for j in range(count):
                drawn[at + j] = first + j
        else:
            for j in range(count):
                last = length - count + j
                state += np.uint64(0x9E3779B97F4A7C15)
                pick = int((_splitmix(state) >> np.uint64(11)) * 2.0**-53 * (last + 1))
                if taken[pick]:
                    pick = last
                taken[pick] = True
                drawn[at + j] = first + pick
            for j in range(count):
                taken[drawn[at + j] - first] = False
        at += count
    return drawn


@compiled
def number(nodes: np.ndarray, place: np.ndarray, known: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node's `place`, and the nodes that had none. These get the places from `known` on."""
    places = np.empty(len(nodes), np.int32)
    new = np.empty(len(nodes), np.int64)
    count = 0
    for at, node in enumerate(nodes):
        if place[node] < 0:
            place[node] = known + count
            new[count] = node
            count += 1
        places[at] = place[node]
    return places, new[:count]


@compiled
def has_loop(starts: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Whether each node is among its own sources, which ascend."""
    found = np.zeros(len(starts) - 1, np.bool_)
    for node in range(len(found)):
        own = sources[starts[node] : starts[node + 1]]
        at = np.searchsorted(own, node)
        found[node] = at < len(own) and own[at] == node
    return found


@compiled
def pair_scores(
    a: np.ndarray, b: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray, slope: float
) -> np.ndarray:
    """For each edge and head, weights · LeakyReLU(a[first] + b[second])."""
    heads, channels = weights.shape
    scores = np.empty((len(first), heads), np.float32)
    for edge in range(len(first)):
        i, j = first[edge], second[edge]
        for head in range(heads):
            score = np.float32(0)
            for channel in range(channels):
                total = a[i, head, channel] + b[j, head, channel]
                score += weights[head, channel] * (total if total > 0 else slope * total)
            scores[edge, head] = score
    return scores


@compiled
def pair_gradients(
    a: np.ndarray, b: np.ndarray, grad: np.ndarray, first: np.ndarray, second: np.ndarray, slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of `a` and `b` from that of `pair_scores`, but for the factor `weights`."""
    _, heads, channels = a.shape
    at_a, at_b = np.zeros_like(a), np.zeros_like(b)
    for edge in range(len(first)):
        i, j = first[edge], second[edge]
        for head in range(heads):
            whole = grad[edge, head]
            for channel in range(channels):
                passed = whole if a[i, head, channel] + b[j, head, channel] > 0 else slope * whole
                at_a[i, head, channel] += passed
                at_b[j, head, channel] += passed
    return at_a, at_b


@compiled
def forest_sums(forest: np.ndarray, x: np.ndarray, width: int) -> np.ndarray:
    """For each row of `x` and each of `width` outputs, the sum of the leaves that it reaches in that output's trees.

    `forest` has a row for each node of each tree: for a root its output, and else -1; the feature and the threshold;
    the left and the right child, counted from the root, or 0 for a leaf; and the value.
    """
    sums = np.zeros((len(x), width))
    for root in np.flatnonzero(forest[:, 0] >= 0):
        for row in range(len(x)):
            at = root
            while forest[at, 3]:
                goes_left = x[row, int(forest[at, 1])] <= forest[at, 2]
                at = root + int(forest[at, 3 if goes_left else 4])
            sums[row, int(forest[root, 0])] += forest[at, 5]
    return sums
