name: graph-mlp-embeddings
description: t-SNE of Graph-MLP's Z, as the contrastive loss gains weight.
datasets: [cora]
models:
  - {name: graph-mlp, alpha: [0, 1, 10, 100]}
splits: [public]
seeds: 1
preset: graph-mlp-paper
save: [embeddings]
figures: [embeddings]
