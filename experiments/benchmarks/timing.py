"""Time, with compile time apart, and memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import jax


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return jax.block_until_ready(work(*arguments, **options)), time.perf_counter() - start


def seconds(work: Callable[[], Any]) -> float:
    return timed(work)[1]


def warm_and_compile(work: Callable[[], Any], repeats: int = 9) -> tuple[float, float]:
    """The median seconds of a warm call, and how much longer the first call took."""
    first = seconds(work)
    warm = median(seconds(work) for _ in range(repeats))
    return warm, max(first - warm, 0.0)


def peak_gigabytes(process: subprocess.Popen) -> float:
    """Wait for a process. On Linux its peak starts from this one's size, so it is an upper bound."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{process.args} failed")
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
