import numpy as np
import pytest
import torch
from helpers import TINY, run_here, small_graph
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from nodebench.datasets.targets import TARGETS
from nodebench.models import PreparedGraph, create
from nodebench.models.zoo.boosted_trees import aggregated
from nodebench.orchestrator import load_model
from nodebench.results import load

NODES = torch.arange(150)
SETTINGS = {"feature_share": 1.0, "leaves": 4}
OPTIONS = {"learning_rate": 0.05, "l2_regularization": 1.0, "min_samples_leaf": 10, "max_leaf_nodes": 4}


@pytest.fixture(scope="module")
def graph():
    return PreparedGraph.of(small_graph(sparse=False, nodes=200))


def outputs_after_two_epochs(graph, kind, labels):
    model = create("boosted-trees", 12, 3, **SETTINGS)
    model.run_target = TARGETS[kind](("a", "b", "c"))
    model.supervised_loss = lambda outputs, labels: outputs.sum()
    for epoch in (1, 2):
        model.current_epoch = epoch
        model.loss(graph, NODES, torch.tensor(labels[NODES]))
    return model(graph).numpy()


def fitted(kind, x, y):
    return kind(max_iter=40, early_stopping=False, **OPTIONS).fit(x, y)


def test_its_features_are_each_nodes_and_its_neighbours(directed):
    x, found = directed.x.numpy(), aggregated(directed.graph)
    for node, points_here in enumerate(directed.raw.T.bool().numpy()):
        around = x[points_here] if points_here.any() else np.zeros((1, 12))
        expected = np.r_[x[node], around.mean(axis=0), around.max(axis=0), around.min(axis=0)]
        np.testing.assert_allclose(found[node], expected, atol=1e-6)


@pytest.mark.parametrize("present", [[0, 1, 2], [0, 2], [1]])
def test_it_gives_scikit_learns_probabilities_and_none_to_an_unseen_class(graph, present):
    x = aggregated(graph)
    y = np.array(present)[x[:, 13].argsort().argsort() * len(present) // 200]
    expected = np.zeros((200, 3))
    expected[:, present] = 1
    if len(present) > 1:
        expected[:, present] = fitted(HistGradientBoostingClassifier, x[NODES], y[NODES]).predict_proba(x)
    found = torch.tensor(outputs_after_two_epochs(graph, "class", y)).softmax(dim=1)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["multi-label", "regression"])
def test_each_column_is_learnt_from_the_nodes_that_have_it(graph, kind):
    x = aggregated(graph)
    y = np.column_stack([x[:, 13] > np.median(x[:, 13]), np.ones(200), np.zeros(200)]).astype(np.float32)
    y[:30, 0] = np.nan
    found = outputs_after_two_epochs(graph, kind, y)
    if kind == "regression":
        expected = fitted(HistGradientBoostingRegressor, x[30:150], y[30:150, 0]).predict(x)
    else:
        expected = fitted(HistGradientBoostingClassifier, x[30:150], y[30:150, 0]).decision_function(x)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)
    constants = found[:, 1:] if kind == "regression" else torch.tensor(found[:, 1:]).sigmoid()
    np.testing.assert_allclose(constants, y[:, 1:], atol=1e-6)


def test_its_saved_weights_are_the_trees_of_the_selected_epoch():
    dataset = TINY | {"nodes": 200}
    save = ["weights", "predictions"]
    runs = run_here(datasets=[dataset], models=["boosted-trees"], seeds=1, save=save, figures=[]).runs
    (key,) = runs["key"]
    assert runs["best_epoch"][0] < runs["epochs"][0]
    forest = load("out").saved(key, "weights")["_extra_state"]
    assert (forest[:, 0] >= 0).sum() == 3 + 20 * runs["best_epoch"][0]  # after two constants and the baseline
    np.testing.assert_array_equal(load_model("out", key).forest, forest)
