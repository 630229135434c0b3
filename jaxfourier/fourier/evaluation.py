"""Products with the matrix of characters, a block at a time so that the matrix is never held whole."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.fourier.bits import WORD, signs, unpack
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.sets import Sets
from jaxfourier.fourier.transform import HIGHEST, fwht

_SETS_PER_BLOCK = 128
_WORDS_PER_TILE = 64


def in_blocks(a: Array, size: int) -> Array:
    """The first axis split into blocks of at most `size`, padded with zeros."""
    size = max(min(size, len(a)), 1)
    padded = jnp.pad(a, [(0, -len(a) % size)] + [(0, 0)] * (a.ndim - 1))
    return padded.reshape(len(padded) // size, size, *a.shape[1:])


def map_tiles(function: Callable[[Points], Array], points: Points, words: int) -> Array:
    """One value for each point, computed on at most `words` words of points at a time."""
    if points.words.shape[1] <= words:
        return function(points)
    tiles = in_blocks(points.words.T, words)
    return jax.lax.map(lambda tile: function(Points(tile.T, words * WORD)), tiles).ravel()[: points.count]


def _blocks_in_use(blocks: Array, live: Array | None) -> Array | int:
    return len(blocks) if live is None else -(-live // blocks.shape[1])


@jax.jit
def evaluate(
    sets: Sets, coefficients: Float[Array, " terms"], points: Points, live: Array | None = None
) -> Float[Array, " count"]:
    """The polynomial's values. With `live`, only that many leading slots are in use, and paid for."""
    n = len(points.words)
    if n <= LARGEST_DENSE_N and n << n < len(sets) * points.count:
        table = jnp.zeros(1 << n, coefficients.dtype).at[sets[:, 0]].add(coefficients)
        return fwht(table)[points.table_index()]
    set_blocks, weights = in_blocks(sets, _SETS_PER_BLOCK), in_blocks(coefficients, _SETS_PER_BLOCK)

    def on_tile(tile: Points) -> Array:
        def add_block(block: Array, values: Array) -> Array:
            characters = signs(unpack(tile.characters(set_blocks[block]), tile.count))
            return values + jnp.matmul(weights[block], characters.astype(values.dtype), precision=HIGHEST)

        start = jnp.zeros(tile.count, coefficients.dtype)
        return jax.lax.fori_loop(0, _blocks_in_use(set_blocks, live), add_block, start)

    return map_tiles(on_tile, points, _WORDS_PER_TILE)


@jax.jit
def correlate(
    sets: Sets, values: Float[Array, " count"], points: Points, live: Array | None = None
) -> Float[Array, " terms"]:
    """`sum_x values[x] * chi_S(x)` for each set; the transpose of `evaluate`."""
    set_blocks = in_blocks(sets, _SETS_PER_BLOCK)

    def fill_block(block: Array, sums: Array) -> Array:
        characters = signs(unpack(points.characters(set_blocks[block]), points.count))
        return sums.at[block].set(jnp.matmul(characters, values, precision=HIGHEST))

    start = jnp.zeros(set_blocks.shape[:2], values.dtype)
    return jax.lax.fori_loop(0, _blocks_in_use(set_blocks, live), fill_block, start).ravel()[: len(sets)]


@jax.jit(static_argnums=2)
def weigh_members(sets: Sets, weights: Float[Array, " terms"], n: int) -> Float[Array, " n"]:
    """For each variable, the total weight of the sets that contain it."""

    def of_block(block: tuple[Array, Array]) -> Array:
        return jnp.matmul(block[1], unpack(block[0], n).astype(weights.dtype), precision=HIGHEST)

    size = max((1 << 20) // n, 1)
    return jax.lax.map(of_block, (in_blocks(sets, size), in_blocks(weights, size))).sum(0)
