name: large
description: Three OGB graphs, at the settings of their leaderboards' entries. It has never been run on the real data.
# It downloads the graphs, and wants a GPU. The full-batch rows of ogbn-products need tens of GB.
# Two things are not the entries': every epoch is evaluated, and SIGN's weights start as torch's do, not as Glorot's.
datasets:
  - {name: ogbn-arxiv, models: [gcn-bn, sage-bn, gcn-tuned, sage-tuned, sign]}
  - {name: ogbn-products, models: [gcn, sage, sage-neighbor, sign, label-propagation]}
  - {name: ogbn-proteins, models: [gcn, sage]}
seeds: 10
train: {lr: 0.01, weight_decay: 0, epochs: 500, stop: never, select: score}
models:
  - {name: gcn, layers: 3, hidden: 256, train: {epochs: 300}}
  - {name: sage, layers: 3, hidden: 256, train: {epochs: 300}}
  - {name: gcn, label: gcn-bn, layers: 3, hidden: 256, norm: batch}
  - {name: sage, label: sage-bn, layers: 3, hidden: 256, norm: batch}
  - {name: gcn-tuned, layers: 5, hidden: 512, input_dropout: 0.15, train: &tuned {lr: 0.0005, weight_decay: 5e-4, epochs: 2000}}
  - {name: sage-tuned, layers: 4, hidden: 256, input_dropout: 0.15, train: *tuned}
  - name: sage
    label: sage-neighbor
    layers: 3
    hidden: 256
    sampling: {kind: neighbor, batch: 1024, fanout: [15, 10, 5]}
    train: {lr: 0.003, epochs: 20}
  - name: sign
    operator: mean
    hops: 5
    hidden: 512
    hop_layers: 2
    layers: 2
    activation: prelu
    input_dropout: 0.1
    sampling: {kind: node, batch: 50000}
    train: {lr: 0.001, epochs: 1000}
  - {name: label-propagation, alpha: 0.5, train: {epochs: 1}}
overrides:
  - {dataset: ogbn-products, model: sign, settings: {dropout: 0.4, input_dropout: 0.3}}
  - {dataset: ogbn-proteins, settings: {dropout: 0}, train: {epochs: 1000}}
figures: []
