"""Comparing a kernel with its definition, on the card, before a result rests on it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxfourier.kernels.cuda import call, driver
from jaxfourier.kernels.cuda.launches import Card
from jaxfourier.kernels.cuda.samples import SAMPLES
from jaxfourier.kernels.plain import ROUNDING

TOLERANCE = ROUNDING  # of the largest value


def worst_miss(kernel: Any, card: Card) -> float:
    """On its sample, taken once by a team of blocks and once by one block, as in a sweep."""
    arrays, sizes = SAMPLES[kernel.name](np.random.default_rng(0))

    def both_ways(*arrays: Any) -> list[Any]:
        params: dict[str, Any] = {"axes": (), "sizes": tuple(sizes.items())}
        return [call.launch(kernel, c, np.True_, *arrays, **params) for c in (card, replace(card, cores=1))]

    with jax.enable_x64(False):
        with jax.default_device(_first_device("cuda")):
            results = jax.jit(both_ways)(*arrays)
        # A CPU compiles the definition many times sooner, and shares nothing with the card.
        with jax.default_device(_first_device("cpu")):
            wanted = jax.tree.leaves(jax.jit(lambda *arrays: kernel.plain(*arrays, **sizes))(*arrays))
    return float(np.max([miss(got, wanted) for got in results]))


def _first_device(platform: str) -> Any:
    return next(iter(driver.devices(platform)), None)


def miss(got: Iterable[Any], wanted: Iterable[Any]) -> float:
    """The largest difference, as a share of its array's largest value. Integers must be equal."""
    misses = []
    for a, b in zip(map(np.asarray, got), map(np.asarray, wanted), strict=True):
        if np.array_equal(a, b):
            misses.append(0.0)
        else:
            misses.append(np.abs(a - b).max() / np.abs(b).max() if b.dtype == np.float32 and b.any() else np.inf)
    return float(np.max(misses))
