"""Probabilities are told from logits, and a linear ending from others, by the values alone."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import records, run_here, small_graph
from target_graphs import data_of, entry
from torch import nn
from torch_geometric.nn import APPNP, GATConv, GCNConv, SAGEConv, models
from user_models import Net, net, run_model

from nodebench.datasets.targets import MultiLabel, Regression
from nodebench.errors import InputError
from nodebench.models import PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.task import Task
from nodebench.models.user.adapter import PlainModel
from nodebench.models.user.meaning import refuse_undeclared, takes_standardized


class Ending(nn.Module):
    def __init__(self, last=lambda h, x: h, layer=SAGEConv, bias=None):
        super().__init__()
        self.hidden, self.layer, self.last = nn.Linear(12, 8), layer(8, 1), last
        if bias is not None:
            nn.init.constant_(self.layer.bias, bias)

    def forward(self, x, edge_index):
        return self.last(self.layer(0.01 * self.hidden(x).relu(), edge_index), x)


class Propagated(nn.Linear):
    def forward(self, x, edge_index):
        return APPNP(5, 0.1)(super().forward(x), edge_index)


class ReadsLabels(Ending):
    def forward(self, x, edge_index, y):
        return super().forward(x + y.nan_to_num(), edge_index)


def after_one_step(build, target, output=None):
    torch.manual_seed(0)
    train = Labelled(torch.arange(10), torch.from_numpy(target.made_up(10)))
    task = Task(PreparedGraph.of(small_graph(sparse=False)), train, target, {}, output=output)
    model = PlainModel(build(), task)
    model.supervised_loss = F.mse_loss
    model.loss(task.graph, *train)
    return model, task


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (Ending, True),
        (lambda: Ending(layer=GATConv), True),
        (lambda: Ending(layer=Propagated), True),
        (lambda: Ending(lambda h, x: h.squeeze(1)), True),
        (lambda: models.GIN(12, 8, 2, 1, jk="cat", norm="batch_norm"), True),
        (lambda: Ending(lambda h, x: F.softplus(h)), False),
        (lambda: Ending(lambda h, x: h.exp()), False),
        (lambda: Ending(lambda h, x: h.abs()), False),
        (lambda: Ending(lambda h, x: F.leaky_relu(h, 0.5)), False),
        (lambda: Ending(lambda h, x: h.clamp(-1e4, 1e4)), False),
        (lambda: Ending(lambda h, x: 100 * h), False),
        (lambda: Ending(lambda h, x: h + 50), False),
        (lambda: Ending(lambda h, x: h + x[:, :1]), False),
        (lambda: Ending(layer=GCNConv, bias=300), False),
        (lambda: Ending(layer=lambda *sizes: GCNConv(*sizes, bias=False)), False),
        (ReadsLabels, False),
    ],
)
def test_a_target_is_standardised_only_for_a_linear_ending(build, expected):
    assert takes_standardized(*after_one_step(build, Regression(("y",)))) == expected


@pytest.mark.parametrize("bias", [0.5, -2])
def test_untrained_logits_that_look_like_probabilities_pass(bias):
    model, task = after_one_step(lambda: Ending(layer=GCNConv, bias=bias), MultiLabel(("y",)))
    before = model.eval().prediction(task.graph)
    assert before.fits(["probabilities", "log_probabilities"])
    refuse_undeclared(model, task)
    assert model.eval().prediction(task.graph).values.equal(before.values)


@pytest.mark.parametrize(
    ("output", "message"), [(None, "add output: prob"), ("probabilities", "differs between")]
)
def test_a_sigmoid_in_evaluation_alone_must_be_named_in_each_call(output, message):
    class Switching(Ending):
        def forward(self, x, edge_index):
            h = super().forward(x, edge_index)
            return h if self.training else h.sigmoid()

    with pytest.raises(InputError, match=message):
        refuse_undeclared(
            *after_one_step(lambda: Switching(layer=GCNConv, bias=0.5), MultiLabel(("y",)), output)
        )


def test_an_entry_and_a_name_must_agree():
    model = net(forward=lambda self, x, edge_index: {"logits": self.conv(x, edge_index).softmax(1)})
    with pytest.raises(InputError, match="Keep one"):
        run_model({"model": model, "output": "probabilities"})


def test_standardize_overrules_and_a_method_gets_the_target_as_given():
    def method(data, evaluate):
        evaluate(data.y.nanmean().expand(len(data.x)))
        print(round(data.y.nanmean().item() / 1e6))

    class Positive(Net):
        def forward(self, x, edge_index):
            return F.softplus(self.conv(x, edge_index))

    models = [
        {"model": model, "label": f"{name} {given}"} | ({} if given is None else {"standardize": given})
        for name, model, other in [
            ("linear", net(), False),
            ("positive", Positive, True),
            ("method", method, True),
        ]
        for given in (None, other)
    ]
    keys = run_here(datasets=[entry("regression")], models=models, seeds=1, figures=[]).runs["key"]
    runs = [next(run for run in records("out") if run["key"] == key) for key in keys]
    assert [run["standardized"] for run in runs] == [True, False, False, True, False, True]
    assert [run["output"] for run in runs[4:]] == ["5\n", "0\n"]


@pytest.mark.parametrize(
    ("shape", "errors"),
    [
        ((-1,), lambda guess, truth: guess - truth),
        ((-1,), lambda guess, truth: guess - truth[:, 0]),
        ((-1,), lambda guess, truth: guess[:, None] - truth),
        ((-1, 1), lambda guess, truth: guess.squeeze() - truth),
    ],
)
def test_y_gets_the_shape_that_a_loss_needs(shape, errors):
    def loss(self, output, y, train_mask):
        differences = errors(output[train_mask], y[train_mask])
        assert differences.numel() == train_mask.sum()
        return differences.square().mean()

    model = net(forward=lambda self, x, edge_index: self.conv(x, edge_index).view(shape), loss=loss)
    assert run_here(datasets=[entry("regression")], models=[model], seeds=1, figures=[]).failed == 0


def test_a_broadcast_that_no_shape_mends_is_refused_also_in_a_method():
    def forward(self, x, edge_index, y, train_mask):
        out = self.conv(x, edge_index).flatten()
        return {"logits": out, "auxiliary_loss": (out - y)[train_mask].abs().nanmean()}

    def method(data, evaluate):
        out = nn.Linear(6, 1)(data.x).flatten()
        F.mse_loss(out[data.train_mask], data.y[data.train_mask]).backward()
        evaluate(out)

    keys = {"datasets": [entry("regression", data_of("regression"))], "seeds": 1, "figures": []}
    with pytest.raises(InputError, match="each prediction meets every label"):
        run_here(models=[net(forward=forward)], **keys)
    assert "each prediction meets every label" in run_here(models=[method], **keys).runs["reason"][0]


@pytest.mark.parametrize("kind", ["probabilities", "log_probabilities"])
def test_certain_answers_have_finite_logits(kind):
    certain = torch.tensor([[0.0, 1.0]])
    logits = MultiLabel(("a", "b")).logits(certain if kind == "probabilities" else certain.log(), kind)
    np.testing.assert_allclose(logits, [[-27.63, 27.63]], atol=0.01)


def test_probabilities_that_were_propagated_past_one_must_be_declared():
    model = net(
        forward=lambda self, x, edge_index: APPNP(5, 0.1)(self.conv(x, edge_index).softmax(1), edge_index)
    )
    with pytest.raises(InputError, match="could be probabilities"):
        run_model(model)


def test_a_methods_best_evaluation_is_judged_as_well_as_its_last():
    def method(x, y, evaluate):
        evaluate(torch.full((len(x), 3), 0.5))
        evaluate(1e3 * torch.randn(len(x), 3))

    run_model(method)
    assert "could be probabilities" in records("out")[0]["reason"]
