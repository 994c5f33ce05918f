name: paper
description: A gated propagation model, tuned, ablated and put under noise. All three graphs are synthetic.
plugins: [gated.py, protocol.py]
datasets:
  - {name: csbm, label: homophilic, phi: 0.5, nodes: 800, features: 100, epsilon: 1,
     splits: [{name: long-tail, ratio: 3}]}
  - {name: csbm, label: heterophilic, phi: -0.5, nodes: 800, features: 100, epsilon: 1}
  - {name: forum, path: forum, directed: false}   # a third of its nodes have no label
splits: [{train: 0.4, val: 0.3}]
seeds: 10
train: {epochs: 100, stop: patience, window: 30}
search:   # in each split, each model gets the same budget, over the keys that it has
  method: tpe
  budget: 12
  space:
    lr: {low: 0.003, high: 0.1, log: true}
    weight_decay: {low: 1e-5, high: 1e-2, log: true}
    dropout: [0, 0.3, 0.6]
    alpha: {low: 0.1, high: 0.9}
    radius: [1, 2, 4]
models:
  - mlp
  - gcn
  - gprgnn
  - {name: gated, transform: {name: gated.with_context, radius: $radius}}
  - {like: gated, label: no gate, gate: false}
  - {like: gated, label: no context, transform: []}
  - {like: gated, label: one hop, hops: 1}
  - {like: gated, label: sensitivity, hops: [1, 2, 4], alpha: [0.1, 0.4, 0.7]}
perturb:
  - {kind: flip-labels, rates: [0.15, 0.3], models: [gcn, gated]}
  - {kind: mask-features, rates: [0.25, 0.5, 0.75], when: test, models: [gcn, gated]}
  - {kind: cut-hubs, rates: [0.1, 0.3], when: test, models: [gcn, gated]}
save: [weights]
table: {spread: std, decimals: 1, models: [mlp, gcn, gprgnn, gated]}
figures:
  - {kind: heatmap, x: hops, y: alpha}
  - {kind: heatmap, name: gate, x: hops, y: alpha, metric: mean_gate}
  - noise
  - {kind: slices, by: local-homophily, models: [mlp, gcn, gprgnn, gated]}
  - {kind: cost, datasets: forum, models: [mlp, gcn, gprgnn, gated]}
