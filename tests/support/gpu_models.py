"""A plugin with a model for each way of being handed the graph, and a method for each way of answering."""

import torch
from torch_geometric.nn import GATConv, GCNConv

from nodebench.models import register, register_method


@register("with-pyg")
class WithPyG(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first = GCNConv(in_channels, 8)
        self.norm = torch.nn.BatchNorm1d(8)
        self.second = GATConv(8, out_channels)

    def forward(self, x, edge_index, edge_weight):
        h = self.norm(self.first(x, edge_index, edge_weight)).relu()
        return self.second(torch.nn.functional.dropout(h, 0.5, self.training), edge_index)


@register("with-matrix", inputs={"adj": "gcn"})
class WithMatrix(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, adj):
        return torch.sparse.mm(adj, self.linear(x))


@register("with-data")
class WithData(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels)

    def forward(self, data):
        return self.conv(data.x, data.edge_index) + (data.train_mask & (data.y == 0))[:, None]


@register_method("own-loop")
def own_loop(data, evaluate, in_channels, out_channels, device):
    conv = GCNConv(in_channels, out_channels).to(device)
    optimizer = torch.optim.Adam(conv.parameters())
    while not evaluate(lambda data: conv(data.x, data.edge_index)).stop:
        optimizer.zero_grad()
        logits = conv(data.x, data.edge_index)
        torch.nn.functional.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()


@register_method("with-numpy")
def with_numpy(data, out_channels):
    return data.x.cpu().numpy()[:, :out_channels]


@register_method("with-loader")
def with_loader(loader, evaluate, in_channels, out_channels, device):
    conv = GCNConv(in_channels, out_channels).to(device)
    optimizer = torch.optim.Adam(conv.parameters())
    while not evaluate(lambda data: conv(data.x, data.edge_index)).stop:
        for batch in loader:
            optimizer.zero_grad()
            logits = conv(batch.x, batch.edge_index)[: batch.batch_size]
            torch.nn.functional.cross_entropy(logits, batch.y[: batch.batch_size]).backward()
            optimizer.step()


def pretrain(data, device):
    """A transform whose features show where they were made: a GPU's have a column more."""
    conv = GCNConv(data.num_features, 4 + (device.type != "cpu")).to(device)
    data.x = torch.nn.functional.dropout(conv(data.x.to(device), data.edge_index.to(device)))
    return data
