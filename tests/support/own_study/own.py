"""A graph, a split and a perturbation of the user's. The first two read files."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from nodebench.datasets import register_perturbation, register_split


def load(file):
    table = pd.read_csv(file, sep="|", names=["label", "region", "title"])
    nodes = torch.arange(len(table))
    x = torch.tensor(table["title"].str.get_dummies(" ").to_numpy(), dtype=torch.float)
    return Data(x=x, y=torch.tensor(table["label"]), edge_index=torch.stack([nodes, nodes.roll(2)]))


@register_split("sized")
def sized(y):
    return np.split(np.random.permutation(len(y)), np.loadtxt("sizes.txt", int).cumsum())


@register_perturbation("jitter")
def jitter(data, rate):
    data.x = data.x + rate * torch.randn_like(data.x)
    return data
