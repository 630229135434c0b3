"""The subcube kernel beside its definition in NumPy, and the work that it serves."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

import jaxfourier as jf
from experiments.benchmarks.timing import warm_and_compile
from experiments.tables import Row
from experiments.targets import EPS, noisy_tree
from jaxfourier.kernels.subcubes import least_mistakes

T = 16


def _with_and_without_the_kernel(work: Callable[[], Any], repeats: int) -> tuple[float, float]:
    """Warm seconds. Compiled programs stay as they are, so only the subcube program changes."""
    ours, _ = warm_and_compile(work, repeats)
    with patch.dict(os.environ, JAXFOURIER_KERNELS="plain"):
        return ours, warm_and_compile(work, repeats)[0]


def batches() -> Iterator[Row]:
    for n, tables in (10, 256), (12, 32), (14, 4):
        minus = np.random.default_rng(n).random((1 << n, tables)) < 0.5
        weights = np.stack([~minus, minus]).astype(np.uint8)
        ours, plain = _with_and_without_the_kernel(lambda weights=weights: least_mistakes(weights, T), 3)
        yield {
            "inputs": n,
            "ms a table": 1e3 * ours / tables,
            "NumPy, ms": 1e3 * plain / tables,
            "times faster": plain / ours,
            "met (5)": plain >= 5 * ours,
        }


def exact_sweep(seeds: int = 128) -> Iterator[Row]:
    target, settings = noisy_tree(12, T, 0.1), {"seeds": range(seeds), "t": [4, 8, 16], "eps": EPS, "mode": "dense"}
    without, _ = warm_and_compile(lambda: jf.sweep(target, **settings), 3)
    exact, _ = warm_and_compile(lambda: jf.sweep(target, **settings, exact=True), 3)
    yield {"s": without, "with exact, s": exact, "ratio": exact / without, "met (3)": exact <= 3 * without}


def fits(data: Path) -> Iterator[Row]:
    f = jf.load_oracle(data / "epfl/adder.aig", 79)
    for prove in False, True:

        def fit(prove: bool = prove) -> Any:
            return jf.fit_tree(jax.random.key(0), f, t=T, eps=EPS, prove=prove)

        ours, plain = _with_and_without_the_kernel(fit, 3)
        yield {"prove": prove, "adder 79, s": ours, "with NumPy's program, s": plain, "share": ours / plain}
