name: over-smoothing
description: Accuracy against depth, and how GPR-GNN moves its weights when they all start on the last step.
datasets: [cora, texas]
models:
  - {name: gcn, layers: [1, 2, 4, 8, 16, 32]}
  - {name: gprgnn, hops: [1, 2, 4, 8, 16, 32]}
  - {name: gprgnn, label: gprgnn from step K, init: step}
splits: [dense]
seeds: 100
preset: gprgnn-paper
save: [curves]
figures:
  - {kind: axis, name: depth, x: [layers, hops], xlabel: Depth (propagation steps)}
  - {kind: weights-in-training, models: gprgnn from step K}
