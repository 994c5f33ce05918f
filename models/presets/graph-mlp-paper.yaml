# Hu et al. 2021. The authors' script multiplies by τ where the paper divides, so its values are the
# inverses of these. The other rows of that table follow their own papers' recipes.
- {model: graph-mlp, dataset: cora, train: {lr: 0.001}, settings: {alpha: 10, tau: 0.5}}
- {model: graph-mlp, dataset: citeseer, train: {lr: 0.001}, settings: {alpha: 1, tau: 2}}
- {model: graph-mlp, dataset: pubmed, train: {lr: 0.1}, settings: {alpha: 100, tau: 1}}

- model: [gcn, mlp]
  dataset: &citation [cora, citeseer, pubmed]
  train: {epochs: 200, lr: 0.01, weight_decay: 5e-4, stop: never, select: score}

- model: gat
  dataset: *citation
  train: {epochs: 1000, lr: 0.005, weight_decay: 5e-4, stop: patience, window: 100, select: loss}
  settings: {dropout: 0.6}
- {model: gat, dataset: pubmed, train: {lr: 0.01, weight_decay: 1e-3}, settings: {output_heads: 8}}

- {model: sgc, dataset: *citation, train: {epochs: 100, lr: 0.2, weight_decay: 1.3e-5, stop: never, select: score}}

- {model: dgi, dataset: pubmed, settings: {hidden: 256}}

# Ours, chosen on validation: at their default sizes, these two overfit PubMed's 60 labels.
- {model: deepwalk, dataset: pubmed, settings: {hidden: 16}}
- {model: adalanczosnet, dataset: pubmed, settings: {steps: 5}}
