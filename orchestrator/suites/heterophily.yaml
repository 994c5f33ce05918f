name: heterophily
description: Platonov et al. 2023's graphs and residual baselines beside GPR-GNN, all tuned with one budget.
datasets:
  - {name: chameleon-filtered, normalize: none}
  - {name: squirrel-filtered, normalize: none}
  - roman-empire
  - amazon-ratings
  - minesweeper
  - tolokers
  - questions
models:
  - resnet
  - gcn-res
  - sage-res
  - gat-res
  - gt-res
  - gprgnn
  - bernnet
  - gcn-tuned
  - sage-tuned
  - label-propagation
  - {name: boosted-trees, train: {window: 3}}  # its epoch is 20 rounds
splits: [fixed]
seeds: 10
train: {stop: patience, window: 100, select: score}
# As in the paper, one winner serves all splits, though it is chosen on nodes that are test nodes in some.
search: {budget: 12, seeds: 2, within_split: false}
published: heterophily-paper
