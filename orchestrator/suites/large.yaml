name: large
description: Three OGB graphs. Its SIGN is far smaller than the leaderboards', and the suite has never been run on the real data.
# It downloads the graphs, and wants a GPU. The full-batch rows of ogbn-products need tens of GB.
# What an entry's published settings leave open is our choice, such as no weight decay and SIGN's epochs.
datasets:
  - {name: ogbn-arxiv, models: [gcn-bn, sage-bn, gcn-tuned, sage-tuned, sign]}
  - {name: ogbn-products, models: [gcn, sage, sage-neighbor, sign-node, label-propagation]}
  - {name: ogbn-proteins, models: [gcn, sage]}
seeds: 10
train: {lr: 0.01, weight_decay: 0, epochs: 500, stop: never, select: score}
models:
  - {name: gcn, layers: 3, hidden: 256, train: {epochs: 300}}
  - {name: sage, layers: 3, hidden: 256, train: {epochs: 300}}
  # OGB's baselines on ogbn-arxiv have batch norms. These two also end in a linear layer, which those lack.
  - {name: gcn-tuned, label: gcn-bn, layers: 3, hidden: 256, residual: false}
  - {name: sage-tuned, label: sage-bn, layers: 3, hidden: 256, residual: false}
  - {name: gcn-tuned, layers: 5, hidden: 512, train: {lr: 0.0005, epochs: 2000}}
  - {name: sage-tuned, layers: 4, hidden: 256, train: {lr: 0.0005, epochs: 2000}}
  - name: sage
    label: sage-neighbor
    layers: 3
    hidden: 256
    sampling: {kind: neighbor, batch: 1024, fanout: [15, 10, 5]}
    train: {lr: 0.003, epochs: 20}
  - {name: sign, hops: 5, hidden: 512, input_dropout: 0.1, train: {lr: 0.001}}
  - name: sign
    label: sign-node
    hops: 5
    hidden: 512
    dropout: 0.4
    input_dropout: 0.3
    sampling: {kind: node, batch: 50000}
    train: {lr: 0.001}
  - {name: label-propagation, alpha: 0.5, train: {epochs: 1}}
overrides:
  - {dataset: ogbn-proteins, settings: {dropout: 0}, train: {epochs: 1000}}
figures: []
