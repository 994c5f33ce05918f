"""A graph, a split, a perturbation and a metric of the user's. The first two read files."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from nodebench.datasets import register_metric, register_perturbation, register_split


def load(file):
    table = pd.read_csv(file)
    nodes = torch.arange(len(table))
    x = torch.tensor(table["title"].str.get_dummies(" ").to_numpy(), dtype=torch.float)
    y, region = torch.tensor(table["label"]), torch.tensor(table["region"] == "north").long()
    return Data(x=x, y=y, edge_index=torch.stack([nodes, nodes.roll(2)]), region=region)


@register_split("sized")
def sized(y):
    return np.split(np.random.permutation(len(y)), np.loadtxt("sizes.txt", int).cumsum())


@register_metric("gap")
def gap(labels, predictions, nodes, region):
    """Between the accuracies in the region of the lowest node and elsewhere."""
    right, there = labels == predictions, region == region[nodes.argmin()]
    return right[there].mean() - right[~there].mean()


@register_perturbation("jitter")
def jitter(data, rate):
    data.x = data.x + rate * torch.randn_like(data.x)
    return data
