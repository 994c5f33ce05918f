plugins: [own.py]
datasets:
  - {name: papers, function: own.load, arguments: {file: papers.txt}, directed: false}
models: [gcn, mlp]
splits: [sized]
seeds: 6
train: {epochs: 5}
perturb:
  - {kind: jitter, rates: [0.5]}
  - {kind: jitter, rates: [0.5], when: train}
figures: []
