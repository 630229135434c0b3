"""What the kernels share: launching one, and products on the tensor cores.

A tile is 64 x 64 values in one block's registers and shared memory. Its transform is a product with a Hadamard
matrix on each side, and a polynomial's values on it are one product of two matrices of signs.
"""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton  # type: ignore[attr-defined]

from jaxfourier.kernels.bits import parity, signs

SIDE = 64
TILE = SIDE * SIDE
_UPPER_HALF = np.uint32(0xFFFF0000)  # of a float32: a bfloat16

# JAX deprecates this backend from 0.11 on. Users can do nothing about that, and where it is gone, plain JAX runs.
warnings.filterwarnings("ignore", "The Pallas Triton backend is deprecated")


def launch(kernel: Callable[..., None], results: Any, grid: tuple[int, ...], interpret: bool, warps: int = 4) -> Any:
    """Each program sees the whole arrays, and loads what it needs. Scalars come as arrays of one."""
    # No stages: the loops are short, and each stage would take its own shared memory.
    options = triton.CompilerParams(num_warps=warps, num_stages=1)
    call = pl.pallas_call(kernel, results, grid=grid, interpret=interpret, compiler_params=options)

    def in_32_bits(*arrays: Any) -> Any:
        with jax.enable_x64(False):
            return call(*map(jnp.atleast_1d, arrays))

    return in_32_bits


def indices(count: int) -> Array:
    return lax.iota(jnp.int32, count)


def ceiling(count: Array, size: int) -> Array:
    return lax.div(count + (size - 1), size)


def sign_of(words: Array) -> Array:
    """Of their parity. Triton counts the bits of signed words only."""
    return signs(parity(words.astype(jnp.int32)))


def characters(rows: Array, columns: Array) -> Array:
    return sign_of(rows.astype(jnp.int32)[:, None] & columns.astype(jnp.int32)[None, :])


def product(left: Array, right: Array, signs_on_left: bool) -> Array:
    """In full precision on the tensor cores: signs are exact in bfloat16, and a float32 is the sum of three."""
    values, matrix = (right, left) if signs_on_left else (left, right)
    matrix, total = matrix.astype(jnp.bfloat16), jnp.zeros((len(left), right.shape[1]), jnp.float32)
    for _ in range(3):
        part = lax.bitcast_convert_type(lax.bitcast_convert_type(values, jnp.uint32) & _UPPER_HALF, jnp.float32)
        factors = (matrix, part.astype(jnp.bfloat16))[:: 1 if signs_on_left else -1]
        total += jnp.dot(*factors, preferred_element_type=jnp.float32)
        values = jnp.where(values == part, 0, values - part)  # an infinity has no remainder
    return total


def hadamard(side: int, length: int) -> Array:
    """Matrices of order `length` down the diagonal."""
    i = indices(side)
    return jnp.where(i[:, None] ^ i[None, :] < length, characters(i & (length - 1), i), 0)


def transformed(tile: Array) -> Array:
    rows, columns = tile.shape
    return product(hadamard(rows, rows), product(tile, hadamard(columns, columns), False), True)
