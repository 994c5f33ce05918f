"""Models in the styles of papers' code. None knows of nodebench, and none has dropout."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import APPNP, GCNConv, SAGEConv


class MatrixGCN(nn.Module):
    """A sparse `adj` and `torch.spmm`, with weight decay on the first layer alone."""

    def __init__(self, nfeat, nhid, nclass):
        super().__init__()
        self.inner, self.outer = nn.Linear(nfeat, nhid), nn.Linear(nhid, nclass)

    def forward(self, x, adj):
        x = F.relu(torch.spmm(adj, self.inner(x)))
        return F.log_softmax(torch.spmm(adj, self.outer(x)), dim=1)

    def parameter_groups(self):
        return [{"params": self.inner.parameters()}, {"params": self.outer.parameters(), "weight_decay": 0}]


class FromArgs(nn.Module):
    def __init__(self, dataset, args):
        super().__init__()
        self.args = args
        self.encode = nn.Linear(dataset.num_features, args.width)
        self.decode = nn.Linear(args.width, dataset.num_classes)
        self.spread = APPNP(args.K, args.teleport)

    def forward(self, data):
        return self.spread(self.decode(self.encode(data.x).relu()), data.edge_index) / self.args.temperature


class Contrastive(nn.Module):
    def __init__(self, in_dim, out_dim, lam=1.0):
        super().__init__()
        self.conv, self.head, self.lam = GCNConv(in_dim, 8), nn.Linear(8, out_dim), lam

    def forward(self, x, edge_index):
        z = self.conv(x, edge_index)
        similarity = (F.normalize(z) @ F.normalize(z).T).log_softmax(dim=1)
        agreement = similarity[edge_index[0], edge_index[1]].mean()
        return self.head(z.relu()), {"auxiliary_loss": -self.lam * agreement}


class LabelReuse(nn.Module):
    """In training, even nodes show their labels and odd ones are predicted."""

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.embedding, self.conv = (
            nn.Embedding(num_classes, num_features),
            SAGEConv(num_features, num_classes),
        )

    def forward(self, x, edge_index, y, train_mask):
        shown = train_mask & (torch.arange(len(x)) % 2 == 0) if self.training else train_mask
        x = x.clone()
        x[shown] += self.embedding(y[shown])
        return self.conv(x, edge_index), train_mask & ~shown

    def loss(self, output, y, train_mask):
        logits, hidden = output
        return F.cross_entropy(logits[hidden], y[hidden])


class Transformer(nn.Module):
    train_defaults = {"lr": 0.003}

    def __init__(self, in_channels, out_channels, num_nodes):
        super().__init__()
        self.input, self.position = nn.Linear(in_channels + 4, 8), nn.Parameter(torch.randn(num_nodes, 8))
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, dropout=0)
        self.local, self.norm = GCNConv(8, out_channels), nn.BatchNorm1d(8)

    def forward(self, x, pe, edge_index):
        h = self.attention(self.input(torch.cat([x, pe], dim=1)) + self.position)
        return self.local(self.norm(h), edge_index)
