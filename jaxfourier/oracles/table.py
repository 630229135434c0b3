"""Oracles that look their values up."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfourier.core.checks import check_names
from jaxfourier.core.precision import LARGEST_WHOLE, check_scale
from jaxfourier.core.pytree import is_concrete, pytree, static
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.transform import log2_length
from jaxfourier.kernels.bits import signs
from jaxfourier.oracles.base import Oracle, as_values


@pytree
class TableOracle(Oracle):
    values: Float[Array, " length"]
    n: int = static()
    names: tuple[str, ...] | None = static()
    boolean: bool = static(default=False)
    rounded_off: Float[Array, " length"] | None = None  # from values that came with more digits

    def remainder(self) -> Oracle | None:
        return None if self.rounded_off is None else TableOracle(self.rounded_off, self.n, self.names)

    @jax.jit
    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        return self.values[points.table_index()]


@pytree
class ReplicatedOracle(Oracle):
    """Two-valued labels whose replicates disagree. A query draws one of them."""

    means: TableOracle

    @property
    def n(self) -> int:
        return self.means.n

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.means.names

    @property
    def random(self) -> bool:
        return True

    @property
    def boolean(self) -> bool:
        return self.means.boolean

    def without_noise(self) -> Oracle:
        return self.means

    @jax.jit
    def label(self, points: Points, key: Array) -> Float[Array, " count"]:
        return signs(jax.random.uniform(key, (points.count,), jnp.float32, -1, 1) >= self.means.label(points, None))


def from_replicates(index: np.ndarray, labels: np.ndarray, names: Iterable[str] | None, boolean: bool) -> Oracle:
    """From labels at table indices, each of which occurs at least once. Real values are averaged."""
    means = np.bincount(index, labels) / np.bincount(index)
    table = replace(from_table(means, names=names), boolean=boolean)
    return ReplicatedOracle(table) if (np.abs(labels) == 1).all() and (np.abs(means) < 1).any() else table


def from_table(values: Any, *, names: Iterable[str] | None = None) -> TableOracle:
    """An oracle from all 2**n values.

    Args:
        values: Finite numbers, or booleans, where True is -1. A point's index is `sum(bit_i << i)`, where bit 1 is
            `x_i = -1`. Queries give float32, and `spectrum` keeps the digits of float64.
        names: The inputs' names.

    Returns:
        A traceable oracle.

    >>> from_table([1, 1, 1, -1])([[-1, -1], [-1, 1]]).tolist()
    [-1.0, 1.0]
    """
    if is_concrete(values) and not isinstance(values, jax.Array):
        values = np.asarray(values)
        values = values.astype(float) if values.dtype.kind in "iu" else values  # or JAX would cut them to 32 bits
    else:
        values = jnp.asarray(values)
    with np.errstate(over="ignore"):
        table = as_values(values)
    if table.ndim != 1:
        raise ValueError(f"a table must be a flat array of 2**n values, not of shape {list(table.shape)}")
    n = log2_length(len(table), "a table")
    if n == 0:
        raise ValueError("a table of one value has n = 0 inputs: it needs at least two values")
    if is_concrete(table) and not np.isfinite(table).all():
        raise ValueError(
            f"the table is NaN or infinite at index {np.isfinite(table).argmin()}: every point needs a value"
        )
    return TableOracle(table, n, check_names(names, n), values.dtype == bool, _rounded_off(values, table))


def _rounded_off(values: Any, table: Array) -> Array | None:
    """None where float32 is all that the values had, or where they are small whole numbers such as labels."""
    if values.dtype != np.float64 or not is_concrete(table):
        return None
    values = np.asarray(values)
    check_scale(values)
    if np.abs(values).max() < LARGEST_WHOLE and (values == values.round()).all():
        return None
    return jnp.asarray((values - np.asarray(table)).astype(np.float32))
