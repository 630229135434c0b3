"""What a user waits for before the first result: new processes, and new functions."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import jax
import jax.numpy as jnp

import jaxfourier as jf
from experiments.benchmarks.timing import peak_gigabytes, seconds
from experiments.tables import Row
from experiments.targets import EPS

_REPEATS = 5


def _process(cache: str, *arguments: str) -> tuple[float, float]:
    """Its seconds and gigabytes."""
    start, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": cache}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=environment) as process:
        gigabytes = peak_gigabytes(process)
    return time.perf_counter() - start, gigabytes


def command(data: Path) -> Iterator[Row]:
    learn, runs = ("-m", "jaxfourier", "learn", str(data / "epfl/adder.aig"), "--target"), []
    for _ in range(_REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            peer = _process(cache, "-c", "import jax.numpy as jnp; jnp.zeros(1).block_until_ready()")
            runs.append((peer, _process(cache, *learn, "79"), _process(cache, *learn, "60")))
    for place, (name, mark) in enumerate([("an empty cache", 4), ("another output", 2)], 1):
        ratio = median(run[place][0] / run[0][0] for run in runs)
        yield {
            "with": name,
            "seconds": median(run[place][0] for run in runs),
            "peak GB": max(run[place][1] for run in runs),
            "JAX alone, s": median(run[0][0] for run in runs),
            "ratio": ratio,
            "mark": mark,
            "met": ratio <= mark,
        }


def second_function() -> Iterator[Row]:
    runs = [json.loads(subprocess.check_output([sys.executable, "-m", __name__])) for _ in range(_REPEATS)]
    for place, name in enumerate(["the same n", "another n in the word"], 1):
        share = median(run[place] / run[0] for run in runs)
        yield {
            "second function": name,
            "first, s": median(run[0] for run in runs),
            "second, s": median(run[place] for run in runs),
            "share": share,
            "met (0.1)": share <= 0.1,
        }


def _three_functions() -> list[float]:
    functions = (
        jf.from_jax(lambda x: x[:, 7] * jnp.sign(x[:, 20] + x[:, 21] + x[:, 50]), 64),
        jf.from_jax(lambda x: jnp.where(x[:, 3] > 0, x[:, 9] * x[:, 30], x[:, 41]), 64),
        jf.from_jax(lambda x: jnp.maximum(x[:, 2] * x[:, 11], jnp.minimum(x[:, 33], x[:, 48])), 50),
    )
    key = jax.block_until_ready(jax.random.key(0))
    return [seconds(lambda f=f: jf.agnostic_learn(key, f, t=16, eps=EPS)) for f in functions]


if __name__ == "__main__":  # alone in a process, so that nothing is compiled yet
    print(json.dumps(_three_functions()))
