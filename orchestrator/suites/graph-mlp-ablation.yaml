name: graph-mlp-ablation
description: Graph-MLP's accuracy against τ, r, B, α, learning rate and weight decay, one at a time.
datasets: [cora, citeseer, pubmed]
models:
  - {name: graph-mlp, tau: [0.5, 1, 2]}
  - {name: graph-mlp, order: [2, 3, 4]}
  - {name: graph-mlp, batch_size: [2000, 3000]}
  - {name: graph-mlp, alpha: [0, 1, 10, 100]}
  - {name: graph-mlp, train: {lr: [0.001, 0.01, 0.05, 0.1]}}
  - {name: graph-mlp, train: {weight_decay: [5e-4, 5e-3]}}
splits: [public]
seeds: 10
preset: graph-mlp-paper
figures:
  - {kind: axis, x: tau}
  - {kind: axis, x: order}
  - {kind: axis, x: batch_size}
  - {kind: axis, x: alpha}
  - {kind: axis, x: lr}
  - {kind: axis, x: weight_decay}
