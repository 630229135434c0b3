"""The fused step on a pool of cosets, and what is built from it."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax import ShapeDtypeStruct as Result
from jax.experimental import pallas as pl

from jaxfourier.kernels import plain
from jaxfourier.kernels.bits import TOP_BIT, signs
from jaxfourier.kernels.pallas.tiles import (
    SIDE,
    TILE,
    ceiling,
    characters,
    indices,
    launch,
    product,
    sign_of,
    transformed,
)

TERMS = 64  # in one product
_STRIPES = 256  # programs that share a pool's tiles: two for each of an H100's cores


class _Pool:
    """The arguments of the fused step, inside a kernel. A tile's point is `64 * row + column`.

    Coefficients and gradients are `[blocks, 64]` in registers, where a row is picked by a mask.
    """

    def __init__(self, hashes: Any, coefficients: Any, live: Any, labels: Any, size: Any, width: Any) -> None:
        self.hashes, self.labels, self.width = hashes, labels, width[0]
        self.live, self.size = jnp.clip(live[0], 0, len(hashes)), jnp.clip(size[0], 0, labels.shape[1] * SIDE)
        self.blocks, self.tiles = ceiling(self.live, TERMS), ceiling(self.size, TILE)
        self.share = 1 / jnp.maximum(self.size, 1).astype(jnp.float32)
        self.block_numbers = indices(len(coefficients))[:, None]
        self.held = self.block_numbers * TERMS + indices(TERMS)[None, :] < self.live
        self.coefficients = coefficients[...]

    def factors(self, coset: Array, tile: Array, block: Array) -> tuple[Array, Array]:
        """For a block of terms: their signs by row, `[64, terms]`, and by column, `[terms, 64]`."""
        hashes = self.hashes[pl.ds(block * TERMS, TERMS), coset]
        starts = (tile * TILE + indices(SIDE) * SIDE).astype(jnp.uint32) | TOP_BIT
        return characters(starts, hashes), characters(hashes, indices(SIDE))

    def values_and_labels(self, coefficients: Array, coset: Array, tile: Array) -> tuple[Array, Array]:
        def add_block(block: Array, values: Array) -> Array:
            some = jnp.where(self.held & (self.block_numbers == block), coefficients, 0).sum(0)
            by_row, by_column = self.factors(coset, tile, block)
            return values + product(by_row * some[None, :], by_column, False)

        values = lax.fori_loop(0, self.blocks, add_block, jnp.zeros((SIDE, SIDE), jnp.float32))
        labels = self.labels[coset, pl.ds(tile * SIDE, SIDE)].astype(jnp.float32)
        return values, jnp.where(tile * TILE + _places() < self.size, labels, 0)

    def gradient(self, coefficients: Array, stripe: Any = 0, stripes: int = 1) -> Array:
        """The part of it from every so many tiles."""
        cosets = len(self.labels)

        def add_tile(turn: Array, sums: Array) -> Array:
            tile, coset = lax.div(turn * stripes + stripe, cosets), lax.rem(turn * stripes + stripe, cosets)
            g = plain.huber_gradient(*self.values_and_labels(coefficients, coset, tile), self.width)

            def add_block(block: Array, sums: Array) -> Array:
                by_row, by_column = self.factors(coset, tile, block)
                some = (product(g, by_column.T, False) * by_row).sum(0)
                return sums + jnp.where(self.block_numbers == block, some[None, :], 0)

            return lax.fori_loop(0, self.blocks, add_block, sums)

        turns = ceiling(cosets * self.tiles - stripe, stripes)
        sums = lax.fori_loop(0, turns, add_tile, jnp.zeros_like(coefficients))
        return jnp.where(self.held, sums * (self.share / cosets), 0)


def _places() -> Array:
    return indices(SIDE)[:, None] * SIDE + indices(SIDE)[None, :]


def _pool(hashes: Array, coefficients: Array, live: Array, labels: Array, *others: Array) -> tuple[Array, ...]:
    return hashes, coefficients.reshape(-1, TERMS), live, labels.reshape(len(labels), -1, SIDE), *others


def coset_gradient(*arrays: Array, interpret: bool = False) -> Array:
    """From the labels and the coefficients to the gradient, with each tile of a coset held on the chip."""
    pool, stripes = _pool(*arrays), min(arrays[3].size // TILE, _STRIPES)

    def on_stripe(*refs: Any) -> None:
        pool = _Pool(*refs[:-1])
        refs[-1][pl.program_id(0)] = pool.gradient(pool.coefficients, pl.program_id(0), stripes)

    return (
        launch(on_stripe, Result((stripes, *pool[1].shape), jnp.float32), (stripes,), interpret)(*pool).sum(0).ravel()
    )


def descent(*arrays: Array, interpret: bool = False) -> Array:
    """All of a fit's projected Nesterov steps in one program, with the coefficients in its registers throughout."""

    def on_all(*refs: Any) -> None:
        pool, (radius, step_size, momentum, steps) = _Pool(*refs[:6]), (ref[0] for ref in refs[6:-1])

        def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            g = pool.gradient(state[0])
            velocity = g + momentum * state[1]
            moved = state[0] - step_size * (g + momentum * velocity)
            return plain.project(moved.ravel(), radius).reshape(moved.shape), velocity

        refs[-1][...] = lax.fori_loop(0, steps, step, (pool.coefficients, jnp.zeros_like(pool.coefficients)))[0]

    pool = _pool(*arrays)
    return launch(on_all, Result(pool[1].shape, jnp.float32), (1,), interpret)(*pool).ravel()


def coset_spectra(*arrays: Array, interpret: bool = False) -> tuple[Array, Array]:
    """Each tile of buckets is the transform of a signed sum of the coset's tiles, so the table is written once."""

    def on_tile(*refs: Any) -> None:
        pool, coset, own, (table, means) = _Pool(*refs[:-2]), pl.program_id(0), pl.program_id(1), refs[-2:]
        buckets = 1 << (32 - lax.clz(jnp.maximum(pool.size - 1, 0)))

        def add_tile(tile: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            (values, y), (total, sums) = pool.values_and_labels(pool.coefficients, coset, tile), state
            g, miss = plain.huber_gradient(values, y, pool.width), jnp.abs(values - y)
            terms = g * g, miss >= pool.width, miss * jnp.abs(g), miss, signs(~(values > 0)) != y
            for place, term in enumerate(terms):
                sums += jnp.where(indices(len(sums)) == place, jnp.where(y == 0, 0, term.astype(jnp.float32)).sum(), 0)
            return total + g * sign_of(tile & own), sums

        none = jnp.zeros((SIDE, SIDE), jnp.float32), jnp.zeros(means.shape[2], jnp.float32)
        total, sums = lax.fori_loop(0, jnp.where(own * TILE < buckets, pool.tiles, 0), add_tile, none)
        table[coset, own] = jnp.where(own * TILE + _places() < buckets, transformed(total * pool.share), 0)
        means[coset, own] = sums * pool.share

    cosets, capacity = arrays[3].shape
    grid = cosets, capacity // TILE
    results = Result((*grid, SIDE, SIDE), jnp.float32), Result((*grid, 8), jnp.float32)
    table, means = launch(on_tile, results, grid, interpret)(*_pool(*arrays))
    return table.reshape(cosets, capacity), means[:, 0, :5]


def project(c: Array, radius: Array, interpret: bool = False) -> Array:
    """The plain definition, on a row that stays in registers through all of its turns."""
    rows, radii = c.reshape(-1, c.shape[-1]), jnp.broadcast_to(radius, c.shape[:-1]).ravel()

    def on_row(source: Any, radii: Any, out: Any) -> None:
        out[pl.program_id(0)] = plain.project(source[pl.program_id(0)], radii[pl.program_id(0)])

    warps = 8 if c.shape[-1] > TILE else 4
    return launch(on_row, Result(rows.shape, c.dtype), (len(rows),), interpret, warps)(rows, radii).reshape(c.shape)
