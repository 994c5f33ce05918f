name: quickstart
description: Five models on small generated graphs, from heterophilic to homophilic. No download.
datasets:
  - {name: csbm, phi: [-1, -0.5, 0, 0.5, 1], nodes: 600, features: 240}
models:
  - mlp
  - gcn
  - appnp
  - {name: gprgnn, init: random}
  - {name: graph-mlp, hidden: 64, train: {lr: 0.01, epochs: 100}}
splits: [dense]
seeds: 5
train: {epochs: 300, lr: 0.05, stop: patience, window: 100}
perturb:
  - {kind: drop, rates: [0, 0.25, 0.5, 0.75, 1], when: test}
