PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-browser test-cuda check-gpu test-slurm lint schemas bench

demo: .venv/ready
	$(BIN)/hpckit demo

test: .venv/ready
	$(BIN)/pytest -q -n 2

# Needs chromium on the PATH.
test-browser: .venv/ready
	$(BIN)/pytest -q -m browser

# The GPU's kernels in Numba's simulator, and compiled for an H100. It needs no GPU.
test-cuda: .venv/cuda
	NUMBA_ENABLE_CUDASIM=1 $(BIN)/pytest -q -n 2 -m cuda

# The same tests on a real GPU, and then its benchmark.
check-gpu: .venv/cuda
	$(BIN)/pytest -q -m cuda
	$(BIN)/python -m benchmarks.gpu

# Needs root on Debian: it installs SLURM, and starts two nodes on loopback.
test-slurm: .venv/ready
	slurm/local-slurm start --accounting
	trap 'slurm/local-slurm stop' EXIT; eval "$$(slurm/local-slurm env)"; $(BIN)/pytest -q -m slurm

schemas: .venv/ready
	$(BIN)/python -m hpckit.workflow.schemas schemas
	$(BIN)/python -m hpckit.keyword_types

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready .venv-peers/ready
	$(BIN)/python -m benchmarks --peers .venv-peers/bin/python $(ONLY)

.venv/ready: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@

.venv/cuda: .venv/ready
	$(BIN)/python -m pip install -q -e '.[cuda]'
	touch $@

# aeon pins an older Numba, so the peers cannot share hpckit's environment. wildboar in turn asks
# for an older scikit-learn than aeon does, and its distances do not need it.
.venv-peers/ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install -q -r $<
	.venv-peers/bin/python -m pip install -q --no-deps wildboar==1.2.1
	touch $@
