description: GraphSAGE on sampled neighbours, beside the same model on the whole graph.
datasets: [pubmed]
splits: [{train: 0.6, val: 0.2}]
seeds: 3
models:
  - {name: sage, label: full-batch, train: {epochs: 300, stop: patience, window: 50}}
  - name: sage
    label: sampled
    sampling: {kind: neighbor, batch: 1024, fanout: [15, 10]}
    train: {epochs: 30, stop: patience, window: 10}
figures: []
