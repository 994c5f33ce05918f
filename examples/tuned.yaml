name: tuned
description: Three models tuned with one budget, and compared with paired tests.
datasets:
  - texas
  - chameleon
  - {name: cora, splits: [sparse]}
models: [gcn, appnp, gprgnn]
splits: [dense]
seeds: 10
search: {budget: 6}   # each of the ten splits chooses its own winner
