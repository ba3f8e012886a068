PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: run test check setup overheads endurance app-speed simulations scale

run: setup
	@$(BIN)/teamrace

test: setup
	$(BIN)/pytest

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@for task in $(dir $(wildcard tasks/*-*/task.toml)) tasks/cantilever/; do \
		MYPYPATH=$$task:$${task}input:tasks/kernels:tasks/kernels/input \
		$(BIN)/mypy --no-error-summary $$task || exit 1; done
	$(BIN)/lint-imports

overheads endurance app-speed simulations scale: setup
	PYTHONPATH=tests $(BIN)/python tests/benchmarks/$(subst -,_,$@).py $(TRIAL)

# Runs every time, since a GPU or its toolkit may have been added. It is quick when nothing changed.
setup: .venv/installed
	@$(BIN)/teamrace setup

# llama-cpp-python is left to `teamrace setup`: pip would build it without the GPU.
.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "teamrace needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12"; exit 1; }
	@echo "Installing the Python packages in .venv"
	@$(PYTHON) -m venv .venv
	@$(PIP) install --requirement requirements.txt
	@$(PIP) install --no-deps --editable .
	@touch $@
