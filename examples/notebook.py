"""nodebench from Python, as in a notebook: a PyG `Data` and a model class in, DataFrames and figures out."""

import torch
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import SAGEConv

from nodebench.orchestrator import Suite, run


class TwoSage(torch.nn.Module):
    def __init__(self, in_channels: int, out_channels: int, hidden: int = 16) -> None:
        super().__init__()
        self.first, self.second = SAGEConv(in_channels, hidden), SAGEConv(hidden, out_channels)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return self.second(self.first(x, edge_index).relu(), edge_index)


karate = KarateClub()[0]
del karate.train_mask  # it has no validation or test mask to go with it

suite = Suite(
    name="karate",
    datasets=[{"name": "karate", "data": karate}],
    models=["gcn", {"model": TwoSage, "hidden": [4, 16]}],
    splits=[{"train": 0.4, "val": 0.2}],
    seeds=3,
    train={"epochs": 50},
)
report = run(suite)

print(report.runs[["label", "hidden", "seed", "test_score"]])
print(report.tables["comparison"][["label", "hidden", "mean", "ci95"]])
report.figures["by-hidden"].savefig("by-hidden.svg")
