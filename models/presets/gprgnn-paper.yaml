# Chien et al. 2021: the settings that the authors' scripts give GPR-GNN on each graph.
# The baselines' winning settings were not published, except GAT's on Squirrel.
- {model: gprgnn, dataset: [cora, citeseer], train: {lr: 0.01, weight_decay: 5e-4}, settings: {alpha: 0.1}}
- {model: gprgnn, dataset: pubmed, train: {lr: 0.05, weight_decay: 5e-4}, settings: {alpha: 0.2}}
- {model: gprgnn, dataset: computers, train: {lr: 0.05, weight_decay: 0}, settings: {alpha: 0.5}}
- {model: gprgnn, dataset: photo, train: {lr: 0.01, weight_decay: 0}, settings: {alpha: 0.5}}
- model: gprgnn
  dataset: chameleon
  train: {lr: 0.05, weight_decay: 0}
  settings: {alpha: 1, propagation_dropout: 0.7}
- {model: gprgnn, dataset: actor, train: {lr: 0.01, weight_decay: 0}, settings: {alpha: 0.9}}
- model: gprgnn
  dataset: squirrel
  train: {lr: 0.05, weight_decay: 0}
  settings: {alpha: 0, propagation_dropout: 0.7}
- {model: gprgnn, dataset: texas, train: {lr: 0.05, weight_decay: 5e-4}, settings: {alpha: 1}}
- {model: gprgnn, dataset: [cornell, cornell-2021], train: {lr: 0.05, weight_decay: 5e-4}, settings: {alpha: 0.9}}
- {model: gat, dataset: squirrel, train: {lr: 0.05, weight_decay: 0}}

# On cSBM the sign of the filter is unknown, so γ starts at random.
- {model: gprgnn, dataset: csbm, train: {lr: 0.05}, settings: {init: random}}
