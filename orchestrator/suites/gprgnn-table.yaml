name: gprgnn-table
description: GPR-GNN's table of ten graphs (Chien et al. 2021, Table 2).
datasets:
  - {name: cora, splits: [sparse]}
  - {name: citeseer, splits: [sparse]}
  - {name: pubmed, splits: [sparse], search: {seeds: 1}}
  - {name: computers, splits: [sparse], search: {seeds: 1}}
  - {name: photo, splits: [sparse], search: {seeds: 1}}
  - chameleon
  - actor
  - {name: squirrel, search: {seeds: 1}}
  # A split of these two has 37 validation nodes, so a few seeds cannot rank the candidates.
  - {name: texas, search: {seeds: 10, halving: false}}
  - {name: cornell-2021, search: {seeds: 10, halving: false}}
# GPR-GNN takes its authors' settings. The baselines' were not published, so they are tuned on the paper's grid.
models:
  - {name: gprgnn, search: false}
  - appnp
  - mlp
  - sgc
  - gcn
  - gat
  - sage
  - jknet
  - chebnet
  - geom-gcn
splits: [dense]
seeds: 100
preset: gprgnn-paper
# As in the paper, one winner serves all splits, though it is chosen on nodes that are test nodes in some.
search: {seeds: 3, within_split: false}
published: gprgnn-paper
