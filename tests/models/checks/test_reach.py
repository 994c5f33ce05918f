from contextlib import nullcontext

import pytest
import torch
from batch_graphs import graph_of
from helpers import TINY, suite
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.utils import degree, to_undirected

from nodebench.errors import InputError
from nodebench.orchestrator import plan

AGAINST, FURTHER, ALL = "the edges that leave it", "beyond the hops", "not connected to"


def model(forward, layer=pyg.SAGEConv, **options):
    class Mine(nn.Module):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.linear = nn.Linear(in_channels, out_channels)
            self.conv = layer(out_channels, out_channels, **options)
            self.gate = nn.Parameter(torch.zeros(1))

        def forward(self, x, edge_index, epoch):
            self.epoch = epoch
            return forward(self, self.linear(x), edge_index)

    return Mine


def once(self, h, edges):
    return self.conv(h, edges)


def twice(self, h, edges):
    return self.conv(self.conv(h, edges).tanh(), edges)


def symmetrised(self, h, edges):
    return self.conv(h, to_undirected(edges))


def planned(entry, fanout, directed=False, **keys):
    dataset = {"name": "g", "data": graph_of("directed").to_pyg(), "directed": True} if directed else TINY
    sampling = (
        {"kind": "neighbor", "batch": 16, "fanout": fanout} if fanout else {"kind": "node", "batch": 16}
    )
    return plan(suite(datasets=[dataset], models=[entry], **{"sampling": sampling} | keys))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("entry", "fanout", "cause"),
    [
        (model(once, flow="target_to_source"), [-1], AGAINST),
        (model(lambda self, h, e: self.conv(h, e.flip(0))), [3, 3], AGAINST),
        (model(lambda self, h, e: self.conv(h, e) + self.conv(h, e.flip(0))), [3], AGAINST),
        (model(lambda self, h, e: self.conv(h, e) / (1 + degree(e[0], len(h)))[:, None]), [3], AGAINST),
        (model(once, pyg.ChebConv, K=2), [3], AGAINST),
        (model(twice), [3], FURTHER),
        (model(once), [], FURTHER),
        (model(lambda self, h, e: self.conv(h, e) + self.gate * twice(self, h, e)), [3], FURTHER),
        (model(lambda self, h, e: (once if self.epoch < 3 else twice)(self, h, e)), [3], FURTHER),
        (model(lambda self, h, e: pyg.APPNP(10, 0.1)(h, e)), [3] * 6, FURTHER),
        (model(lambda self, h, e: pyg.PairNorm()(self.conv(h, e))), [3], ALL),
        (model(lambda self, h, e: (h @ h.T).softmax(1) @ h), [3], ALL),
    ],
)
def test_a_model_that_reads_what_no_batch_holds_is_refused_with_the_cause(entry, fanout, cause, directed):
    with pytest.raises(InputError, match=f"{cause}.*partition"):
        planned(entry, fanout, directed)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("entry", "fanout"),
    [
        *(
            (model(twice, layer), [3, 3])
            for layer in (pyg.SAGEConv, pyg.GCNConv, pyg.GATv2Conv, pyg.GraphConv)
        ),
        (model(once, aggr="max"), [3, 3]),
        (model(lambda self, h, e: h), []),
        (model(lambda self, h, e: self.conv(h + torch.randn_like(h), e)), [3]),
        ({"name": "torch_geometric.nn.models.GIN", "norm": "batch_norm", "jk": "cat"}, [3, 3]),
    ],
)
def test_an_ordinary_model_is_not(entry, fanout, directed):
    assert planned(entry, fanout, directed).missing


def test_a_model_that_symmetrises_its_edges_needs_an_undirected_graph():
    assert planned(model(symmetrised), [3]).missing
    with pytest.raises(InputError, match=AGAINST):
        planned(model(symmetrised), [3], directed=True)


def test_a_transforms_adj_t_is_followed_too():
    class Sparse(model(twice)):
        def forward(self, x, adj_t):
            return super().forward(x, adj_t, 1)

    entry = {"model": Sparse, "transform": "ToSparseTensor"}
    assert planned(entry, [3, 3]).missing
    with pytest.raises(InputError, match=FURTHER):
        planned(entry, [3])


def test_the_way_out_is_open():
    assert planned(
        model(twice, flow="target_to_source"), [3], sampling={"kind": "partition", "parts": 2}
    ).missing


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_a_method_with_a_loader_is_refused_for_reversed_messages_only(flow):
    def method(loader, evaluate, in_channels, out_channels):
        layer = pyg.SAGEConv(in_channels, out_channels, flow=flow)
        evaluate(lambda data: pyg.APPNP(3, 0.1)(layer(data.x, data.edge_index), data.edge_index))

    with pytest.raises(InputError, match=AGAINST) if flow == "target_to_source" else nullcontext():
        planned(method, [3])
