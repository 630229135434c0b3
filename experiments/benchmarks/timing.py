"""Timing with compile time apart."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import jax


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def warm_and_compile(work: Callable[[], Any], repeats: int = 9) -> tuple[float, float]:
    """The median seconds of a warm call, and how much longer the first call took."""
    first = seconds(work)
    warm = median(seconds(work) for _ in range(repeats))
    return warm, max(first - warm, 0.0)
