name: modern
description: The later baselines at their authors' settings and on their splits, beside their published scores.
# The cheapest published cells of each model whose split we have. A raw graph's features are not normalised.
datasets:
  - {name: texas, models: &small [acm-gcn, h2gcn, linkx, geom-gcn], search: &grid {budget: 16, seeds: 2, within_split: false}}
  - {name: cornell-2021-fixed, models: *small, search: *grid}
  - {name: texas, label: texas dense, splits: dense, models: &spectral [chebnetii, jacobiconv]}
  - {name: cornell-2021, splits: dense, models: *spectral}
  - {name: cora, splits: public, seeds: 3, models: gcnii}
  - {name: chameleon, models: geom-gcn}
  - {name: squirrel, models: geom-gcn}
  - {name: actor, models: geom-gcn}
  - {name: chameleon-directed, models: [gcnii, fsgnn]}
  - {name: squirrel-directed, models: fsgnn}
  - {name: chameleon-directed, label: chameleon-directed raw, normalize: none, models: dir-gnn}
  - {name: squirrel-directed, label: squirrel-directed raw, normalize: none, models: dir-gnn}
  - {name: chameleon-filtered, models: sgformer}
  - {name: chameleon-filtered, label: chameleon-filtered raw, normalize: none, models: [gcn-tuned, sage-tuned, gat-tuned]}
  - {name: squirrel-filtered, label: squirrel-filtered raw, normalize: none, models: [gcn-tuned, sage-tuned]}
# The authors of LINKX and H2GCN give a grid and no winners, so those two are tuned, with one winner for all splits.
# LINKX's files have a loop on every node. We search 16 cheap points of its grid of 384.
# Geom-GCN's authors ship their latent neighbours as files. Ours are computed, and their number is tuned.
models:
  - gcn-tuned
  - sage-tuned
  - gat-tuned
  - gcnii
  - h2gcn
  - {name: acm-gcn, search: false}
  - name: linkx
    transform: [AddSelfLoops]
    search:
      space: {edge_layers: [1, 2], feature_layers: [1, 2], layers: [1, 2], lr: [0.01, 0.05]}
      seeds: 2
      within_split: false
  - fsgnn
  - chebnetii
  - jacobiconv
  - dir-gnn
  - sgformer
  - {name: geom-gcn, search: {space: {latent: [0, 0.1, 1], select: [loss, score]}, seeds: 2, within_split: false}}
splits: [fixed]
seeds: 10
preset: modern-papers
published: modern
figures: []
