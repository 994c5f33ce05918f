name: gpr-weights
description: GPR-GNN's learnt weights and their frequency response, on real graphs and across cSBM's φ.
datasets:
  - cora
  - pubmed
  - chameleon
  - actor
  - squirrel
  - texas
  - {name: csbm, phi: [-0.75, -0.5, -0.25, 0.25, 0.5, 0.75]}
models:
  - {name: gprgnn, init: random}
splits: [dense]
seeds: 100
preset: gprgnn-paper
figures:
  - {kind: gpr-weights, datasets: &real [cora, pubmed, chameleon, actor, squirrel, texas]}
  - {kind: frequency-response, datasets: *real}
  - {kind: gpr-weights, name: gpr-weights-csbm, datasets: csbm}
  - {kind: frequency-response, name: frequency-response-csbm, datasets: csbm}
