"""Boosted trees on aggregated features, as in GraphLand's baselines, with scikit-learn in place of LightGBM."""

from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from nodebench.models.base import SCORE_PATIENCE, Count, Decay, GraphModel, Positive
from nodebench.models.ops import PreparedGraph
from nodebench.models.ops.kernels import csr
from nodebench.models.registry import register

ROUNDS_PER_EPOCH = 20
BINS_IN_ALL = 100_000  # the time goes into histograms, so thousands of features get fewer than 255 bins each
NEVER = -20.0  # the logit of a class or a label that no training node has


@register("boosted-trees")
class BoostedTrees(GraphModel):
    """Histogram gradient boosting on each node's features, and on their means, maxima and minima over its neighbours.

    An epoch adds 20 rounds of boosting, so the validation nodes choose how many there are.

    Args:
        shrinkage, l2: the factor of each tree's values, and the penalty on them.
        leaves, leaf_size: the most leaves of a tree, and the fewest training nodes of a leaf, up to a tenth of all.
        feature_share: the share of the features that each split draws to choose from.
    """

    train_defaults = SCORE_PATIENCE | {"epochs": 100, "window": 3}
    search_space = [{"leaves": [7, 31, 127], "leaf_size": [3, 20], "feature_share": [0.3, 1.0]}]
    learns = False
    batch_kinds = ()
    cost = 300.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        shrinkage: Positive = 0.05,
        l2: Decay = 1.0,
        leaves: Annotated[int, Field(ge=2, le=65_536)] = 31,
        leaf_size: Count = 10,
        feature_share: Annotated[float, Field(gt=0, le=1)] = 0.5,
    ) -> None:
        super().__init__()
        self.options = {
            "learning_rate": shrinkage,
            "l2_regularization": l2,
            "max_leaf_nodes": leaves,
            "max_features": feature_share,
            "random_state": int(torch.randint(2**31, ())),
        }
        self.out_channels, self.leaf_size = out_channels, leaf_size
        self.boosters: list[tuple[Any, np.ndarray, np.ndarray, list[int]]] = []  # estimator, x, y, outputs
        self.forest = np.empty((0, 6))  # as `loops.forest_sums` takes it

    def forward(self, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        from nodebench.models.ops import loops

        x = aggregated(graph) if nodes is None else aggregated(graph)[nodes.cpu().numpy()]
        return torch.tensor(loops.forest_sums(self.forest, x, self.out_channels), device=graph.device).float()

    predict = forward

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        from threadpoolctl import threadpool_limits

        if not self.boosters:
            self.start(aggregated(graph)[nodes.cpu().numpy()], labels.cpu().numpy())
        trees = [stump(output, value) for output, value in enumerate(self.constants)]
        for estimator, x, y, outputs in self.boosters:
            with threadpool_limits(torch.get_num_threads()):
                estimator.set_params(max_iter=self.current_epoch * ROUNDS_PER_EPOCH).fit(x, y)
            trees += trees_of(estimator, self.features, outputs)
        self.forest = np.concatenate(trees)
        return super().loss(graph, nodes, labels)

    def start(self, x: np.ndarray, y: np.ndarray) -> None:
        """Make one booster for the classes, or one for each column of labels or numbers. Other outputs are constant."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        self.options["min_samples_leaf"] = leaf_size = min(self.leaf_size, max(1, len(x) // 10))
        self.features = splittable(x, leaf_size)
        self.options["max_bins"] = int(np.clip(BINS_IN_ALL // len(self.features), 15, 255))
        is_regression = self.run_target.kind == "regression"
        kind = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
        self.constants = np.full(self.out_channels, 0.0 if is_regression else NEVER)
        for column, labels in enumerate(y.reshape(len(y), -1).T):
            known = ~np.isnan(labels)
            values = np.unique(labels[known]).tolist()
            outputs = values if self.run_target.kind == "class" else [column]
            if len(values) > 1:
                self.constants[outputs] = 0
                estimator = kind(**self.options, early_stopping=False, warm_start=True)
                outputs = outputs[1:] if len(outputs) == 2 else outputs  # two classes share one tree
                self.boosters.append((estimator, x[np.ix_(known, self.features)], labels[known], outputs))
            elif any(values) or self.run_target.kind == "class":
                self.constants[outputs] = values[0] if is_regression else -NEVER

    def get_extra_state(self) -> Tensor:
        return torch.from_numpy(self.forest)

    def set_extra_state(self, state: Tensor) -> None:
        self.forest = state.cpu().numpy()


def aggregated(graph: PreparedGraph) -> np.ndarray:
    """X beside its means, maxima and minima over each node's neighbours. A node that has none gets zeros."""

    def compute() -> np.ndarray:
        x, mean = graph.dense_x.cpu(), graph.neighbour_mean.scipy
        ones = csr(torch.tensor(mean.indptr), torch.tensor(mean.indices), torch.ones(mean.nnz), mean.shape)
        return np.hstack([x, mean @ x.numpy(), *(torch.sparse.mm(ones, x, end) for end in ("amax", "amin"))])

    return graph.cached("aggregated features", compute)


def splittable(x: np.ndarray, leaf_size: int) -> np.ndarray:
    """The columns that can part the rows into two leaves, or else the first. Of a bag of words, those are few."""
    ordered = np.sort(x, axis=0)
    columns = np.flatnonzero(ordered[leaf_size - 1] < ordered[-leaf_size])
    return columns if len(columns) else np.zeros(1, int)


def stump(output: int, value: float) -> np.ndarray:
    return np.array([[output, 0, 0, 0, 0, value]], float)


def trees_of(estimator: Any, features: np.ndarray, outputs: list[int]) -> list[np.ndarray]:
    """An estimator's trees as arrays, which can be saved without a pickle. scikit-learn has no public way to them."""
    trees = list(map(stump, outputs, estimator._baseline_prediction.ravel()))
    for predictors in estimator._predictors:
        for output, predictor in zip(outputs, predictors, strict=True):
            nodes = predictor.nodes
            of_root = np.r_[output, np.full(len(nodes) - 1, -1)]
            parts = (nodes[name] for name in ("num_threshold", "left", "right", "value"))
            trees.append(np.column_stack([of_root, features[nodes["feature_idx"]], *parts]))
    return trees
