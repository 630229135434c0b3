"""What a circuit costs: every output beside one, and a deep one beside a shallow one."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxfourier as jf
from experiments.benchmarks.timing import timed, warm_and_compile
from experiments.tables import Row
from experiments.targets import EPS
from jaxfourier.oracles.circuit import Circuit

_ONE = "73"


def _cold(*arguments: str) -> tuple[dict[str, Any], float]:
    """A new process, with nothing compiled on disk."""
    command = [sys.executable, "-m", "jaxfourier", *arguments, "--json"]
    with tempfile.TemporaryDirectory() as empty:
        caches = {"XDG_CACHE_HOME": empty, "JAX_COMPILATION_CACHE_DIR": empty}
        printed, seconds = timed(subprocess.check_output, command, env=os.environ | caches)
    return json.loads(printed), seconds


def all_targets(data: Path) -> Iterator[Row]:
    file = str(data / "epfl/i2c.aig")
    for command, mark in ("learn", 4), ("tree", 3):
        (_, one), (result, every) = _cold(command, file, "--target", _ONE), _cold(command, file, "--all-targets")
        yield {
            "command": command,
            "outputs": len(result["targets"]),
            f"output {_ONE}, s": one,
            "all, s": every,
            "ratio": every / one,
            "mark": mark,
            "met": every <= mark * one,
        }


def _chain(gates: int, n: int = 64) -> Circuit:
    """Each gate reads the one before it, so none can share a step with another."""
    rng = np.random.default_rng(0)
    before = np.append(2, 2 * (1 + n + np.arange(gates - 1))) + 1
    inputs = 2 * (1 + rng.integers(n, size=gates)) + rng.integers(2, size=gates)
    return Circuit(n, np.column_stack([before, inputs]), (2 * (n + gates),), None, (None,))


def deep() -> Iterator[Row]:
    """`learn` on a chain of gates, with the making of its oracle, and without start-up."""
    short, long = (
        warm_and_compile(lambda c=c: jf.agnostic_learn(jax.random.key(0), c.oracle(0), t=16, eps=EPS), 5)[0]
        for c in (_chain(10_000), _chain(100_000))
    )
    yield {"10,000 gates, s": short, "100,000, s": long, "ratio": long / short, "met (10)": long <= 10 * short}
