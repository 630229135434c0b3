"""The kernels beside their peers."""

from collections.abc import Iterator
from statistics import geometric_mean

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxfourier as jf
from experiments.benchmarks.timing import warm_and_compile
from experiments.tables import Row


def _normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def transform() -> Iterator[Row]:
    import fht_cpu

    ratios = []
    for shape in ((1 << 20,), (256, 1 << 12), (64, 1 << 16)):
        on_host = _normal(*shape)
        a = jnp.asarray(on_host)
        ours, compiling = warm_and_compile(lambda a=a: jf.fwht(a), 31)
        theirs, _ = warm_and_compile(lambda a=on_host: fht_cpu.fht(a, inplace=False), 31)
        yield {
            "shape": " x ".join(f"{size:,}" for size in shape),
            "ours, ms": 1e3 * ours,
            "compile, s": compiling,
            "fht-cpu, ms": 1e3 * theirs,
            "ratio": ours / theirs,
            "met (1.3)": ours / theirs <= 1.3,
        }
        ratios.append(ours / theirs)
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f} times fht-cpu's time (mark: 1.0)")


def projection() -> Iterator[Row]:
    peer = jax.jit(jax.vmap(lambda row: optax.projections.projection_l1_ball(row, 16.0)))
    for rows, length in ((1, 1 << 20), (256, 4096)):
        c = jnp.asarray(_normal(rows, length))
        ours, compiling = warm_and_compile(lambda c=c: jf.project_l1(c, 16.0))
        theirs, _ = warm_and_compile(lambda c=c: peer(c), 3)
        yield {
            "shape": f"{rows} x {length:,}",
            "ours, ms": 1e3 * ours,
            "compile, s": compiling,
            "optax, ms": 1e3 * theirs,
            "times faster": theirs / ours,
            "met (20)": theirs / ours >= 20,
        }
