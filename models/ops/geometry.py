"""A graph laid out in the plane."""

import numpy as np
import scipy.sparse as sp


def isomap(a: sp.csr_array) -> np.ndarray:
    """(nodes, 2) classical scaling of the hop distances. Separate components lie one hop past the diameter."""
    from scipy.sparse.csgraph import shortest_path
    from scipy.sparse.linalg import eigsh

    gram = shortest_path(a, method="D", unweighted=True)
    apart = np.isinf(gram)
    gram[apart] = gram.max(where=~apart, initial=0) + 1
    gram **= 2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    gram *= -0.5
    values, vectors = eigsh(gram, k=2, which="LA", v0=np.random.default_rng(0).standard_normal(len(gram)))
    z = vectors * np.sqrt(values.clip(min=0))
    # An eigenvector's sign is arbitrary, and twins should coincide exactly rather than by rounding.
    return (z * np.where((z**3).sum(axis=0) < 0, -1, 1)).round(6)


def closest_pairs(z: np.ndarray, count: int) -> np.ndarray:
    """(2, pairs) within the largest radius that holds at most `count` pairs of points."""
    from scipy.spatial import KDTree

    tree, low, high = KDTree(z), 0.0, float(np.ptp(z, axis=0).sum()) + 1

    def fits(radius: float) -> bool:
        return (tree.count_neighbors(tree, radius) - len(z)) // 2 <= count

    if not fits(low):
        return np.empty((2, 0), dtype=np.int64)
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return tree.query_pairs(low, output_type="ndarray").T
