"""The Walsh-Hadamard transform."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfourier import kernels
from jaxfourier.kernels.plain import HIGHEST as HIGHEST

Table = Float[Array, " length"]  # values at all points of a cube, or all coefficients, in table order


def as_floats(a: Any) -> Array:
    a = jnp.asarray(a)
    return a if jnp.issubdtype(a.dtype, jnp.inexact) else a.astype(float)


def log2_length(length: int, what: str) -> int:
    if length < 1 or length & (length - 1):
        raise ValueError(f"the length of {what} must be a power of two, one value for each point, but it is {length}")
    return length.bit_length() - 1


def fwht(a: Any) -> Float[Array, "... length"]:
    """The Walsh-Hadamard transform of the last axis: `out[s] = sum_x a[x] * (-1)**popcount(s & x)`.

    It is unnormalised and ordered like `scipy.linalg.hadamard`, so a table's Fourier coefficients are
    `fwht(table) / len(table)`. Integers become floats.

    Args:
        a: An array whose last axis has a length that is a power of two.

    Returns:
        An array of the same shape.

    >>> fwht([1, -1, -1, 1]).tolist()
    [0.0, 0.0, 0.0, 4.0]
    """
    a = as_floats(a)
    if a.ndim == 0:
        raise ValueError("fwht transforms the last axis of an array, but was given a single number")
    log2_length(a.shape[-1], "the last axis")
    return _transform(a)


def analyse(table: Float[Array, " length"]) -> Float[Array, " length"]:
    """From values to coefficients. `fwht` alone goes back."""
    return fwht(table) / len(table)


@jax.jit
def _transform(a: Array) -> Array:
    return kernels.transform(a)
