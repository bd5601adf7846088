# Every target makes its own environment in .venv, from nothing but Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark retraining scale papers clean

demo: $(VENV)/.has-dharm
	$(BIN)/dharm demo

test: $(VENV)/.has-test
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.has-benchmark
	$(BIN)/python -m tests.benchmarks.peers

retraining: $(VENV)/.has-benchmark
	$(BIN)/python -m tests.benchmarks.retraining

scale: $(VENV)/.has-benchmark
	$(BIN)/python -m tests.benchmarks.scale

papers: $(VENV)/.has-benchmark
	$(BIN)/python -m tests.benchmarks.papers

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for dharm alone, and one for each extra of pyproject.toml.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter-out dharm,$*),[$*])'
	touch $@
