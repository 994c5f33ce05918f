PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install quickstart lint tex browser test test-cluster test-gpu benchmarks figures docs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' constraints.txt)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: install
	$(BIN)/nodebench run quickstart

# mypy finds a package by its folder's name, so it gets a link named nodebench to the checkout.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/nodebench
	$(BIN)/mypy

# For the test that compiles the LaTeX tables. On Debian or Ubuntu, as root.
tex:
	command -v pdflatex || (apt-get update && apt-get install -y --no-install-recommends texlive-latex-recommended)

# For the tests of the report. Likewise.
browser:
	command -v chromium || command -v google-chrome || (apt-get update && apt-get install -y --no-install-recommends chromium)
	command -v firefox-esr || command -v firefox || (apt-get update && apt-get install -y --no-install-recommends firefox-esr)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(PYTEST_FLAGS)

# As root, with iproute2, openssh-server, rsync, slurmctld, slurmd, slurm-client and munge.
test-cluster: install
	$(BIN)/pip install --quiet --constraint constraints.txt 'moto[ec2,iam,ssm]' boto3
	tests/cluster/isolated.sh python -P tests/cluster/aws.py
	tests/cluster/isolated.sh pytest tests/cluster/autoscaling.py
	tests/cluster/isolated.sh pytest tests/cluster/slurm.py
	tests/cluster/isolated.sh pytest --capture no tests/cluster/chaos.py
	tests/cluster/lab.sh

# It needs no Ray. With an environment of your own that has nodebench: make test-gpu GPU_PYTHON=python3
GPU_PYTHON ?= $(BIN)/python
GPU_PYTEST = OMP_NUM_THREADS=1 $(GPU_PYTHON) -m pytest --numprocesses auto --maxprocesses 8
test-gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),install)
	$(GPU_PYTHON) -c 'import torch; torch.ones(1, device="cuda")'
	$(GPU_PYTEST) -k 'cuda or on_stand_in' tests/gpu/on_stand_in.py tests/models/test_base.py tests/models/batching tests/models/ops tests/models/zoo tests/orchestrator/training/test_process.py
	$(GPU_PYTHON) benchmarks/gpu.py

# Each part writes its file in benchmarks/timings, and the last line builds the tables of speed from those.
benchmarks: install
	$(BIN)/python benchmarks/acceleration.py
	$(BIN)/python benchmarks/epochs.py
	$(BIN)/python benchmarks/replay.py
	$(BIN)/python benchmarks/sampling.py
	$(BIN)/python benchmarks/studies.py
	$(BIN)/python benchmarks/paper.py
	$(BIN)/python docs/refresh.py timings

# Every table and figure of the stored reference runs, and those that the manual shows.
figures: install
	$(BIN)/python docs/refresh.py
	$(BIN)/python docs/reference.py

# The manual as a site, which opens at build/site/index.html. A broken link or anchor fails it.
docs: install
	$(BIN)/python docs/reference.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site
