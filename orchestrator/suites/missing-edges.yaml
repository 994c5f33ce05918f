name: missing-edges
description: Accuracy as edges are corrupted (Hu et al. 2021) or removed, at test time or before training.
datasets: [cora, citeseer, pubmed]
models: [graph-mlp, gcn, gprgnn, mlp]
splits: [public]
seeds: 10
preset: graph-mlp-paper
overrides:
  - {model: gprgnn, dataset: pubmed, train: {lr: 0.05}, settings: {alpha: 0.2}}
perturb:
  - {kind: corrupt, rates: [0, 0.001, 0.01, 0.1], when: test}
  - {kind: drop, rates: [0, 0.25, 0.5, 0.75, 1], when: test}
  - {kind: drop, rates: [0, 0.25, 0.5, 0.75, 1], when: train}
figures: [missing-edges]
