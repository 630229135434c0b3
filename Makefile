PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/.base
	@$(BIN)/jaxfourier demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile

bench: .venv/.bench
	$(BIN)/python -m experiments.benchmarks

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
