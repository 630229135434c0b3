"""What is measured only on a GPU or a TPU."""

import os
import subprocess
import sys
from collections.abc import Iterator

import jax

import jaxfourier as jf
from experiments.benchmarks.timing import warm_and_compile
from experiments.tables import Row
from experiments.targets import EPS, noisy_tree


def transform_against_copy(values: int = 1 << 27) -> Iterator[Row]:
    copy = jax.jit(lambda a: -a)  # one read and one write of the array
    for bits in (8, 10, 12, 15):
        a = jax.random.normal(jax.random.key(0), (values >> bits, 1 << bits))
        (ours, compiling), (copying, _) = (
            warm_and_compile(lambda a=a: jf.fwht(a)),
            warm_and_compile(lambda a=a: copy(a)),
        )
        yield {
            "length": 1 << bits,
            "ours, ms": 1e3 * ours,
            "compile, s": compiling,
            "copy, ms": 1e3 * copying,
            "times a copy": ours / copying,
            "met (1.5)": ours / copying <= 1.5,
        }


def runs_per_second(runs: int) -> float:
    target = noisy_tree(64, 16, 0.1)
    return runs / warm_and_compile(lambda: jf.sweep(target, seeds=range(runs), t=16, eps=EPS), 1)[0]


def throughput(batches: tuple[int, ...] = (1, 16, 256, 4096)) -> Iterator[Row]:
    """Sweeps of `flips`. The mark, 50 times the host's CPU, is for 4,096 runs."""
    on_cpu = float(subprocess.check_output([sys.executable, "-m", __name__], env=os.environ | {"JAX_PLATFORMS": "cpu"}))
    for runs in batches:
        rate = runs_per_second(runs)
        yield {"runs": runs, "runs a second": rate, "on the CPU": on_cpu, "times the CPU": rate / on_cpu}


if __name__ == "__main__":
    print(runs_per_second(16 * (os.cpu_count() or 1)))
