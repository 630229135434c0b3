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

.PHONY: gpu-check h100-kernels h100-model

# It installs nothing: GPU_PYTHON is any Python that has this package's dependencies, and JAX for CUDA.
GPU_PYTHON ?= $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
gpu-check:
	@$(GPU_PYTHON) -c "import jaxfourier" 2>/dev/null || { echo 'It needs this package first: $(GPU_PYTHON) -m pip install ".[cuda]"'; exit 1; }
	@$(GPU_PYTHON) -m experiments.benchmarks.gpu_check

# These compile for an H100 without one. The CUDA plugin (400 MB) stays apart, so that nothing else loads it.
h100-kernels h100-model: .venv/.h100
	JAX_PLATFORMS=cpu JAX_ENABLE_COMPILATION_CACHE=false PYTHONPATH=.venv/h100 $(BIN)/python -m experiments.benchmarks $@

.venv/.h100: .venv/.base
	version=$$($(BIN)/python -c "import jaxlib; print(jaxlib.__version__)"); \
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv/h100 jax-cuda13-pjrt==$$version jax-cuda13-plugin==$$version
	@touch $@
