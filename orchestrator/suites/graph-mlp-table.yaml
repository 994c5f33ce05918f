name: graph-mlp-table
description: Graph-MLP's table of three citation graphs (Hu et al. 2021, Table 2).
datasets: [cora, citeseer, pubmed]
models:
  - deepwalk
  - adalanczosnet
  - lanczosnet
  - gcn
  - gat
  - dgi
  - {name: sgc, search: {space: {weight_decay: [1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4]}}}
  - {name: graph-mlp, label: graph-mlp (alpha=0), alpha: 0}
  - graph-mlp
splits: [public]
seeds: 10
preset: graph-mlp-paper
published: graph-mlp-paper
