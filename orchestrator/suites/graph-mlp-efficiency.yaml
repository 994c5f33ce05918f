name: graph-mlp-efficiency
description: Graph-MLP beside the same network with propagation, by epoch and by second, and their inference times.
datasets: [cora, citeseer, pubmed]
models:
  - graph-mlp
  - {name: graph-mlp, label: matching GCN, alpha: 0, propagate: true}
splits: [public]
seeds: 10
preset: graph-mlp-paper
save: [curves, timing]
figures: [curves]
