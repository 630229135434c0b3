"""Choosing the cosets for the bound of `proofs/cosets.py`. A bad choice makes it weak, and never wrong."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.proofs.cosets import standard_errors
from jaxfourier.proofs.duality import largest_l1

LARGEST_COSET = 1 << 23  # points: solving on so many holds about half a gigabyte
_COSETS = np.arange(1, 33, dtype=np.float32)  # enough for a delta of 1e-30


def overfit(t: Array, error: Array, size: Array | np.ndarray) -> Array:
    """About how far the least error on a coset falls below the true one. It only guides the choice of size.

    Where labels are clear, a polynomial can afford to mend about L1**2 / 2 of them. Where they are noise, it gains
    its L1 norm times the largest bucket.
    """
    radius = largest_l1(t)
    return jnp.minimum(radius**2 / (2 * size * jnp.maximum(1 - 2 * error, 1e-3)), 2 * radius / jnp.sqrt(size))


def choose_cosets(
    t: Array, error: Array, slack: Array, delta: Array, queries: Array, least: int, most: int
) -> tuple[Array, Array]:
    """How many cosets, and their size: the fewest points that should bound an opt_t near `error` to within `slack`.

    Failing that, the tightest bound that `queries` pay for. The number is 0 if they pay for none.
    """
    size = np.float32(2) ** np.arange(least.bit_length() - 1, most.bit_length(), dtype=np.float32)[:, None]
    # The least of several cosets is low by chance, and one more standard error allows for bad luck.
    errors = standard_errors(delta, _COSETS) + np.sqrt(np.log(_COSETS)) + 1
    loss, cost = errors * jnp.sqrt(error * (1 - error) / size) + overfit(t, error, size), size * _COSETS
    loss = jnp.where(cost <= queries, loss, jnp.inf)
    best = jnp.where(loss.min() <= slack, jnp.argmin(jnp.where(loss <= slack, cost, jnp.inf)), jnp.argmin(loss))
    row, column = jnp.divmod(best.astype(jnp.int32), len(_COSETS))
    return jnp.where(jnp.isfinite(loss.min()), column + 1, 0), jnp.int32(least) << row
