"""Held-out labels are found in attributes, features and edge weights, for every kind of target and of split."""

import numpy as np
import pytest
from helpers import suite
from ring_files import read

from nodebench.datasets.splits import ByColumn
from nodebench.errors import InputError
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.study.graph_sources import graph_sources

NODES = 400
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(NODES, 4)), RNG.normal(size=(NODES, 3))
U, V = RNG.integers(NODES, size=(2, 5 * NODES))
YEAR = RNG.integers(2010, 2020, NODES)
PARTS = RNG.choice(3, size=(4, NODES), p=[0.6, 0.2, 0.2])
MASKS = {f"{part}_mask": number == PARTS for number, part in enumerate(["train", "val", "test"])}
TEST = MASKS["test_mask"][3][:, None]
LABELS = {
    "class": RNG.integers(3, size=(NODES, 1)),
    "multi-label": (RNG.random((NODES, 3)) < [0.2, 0.3, 0.5]).astype(float),
    "regression": np.exp(RNG.normal(size=(NODES, 2))),
}
ANY_SPLIT = {
    "among zeros": lambda y: y * TEST,
    "among NaN": lambda y: np.where(TEST, y, np.nan),
    "the last column, among -1": lambda y: np.where(TEST, y[:, -1:], -1),
    "the last column, among zeros": lambda y: y[:, -1:] * TEST,
    "on another scale": lambda y: np.where(TEST, np.log1p(y) * 7 - 3, 0),
    "with some noise": lambda y: np.where(TEST, y[:, -1:] + 0.05 * NOISE[:, :1], 0),
}
each_target = pytest.mark.parametrize("target", LABELS)


def load(target, splits=(), keep=(), **arrays):
    np.savez("g.npz", **{"x": X, "y": LABELS[target], "edge_index": [U, V]} | arrays)
    return read("g.npz", target=target, splits=splits, keep=keep)[0]


def true_on(part, target):
    """The last label where `part` is true, and another node's elsewhere."""
    y = LABELS[target][:, -1:]
    return np.where(part, y, np.roll(y, 1))


@each_target
@pytest.mark.parametrize("form", ANY_SPLIT)
def test_labels_of_some_nodes_are_withheld_without_any_split(target, form):
    assert load(target, y_test=ANY_SPLIT[form](LABELS[target]), honest=NOISE).withheld == ("y_test",)


@each_target
def test_what_is_true_only_on_a_later_splits_test_nodes_is_withheld_or_refused(target):
    assert load(target, extra=true_on(TEST, target), honest=NOISE, **MASKS).withheld == ("extra",)
    with pytest.raises(InputError, match="feature 4 only restates the label"):
        load(target, x=np.c_[X, true_on(TEST, target)], **MASKS)
    assert load(target, x=np.c_[X, true_on(TEST, target)], keep=[4], **MASKS).num_features == 5


@each_target
def test_the_parts_of_a_suites_split_by_a_column_are_searched(target):
    load(target, extra=true_on(YEAR[:, None] > 2017, target), year=YEAR)
    splits = [{"by": "year", "train": 2015, "val": 2017}]
    study = Suite(**suite(datasets=[{"path": "g.npz", "target": target, "directed": False}], splits=splits))
    with pytest.warns(match='"extra" gives away'):
        assert graph_sources(study.datasets[0], study, None)[0].graph.withheld == ("extra",)
    with pytest.raises(InputError, match="feature 4 only restates"):
        load(
            target,
            [ByColumn("year", 2015, 2017)],
            x=np.c_[X, true_on(YEAR[:, None] > 2017, target)],
            year=YEAR,
        )


@each_target
def test_training_labels_are_a_feature_only_under_their_own_split(target):
    masks = {name: mask[0] for name, mask in MASKS.items()}
    x = np.c_[X, np.where(masks["train_mask"][:, None], LABELS[target], -1)]
    assert load(target, x=x, **masks).num_features == x.shape[1]
    with pytest.raises(InputError, match="feature 4.* only restates the label"):
        load(target, ["dense"], x=x, **masks)


@each_target
@pytest.mark.parametrize("form", ["likeness", "likeness at test nodes", "an end's label"])
def test_edge_weights_that_are_made_from_labels_are_withheld(target, form):
    y = LABELS[target][:, -1]
    weights = np.exp(-np.abs(y[U] - y[V]))
    if form == "likeness at test nodes":
        weights = np.where(TEST[U, 0] | TEST[V, 0], weights, np.roll(weights, 1))
    elif form == "an end's label":
        weights = 1 + (y * TEST[:, 0])[V]
    honest = np.abs(X[U] - X[V])
    assert load(target, edge_weight=weights, edge_attr=honest, **MASKS).withheld == ("edge_weight",)


def test_a_strong_honest_feature_that_is_right_on_a_whole_part_passes():
    y = LABELS["class"]
    word = (y == 1) & (TEST | (NOISE[:, :1] < 2))
    assert load("class", x=np.c_[X, word], **MASKS).num_features == 5
    last_year = LABELS["regression"] * (1 + 0.05 * NOISE[:, :2])
    assert load("regression", x=np.c_[X, last_year], **MASKS).num_features == 6


def test_a_number_that_is_true_on_some_nodes_among_others_is_withheld_without_any_split():
    assert load("regression", extra=np.where(TEST, LABELS["regression"], np.exp(NOISE[:, :2]))).withheld
