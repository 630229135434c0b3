"""The Walsh-Hadamard transform."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

HIGHEST = jax.lax.Precision.HIGHEST  # the default rounds to TF32 on a GPU and to bfloat16 on a TPU
_FACTOR_BITS = 4
_CACHED = 1 << 18  # values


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
def _hadamard(length: int) -> np.ndarray:
    index = np.arange(length)
    return np.where(np.bitwise_count(index[:, None] & index) & 1, -1.0, 1.0)


def _factors(row: Array) -> list[Array]:
    """Small Hadamard matrices whose Kronecker product is the transform of such a row."""
    bits = row.shape[-1].bit_length() - 1
    count = -(-bits // _FACTOR_BITS)
    return [jnp.asarray(_hadamard(1 << (bits // count + (i < bits % count))), row.dtype) for i in range(count)]


@jax.jit
def _transform(a: Array) -> Array:
    if a.size <= _CACHED:
        return _in_place(a) if a.size else a
    return jax.lax.platform_dependent(a, cpu=_by_blocks, default=_in_place)


def _in_place(a: Array) -> Array:
    """Apply each factor along its own group of index bits."""
    shape, inner = a.shape, 1
    for matrix in _factors(a):
        if inner == 1:
            a = jnp.matmul(a.reshape(-1, len(matrix)), matrix, precision=HIGHEST)
        else:
            a = a.reshape(-1, len(matrix), inner)
            a = jnp.matmul(jnp.broadcast_to(matrix, (len(a), *matrix.shape)), a, precision=HIGHEST)
        inner *= len(matrix)
    return a.reshape(shape)


def _by_blocks(a: Array) -> Array:
    """For a CPU: short rows a cache's worth at a time, and long rows one at a time."""
    rows = a.reshape(-1, a.shape[-1])
    if rows.shape[1] < _CACHED:
        blocks = rows.reshape(-1, math.gcd(len(rows), _CACHED // rows.shape[1]), rows.shape[1])
        return jax.lax.map(_in_place, blocks).reshape(a.shape)
    return jax.lax.map(_rotating, rows).reshape(a.shape)


def _rotating(row: Array) -> Array:
    """Transform the lowest index bits and make them the highest: plain products, which a CPU spreads over its cores."""
    for matrix in _factors(row):
        row = jnp.inner(matrix, row.reshape(-1, len(matrix)), precision=HIGHEST).ravel()
    return row
