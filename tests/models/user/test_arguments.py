import pytest
import torch.nn.functional as F
from helpers import records
from user_models import Net, graph_with_pe, net, run_model

from nodebench.errors import InputError
from nodebench.models import create, register


@pytest.mark.parametrize("name", ["LINKX", "SGFormer", "Polynormer"])
def test_pygs_later_models_run_by_import_path(name):
    report = run_model(f"torch_geometric.nn.models.{name}")
    assert report.runs["status"].tolist() == ["ok"], report.runs["reason"][0]


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, edge_index, x: self.conv(x, edge_index),
        lambda self, h, edges: self.conv(h, edges),
        lambda self, features, adj=None: self.conv(features, adj),
        lambda self, x, *, edge_index, edge_attr=None, return_embedding=False: self.conv(x, edge_index),
        lambda self, *inputs: self.conv(*inputs),
        lambda self, batch: self.conv(batch.x, batch.edge_index),
        lambda self, x, edge_index, batch: self.conv(x, edge_index) + batch[:, None],
        lambda self, x, edge_index: {"x": x[:, :3], "logits": self.conv(x, edge_index)},
        lambda self, x, edge_index: ((out := self.conv(x, edge_index)), out.sum().detach()),
    ],
)
def test_arguments_go_by_name(forward):
    for model in (net(), net(forward=forward)):
        assert run_model(model).notes == []
    assert len({record["val_loss"] for record in records("out")}) == 1 < len(records("out"))


def test_a_setting_wins_over_a_supplied_value_or_a_new_key():
    def build(self, in_channels, out_channels, num_nodes, inputs, momentum, dataset="cora"):
        Net.__init__(self, in_channels, out_channels)
        assert (num_nodes, inputs, momentum, dataset) == (7, 2, 0.5, "cora")

    register("mine")(net(__init__=build))
    settings = {"num_nodes": 7, "inputs": 2, "momentum": 0.5}
    assert run_model({"name": "mine", **settings}).failed == 0 and create("mine", 2, 2, **settings)


@pytest.mark.parametrize(
    ("forward", "advice"),
    [
        (lambda self, x, edge_index, adj_norm: x, "add inputs: {adj_norm: gcn}"),
        (lambda self, x, edge_index, temperature: x, "give it a default"),
        (lambda self, x, links: x, "Rename it"),
        (lambda self, tokens, edge_index: tokens, 'needs "tokens"'),
        (lambda self, x, adjs: x, "old NeighborSampler"),
        (lambda self, x, edge_index, val_mask: x, "No model is told the validation"),
    ],
)
def test_an_unknown_argument_gets_only_the_advice_that_fits_it(forward, advice):
    with pytest.raises(InputError) as error:
        run_model(net(forward=forward))
    assert advice in str(error.value) and ("inputs" in advice) == ("inputs" in str(error.value))


def test_the_first_argument_of_loss_is_the_output_under_a_name_that_forward_reads_as_features():
    def loss(self, input, target, train_mask):
        assert input.requires_grad
        return F.cross_entropy(input[train_mask], target[train_mask])

    assert run_model(net(loss=loss)).failed == 0


def leaky():
    data = graph_with_pe()
    data.hint = data.h = data.y.float()
    data.edge_weight = 1.0 + (data.y[data.edge_index[0]] == data.y[data.edge_index[1]])
    return data


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
@pytest.mark.parametrize(
    "model",
    [
        net(forward=lambda self, x, hint: x),
        net(forward=lambda self, h, edge_index: h),
        net(forward=lambda self, x, edge_index, hint=None: x),
        net(forward=lambda self, x, edge_index, edge_weight: x),
        net(loss=lambda self, output, hint: 0),
        {"name": "method", "model": lambda evaluate, hint: None},
    ],
)
def test_a_model_that_asks_for_what_is_withheld_is_told_so(model):
    with pytest.raises(InputError, match="gives away labels"):
        run_model(model, leaky())


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_one_that_can_do_without_it_runs():
    def forward(self, data, edge_weight=None):
        assert edge_weight is None and not hasattr(data, "hint")
        return self.conv(data.x, data.edge_index)

    assert run_model(net(forward=forward), leaky()).failed == 0


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
@pytest.mark.parametrize("read", [lambda data: data.hint, lambda data: data.get("hint")])
def test_one_that_fails_for_want_of_it_is_told_too(read):
    model = net(forward=lambda self, data: self.conv(data.x, data.edge_index) + read(data)[:, None])
    assert '"hint" gives away labels' in run_model(model, leaky()).runs["reason"].item()
