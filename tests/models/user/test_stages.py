"""What a module can ask for and return beyond its logits: the epoch, an embedding, one logit, a rewind."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, dense_adjacency, records, run_here
from torch import nn
from user_models import EPOCHS, Net, graph_with_pe, net, run_model, saved

from nodebench.datasets import load as load_graph
from nodebench.datasets.sampling import seed_for
from nodebench.errors import InputError


def test_forward_and_loss_are_told_the_epoch():
    def forward(self, x, edge_index, epoch):
        print(f"{'t' if self.training else 'e'}{epoch}", end=" ")
        return self.conv(x, edge_index)

    def loss(self, output, y, train_mask, epoch=0):
        print(f"l{epoch}", end=" ")
        return F.cross_entropy(output[train_mask], y[train_mask])

    run_model({"model": net(forward=forward, loss=loss), "accelerate": False}, train={"epochs": 2})
    assert records("out")[0]["output"].startswith("t1 l1 e1 t2 l2 e2 ")


def test_a_returned_embedding_is_what_is_saved():
    named = net(
        forward=lambda self, x, edge_index: {"logits": self.conv(x, edge_index), "embedding": x[:, :5] + 1}
    )
    assert run_model(named, save=["embeddings"]).notes == []
    np.testing.assert_allclose(saved("embeddings")[0]["embeddings"], graph_with_pe().x[:, :5] + 1, atol=0.01)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_one_logit_for_two_classes_trains_on_binary_cross_entropy(shape):
    model = net(forward=lambda self, x, edge_index: self.conv(x, edge_index)[:, 0].reshape(shape))
    report = run_here(datasets=[TINY], models=[model], seeds=1, save=["predictions"], figures=[])
    (nodes,) = saved("predictions")
    logit, labels = (
        torch.tensor(values[nodes["val"]]) for values in (nodes["logits"][:, 1], nodes["labels"])
    )
    assert report.notes == [] and not nodes["logits"][:, 0].any()
    assert records("out")[0]["val_loss"] == pytest.approx(
        F.binary_cross_entropy_with_logits(logit, labels.float())
    )


def test_with_a_loss_of_its_own_it_may_return_anything_in_training():
    def forward(self, x, edge_index):
        logits = self.conv(x, edge_index)
        return {"parts": logits.split(1, dim=1), "note": "any"} if self.training else logits

    def loss(self, output, y, train_mask):
        return F.cross_entropy(torch.cat(output["parts"], 1)[train_mask], y[train_mask])

    assert run_model(net(forward=forward, loss=loss)).notes == run_model(net()).notes == []
    first, second = (record["val_loss"] for record in records("out"))
    assert first == pytest.approx(second)


@pytest.mark.parametrize("kind", ["mean-loops", "dense-mean-loops", "dense-gcn"])
def test_inputs_offers_the_mean_with_loops_and_dense_forms(kind):
    graph = load_graph(graph_with_pe())
    expected = (
        dense_adjacency(graph) if "gcn" in kind else F.normalize(dense_adjacency(graph, normalize=False), p=1)
    )

    def forward(self, x, m):
        assert m.is_sparse != kind.startswith("dense")
        torch.testing.assert_close(m.to_dense(), expected)
        return m @ self.conv.lin(x) + self.conv.bias

    report = run_model({"model": net(forward=forward), "inputs": {"m": kind}})
    assert (report.failed, report.notes) == (0, [])


class Staged(Net):
    def __init__(self, in_channels, out_channels, first: int = 8):
        super().__init__(in_channels, out_channels)
        self.norm, self.first, self.conv.bias = nn.BatchNorm1d(out_channels), first, None

    def forward(self, x, edge_index):
        return self.norm(self.conv(x, edge_index))


@pytest.mark.parametrize("rewind", [8, "first"])
def test_rewind_goes_back_to_the_best_weights_and_optimiser_state(rewind):
    run_model(Staged, train={"epochs": EPOCHS, "rewind": rewind, "lr": 0.3}, save=["curves"])
    data = load_graph(graph_with_pe()).to_pyg()
    torch.manual_seed(seed_for("init", 0, 0))
    model, losses, states = Staged(12, 3), [], []
    optimizer = torch.optim.Adam(model.parameters(), 0.3, weight_decay=5e-4)
    for epoch in range(1, EPOCHS + 1):
        optimizer.zero_grad()
        F.cross_entropy(
            model.train()(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]
        ).backward()
        optimizer.step()
        losses.append(
            F.cross_entropy(
                model.eval()(data.x, data.edge_index)[data.val_mask], data.y[data.val_mask]
            ).item()
        )
        states.append(copy.deepcopy((model.state_dict(), optimizer.state_dict())))
        if epoch == 8:
            assert (best := np.argmin(losses)) < 7
            model.load_state_dict(states[best][0])
            optimizer.load_state_dict(states[best][1])
    np.testing.assert_allclose(saved("curves")[0]["val_loss"], losses, rtol=1e-3)


def test_rewind_must_name_a_setting_that_holds_an_epoch():
    with pytest.raises(InputError, match='rewind is an epoch, or a setting that holds one, and not "frist"'):
        run_model(Staged, train={"rewind": "frist"})
