#!/usr/bin/env bash
# The commands behind the stores in this folder. Each does only what its store lacks.
#
#   results/reference/run.sh [SUITE...]
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
wanted=" $* "

run() {
    name=$(basename "$1" .yaml)
    if [[ $wanted == "  " || $wanted == *" $name "* ]]; then
        nodebench run "$@" --out "$here/$name" --device cpu
    fi
}

run gprgnn-table --datasets texas,cornell-2021 --seeds 100
run gprgnn-table --datasets cora,citeseer,chameleon,actor --seeds 10
run gprgnn-table --datasets pubmed,photo,squirrel,computers --seeds 5
run gprgnn-table --datasets squirrel --models gprgnn --seeds 100
run "$here/gprgnn-untuned.yaml"

run graph-mlp-table --models deepwalk,adalanczosnet,lanczosnet,gat,dgi,sgc --seeds 3
run graph-mlp-table --models "gcn,graph-mlp (alpha=0),graph-mlp" --seeds 10

run homophily-sweep --seeds 5
run homophily-sweep-tuned --seeds 5 --set 'splits=[sparse]'
run missing-edges --seeds 3
run gpr-weights --seeds 3
run over-smoothing --seeds 3
run over-smoothing-rates --seeds 3
run graph-mlp-ablation --datasets cora --seeds 3
run graph-mlp-efficiency --datasets cora --seeds 3
run graph-mlp-embeddings
run inductive --seeds 5

run heterophily --datasets chameleon-filtered,squirrel-filtered,minesweeper

run modern --models gcn-tuned,sage-tuned,gat-tuned,gcnii,h2gcn,acm-gcn,linkx,fsgnn,chebnetii,jacobiconv,sgformer,geom-gcn
run modern --models dir-gnn --datasets "chameleon-directed raw"
