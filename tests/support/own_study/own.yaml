plugins: [own.py]
datasets:
  - {name: ring, function: own.load, arguments: {file: papers/nodes.csv}, directed: false}
  - {name: papers, path: papers, columns: {text: [title], attributes: [region]}, directed: false}
models: [gcn, mlp]
splits: [sized]
seeds: 2
train: {epochs: 5}
perturb:
  - {kind: jitter, rates: [0.5]}
  - {kind: jitter, rates: [0.5], when: train}
table: {metrics: [accuracy, gap]}
figures: []
