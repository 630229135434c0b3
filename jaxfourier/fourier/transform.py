"""The Walsh-Hadamard transform."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

HIGHEST = jax.lax.Precision.HIGHEST  # the default rounds to TF32 on a GPU and to bfloat16 on a TPU
_BLOCK_BITS = 4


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

    >>> fwht([1, -1, -1, 1]).tolist()
    [0.0, 0.0, 0.0, 4.0]
    """
    a = as_floats(a)
    if a.ndim == 0:
        raise ValueError("fwht transforms the last axis of an array, but was given a single number")
    log2_length(a.shape[-1], "the last axis")
    return _transform(a)


@functools.cache
def _hadamard(bits: int) -> np.ndarray:
    index = np.arange(1 << bits)
    return np.where(np.bitwise_count(index[:, None] & index) & 1, -1.0, 1.0)


def transform_middle(a: Float[Array, "outer length inner"]) -> Float[Array, "outer length inner"]:
    """The transform of a short middle axis, as one matrix product."""
    outer, length, inner = a.shape
    matrix = jnp.asarray(_hadamard(length.bit_length() - 1), a.dtype)
    if inner == 1:
        return jnp.matmul(a[..., 0], matrix, precision=HIGHEST)[..., None]
    return jnp.matmul(jnp.broadcast_to(matrix, (outer, length, length)), a, precision=HIGHEST)


@jax.jit
def _transform(a: Array) -> Array:
    # H is a Kronecker product of small Hadamard matrices: apply each along its own group of index bits.
    shape, bits = a.shape, a.shape[-1].bit_length() - 1
    factors = -(-bits // _BLOCK_BITS) if a.size else 0
    inner = 1
    for factor in range(factors):
        length = 1 << (bits // factors + (factor < bits % factors))
        a = transform_middle(a.reshape(-1, length, inner))
        inner *= length
    return a.reshape(shape)
