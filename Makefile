PYTHON ?= python3
BIN := .venv/bin
# The tests spend their time compiling, not running.
QUICK_COMPILING := OPENBLAS_NUM_THREADS=1 \
	XLA_FLAGS="--xla_backend_optimization_level=1 --xla_disable_hlo_passes=while-loop-invariant-code-motion"

.PHONY: demo test bench

demo: .venv/.base
	@$(BIN)/jaxfourier demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(QUICK_COMPILING) $(BIN)/pytest -q -n 2 --dist loadfile

bench: .venv/.bench
	$(BIN)/python -m experiments.benchmarks

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
