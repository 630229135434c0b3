"""What is measured only on a GPU or a TPU."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import jaxfourier as jf
from experiments.benchmarks.timing import warm_and_compile
from experiments.tables import Row
from experiments.targets import EPS, noisy_tree
from jaxfourier.kernels import gpu
from jaxfourier.kernels.dispatch import KERNELS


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


def kernels_against_plain(**options: Any) -> Iterator[Row]:
    for kernel in (kernel for kernel in KERNELS.values() if kernel.name in gpu.SAMPLES):
        try:
            miss = gpu.worst_miss(kernel.plain, **options)
            yield {"kernel": kernel.name, "off by": f"{miss:.1e}", "passed": miss < gpu.TOLERANCE}
        except Exception as error:  # whatever it is, it belongs in the report
            yield {"kernel": kernel.name, "off by": " ".join(repr(error).split())[:200], "passed": False}


def _flips(runs: int, mode: str = "sparse") -> Any:
    return jf.sweep(noisy_tree(64 if mode == "sparse" else 12, 16, 0.1), seeds=range(runs), t=16, eps=EPS, mode=mode)


def _runs_a_minute(runs: int) -> tuple[float, float]:
    warm, compiling = warm_and_compile(lambda: _flips(runs), 3)
    return 60 * runs / warm, compiling


@functools.cache
def _on_the_cpu(runs: int) -> dict[str, Any]:
    command = [sys.executable, "-m", __name__, str(runs)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}))


def sweep_against_cpu(runs: int = 64) -> Iterator[Row]:
    """Sums differ in the last digit, so a run may take another course. It must still come out as well."""
    for mode in "sparse", "dense":
        here, there = _flips(runs, mode).to_records(), _on_the_cpu(runs)[mode]
        gaps = np.array([ours["error"] - theirs["error"] for ours, theirs in zip(here, there, strict=True)])
        converged = [np.mean([record["status"] == "converged" for record in side]) for side in (here, there)]
        queries = [sum(record["queries"] for record in side) for side in (here, there)]
        yield {
            "mode": mode,
            "mean error above the CPU's": float(gaps.mean()),
            "largest difference": float(abs(gaps).max()),
            "times its queries": float(queries[0] / queries[1]),
            "share converged": float(converged[0]),
            "passed": bool(
                abs(gaps.mean()) < EPS / 4 and abs(gaps).max() < 2 * EPS and converged[0] >= converged[1] - 0.05
            ),
        }


def throughput(batches: tuple[int, ...] = (64, 4096), compared: int = 64) -> Iterator[Row]:
    """Sweeps of `flips`. The mark, 200,000 runs a minute, is for 4,096 runs on an H100."""
    on_cpu = _on_the_cpu(compared)["rate"]
    for runs in batches:
        rate, compiling = _runs_a_minute(runs)
        yield {
            "runs": runs,
            "runs a minute": rate,
            "compile, s": compiling,
            "on the CPU": on_cpu,
            "times the CPU": rate / on_cpu,
        }


if __name__ == "__main__":
    count = int(sys.argv[1])
    records = {mode: _flips(count, mode).to_records() for mode in ("sparse", "dense")}
    print(json.dumps(records | {"rate": _runs_a_minute(4 * count)[0]}))
