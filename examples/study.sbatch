#!/bin/bash
# A study on one Slurm node, which uses the allotted cores and GPUs and no others:
#
#   sbatch examples/study.sbatch gprgnn-table --seeds 20
#
# If the time runs out, submit it again: it does only what is missing. Several jobs can share one output
# folder, each with its own --datasets or --models. Where nodes have no network, run `nodebench data fetch` first.
#SBATCH --job-name=nodebench
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@60
##SBATCH --gpus=1

exec "${NODEBENCH:-.venv/bin/nodebench}" run "$@"
