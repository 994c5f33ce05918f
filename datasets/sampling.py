"""Named random streams, and sampling of node pairs in time proportional to the number drawn."""

import hashlib

import numpy as np


def seed_for(*purpose: object) -> int:
    """A seed of its own for each purpose, so that drawing more for one never shifts another."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, purpose)).encode()).digest()[:8], "big") >> 1


def stream(*purpose: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*purpose))


def sample_positions(count: int, p: float, rng: np.random.Generator) -> np.ndarray:
    """Keep each of range(count) with probability p, by jumping over the geometric gaps between hits."""
    if p <= 0 or count == 0:
        return np.empty(0, dtype=np.int64)
    chunks, last = [], -1
    while last < count:
        expected = (count - last) * p
        gaps = rng.geometric(p, int(expected + 4 * expected**0.5) + 1)
        chunks.append(last + np.cumsum(np.minimum(gaps, count + 1)))
        last = int(chunks[-1][-1])
    positions = np.concatenate(chunks)
    return positions[positions < count]


def sample_pairs(nodes: int, p: float, rng: np.random.Generator) -> np.ndarray:
    """Keep each pair u < v with probability p. Returns (2, pairs)."""
    position = sample_positions(nodes * (nodes - 1) // 2, p, rng)
    v = ((1 + np.sqrt(1 + 8.0 * position)) / 2).astype(np.int64)
    v -= v * (v - 1) // 2 > position  # the square root may round up into the next row
    return np.stack([position - v * (v - 1) // 2, v])
