PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test unit chaos e2e-kind bench generate lint format

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[sandbox,dev]'
	touch $@

demo: setup
	$(BIN)/federation demo

test: setup
	$(BIN)/pytest

unit: setup
	$(BIN)/pytest tests

chaos: setup
	$(BIN)/python -m e2e.chaos

e2e-kind: setup
	$(BIN)/pytest e2e/kind/install.py

BENCHMARKS ?= placement simulated_fleet follower submissions features commands dashboard scale churn
bench: setup
	for each in $(BENCHMARKS); do echo "== $$each"; $(BIN)/python -m benchmarks.$$each || exit; done

generate: setup
	$(BIN)/python charts/generate.py
	$(BIN)/python schemas/generate.py

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
