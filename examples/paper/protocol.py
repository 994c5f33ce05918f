"""The paper's own split and perturbation. An edit to one trains again only the runs that use it."""

import numpy as np
from torch_geometric.data import Data
from torch_geometric.utils import degree

from nodebench.datasets import register_perturbation, register_split


@register_split("long-tail")
def long_tail(y: np.ndarray, seed: int, head: int = 80, ratio: float = 10) -> list[np.ndarray]:
    """The first class trains on `head` nodes, and the last on `ratio` times fewer. The rest are held out."""
    rng = np.random.default_rng(seed)
    classes = np.unique(y[y >= 0])
    sizes = np.geomspace(head, head / ratio, len(classes)).round().astype(int)
    drawn = [
        rng.choice(np.flatnonzero(y == c), n, replace=False) for c, n in zip(classes, sizes, strict=True)
    ]
    train = np.concatenate(drawn)
    rest = rng.permutation(np.setdiff1d(np.flatnonzero(y >= 0), train))
    return [train, *np.array_split(rest, 2)]


@register_perturbation("cut-hubs")
def cut_hubs(data: Data, rate: float) -> Data:
    """That share of the nodes, those with the most neighbours, lose their edges."""
    order = degree(data.edge_index[0], data.num_nodes).argsort(descending=True, stable=True)
    is_hub = order.argsort() < rate * data.num_nodes
    return data.edge_subgraph(~is_hub[data.edge_index].any(dim=0))
