PYTHON ?= python$(shell cat .python-version)
BASE ?= HEAD
WHEELS ?= $(HOME)/.cache/matfuse/wheels
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Jobs run concurrently, and an OpenMP thread that spins while it waits would take a core from the others.
test test-slow metrics: export OMP_WAIT_POLICY ?= PASSIVE
# Compiling all installed modules takes a minute of CPU time, so CI caches the bytecode of those it imports instead.
INSTALL_FLAGS = --compile-bytecode
ci: INSTALL_FLAGS =
unexport PYTHONDONTWRITEBYTECODE
PYTEST = .venv/bin/pytest --numprocesses=auto --maxprocesses=4

.PHONY: repro test test-slow lint metrics ci reference bench

repro: .venv/installed  ## Train and score the models.
	.venv/bin/dvc repro

test: .venv/installed
	$(PYTEST) $(TEST_FLAGS)

test-slow: .venv/installed  ## Whole pipelines under DVC and torchrun, killed stages and installed wheels.
	$(PYTEST) -m slow

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/python -m tools.stage_deps --check

metrics: .venv/installed  ## Regenerate the metrics from scratch, and fail if they drift.
	.venv/bin/python -m tools.drift --base $(BASE)

# The quick and the slow tests run in one session, which shares their fixtures.
ci: .venv/installed  ## Run the three jobs concurrently. Each one's output is printed when it ends.
	$(MAKE) --jobs=3 --output-sync=target lint test metrics TEST_FLAGS='-m "" --durations=20'

reference: .venv/reference  ## Test the fused operators against torch-cluster and torch-scatter.
	.venv/bin/pytest -k reference

bench: .venv/reference repro
	.venv/bin/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -c constraints.txt uv
	.venv/bin/uv pip install --quiet --python .venv $(INSTALL_FLAGS) -c constraints.txt -e ".[dev]"
	touch $@

# These packages ship as source and take about 15 minutes to compile, so their wheels are cached per PyTorch version.
.venv/reference: .venv/installed
	wheels="$(WHEELS)/$$(.venv/bin/python -c 'import torch; print(torch.__version__)')"; \
	.venv/bin/pip install --quiet -c constraints.txt ninja setuptools wheel && \
	FORCE_ONLY_CPU=$$(.venv/bin/python -c 'import torch; print(int(not torch.cuda.is_available()))') \
	.venv/bin/pip wheel -c constraints.txt --no-build-isolation --no-deps \
		--find-links "$$wheels" --wheel-dir "$$wheels" torch-cluster torch-scatter && \
	.venv/bin/pip install --no-deps --no-index --find-links "$$wheels" torch-cluster torch-scatter
	touch $@
