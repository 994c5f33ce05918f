name: homophily-sweep
description: Accuracy on cSBM from heterophily (φ = −1) to homophily (φ = 1), at the size of Chien et al. 2021.
datasets:
  - {name: csbm, phi: [-1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1]}
models: [gprgnn, appnp, mlp, sgc, gcn, gat, sage, jknet, chebnet]
splits: [sparse, dense]
seeds: 100
preset: gprgnn-paper
figures: [homophily-sweep]
