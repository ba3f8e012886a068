PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# Many tests wait for another process, so there is one worker more than two cores need.
WORKERS ?= 3
PARALLEL := --numprocesses $(WORKERS) --dist worksteal
LOCK = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--generate-hashes --no-emit-package llama-cpp-python --custom-compile-command "make lock" $(UPGRADE)
BENCHMARKS := overheads endurance app-speed simulations scale gpu-simulation cache-quality \
	busy-machine crowded-server timings false-winners harness-trials real-races server-flags

.PHONY: run test test-quick coverage check check-editor lock setup gpu-kit $(BENCHMARKS)

# The app opens at once, and shows llama.cpp's progress if that still has to be set up.
run: .venv/runnable
	@$(BIN)/teamrace setup --background
	@$(BIN)/teamrace

test: setup
	$(BIN)/pytest $(PARALLEL)

test-quick: setup
	$(BIN)/pytest $(PARALLEL) -m "not slow"

# To measure some tests alone, name them: make coverage TESTS=tests/verifiers
coverage: setup
	$(BIN)/coverage erase
	$(BIN)/coverage run --module pytest $(PARALLEL) $(TESTS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report
	$(BIN)/coverage html

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@for task in $(dir $(wildcard tasks/*-*/task.toml)) tasks/cantilever/; do \
		MYPYPATH=$$task:$${task}input:tasks/kernels:tasks/kernels/input \
		$(BIN)/mypy --no-error-summary $$task || exit 1; done
	PYTHONPATH=tests/.ns $(BIN)/lint-imports

check-editor: setup
	$(BIN)/pyright

$(BENCHMARKS): setup
	PYTHONPATH=tests $(BIN)/python tests/benchmarks/$(subst -,_,$@).py $(TRIAL)

gpu-kit: .venv/runnable
	@test -n "$(OUT)" || { echo "Name a folder for it, as in: make gpu-kit OUT=kit"; exit 1; }
	$(BIN)/python tests/gpu_kit/pack.py "$(OUT)"

# Runs every time, since a GPU or its toolkit may have been added. It is quick when nothing changed.
setup: .venv/installed
	@$(BIN)/teamrace setup

# Versions that are already pinned stay. To move one, add UPGRADE="--upgrade-package NAME".
lock: | .venv/bin/uv
	$(LOCK) --output-file requirements.txt
	$(LOCK) --output-file requirements-dev.txt --all-extras --constraints requirements.txt

.venv/bin/uv:
	@$(MAKE) .venv/installed

.venv/installed: .venv/runnable requirements-dev.txt
	@echo "Installing the packages for tests and Ray in .venv"
	@$(PIP) install --no-deps --requirement requirements-dev.txt
	@touch $@

# llama-cpp-python is left to `teamrace setup`: pip would build it without the GPU.
.venv/runnable: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "teamrace needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ echo "$(PYTHON) cannot make a virtual environment. On Debian or Ubuntu, run: sudo apt install $(notdir $(PYTHON))-venv"; exit 1; }
	@echo "Installing the Python packages in .venv"
	@$(PYTHON) -m venv .venv
	@$(PIP) install --no-deps --requirement requirements.txt
	@$(PIP) install --no-deps --editable .
	@touch $@
