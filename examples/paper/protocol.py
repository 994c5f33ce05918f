"""The paper's own split and perturbation. An edit to one trains again only the runs that use it."""

import numpy as np
from torch_geometric.data import Data
from torch_geometric.utils import degree

from nodebench.datasets import register_perturbation, register_split


@register_split("long-tail")
def long_tail(y: np.ndarray, seed: int, ratio: float = 10, held: int = 100) -> list[np.ndarray]:
    """Validation and test take `held` nodes of each class. The last class trains on 1 / `ratio` of its others."""
    rng = np.random.default_rng(seed)
    classes = np.unique(y[y >= 0])
    parts = []
    for label, share in zip(classes, np.geomspace(1, 1 / ratio, len(classes)), strict=True):
        val, test, rest = np.split(rng.permutation(np.flatnonzero(y == label)), [held, 2 * held])
        parts.append([rest[: round(share * len(rest))], val, test])
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


@register_perturbation("cut-hubs")
def cut_hubs(data: Data, rate: float) -> Data:
    """That share of the nodes, those with the most neighbours, lose their edges."""
    order = degree(data.edge_index[0], data.num_nodes).argsort(descending=True, stable=True)
    is_hub = order.argsort() < rate * data.num_nodes
    return data.edge_subgraph(~is_hub[data.edge_index].any(dim=0))
