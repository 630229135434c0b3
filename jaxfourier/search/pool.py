"""A pool of labelled points that lie on a few independent cosets.

Points of a random coset are pairwise independent, so they estimate a coefficient as well as uniform
samples do. But a polynomial's values on them, and every coefficient of a function on them, cost one
transform instead of a product with a matrix of characters; and a large coefficient that nobody has
guessed still shows, as a heavy bucket, at no further query.

Only the labels are stored. Work is done a tile at a time, and only on the tiles that hold labels.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int8, Int32, UInt32

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.sets import Sets
from jaxfourier.fourier.transform import fwht
from jaxfourier.search.coset import OFFSET, bucket, coset_points, hash_sets, sign_at, without_repeats
from jaxfourier.search.growth import Scores

COSETS = 4  # fewer would confuse sets that share a bucket; more would blur the heavy buckets
# The squared mean of the cosets' votes over their mean square. A set that merely shares buckets with heavy
# sets in two cosets reaches 0.5. A true set whose subcube one coset happens to miss reaches 0.75.
_AGREEMENT = 0.73
_TILES = 32
_SMALLEST_TILE = 1024
Hashes = UInt32[Array, "cosets terms"]
Tile = Float[Array, "cosets tile"]
Carry = TypeVar("Carry")


@pytree
class Spectra:
    """The transform of a function on each coset of the pool, scaled so that a bucket estimates coefficients."""

    cosets: UInt32[Array, "cosets n"]
    table: Float[Array, "cosets capacity"]
    buckets: Int32[Array, ""]  # how many of the table's columns are in use

    def pairs(self, left: Sets, right: Sets) -> Scores:
        hashes = hash_sets(self.cosets, jnp.concatenate([left, right]))
        return self._estimate(hashes[:, : len(left)], hashes[:, len(left) :])

    def neighbours(self, right: Sets) -> Scores:
        return self._estimate(jnp.pad(self.cosets, [(0, 0), (0, 1)]), hash_sets(self.cosets, right))

    def _estimate(self, left: Hashes, right: Hashes) -> Scores:
        """The mean of the cosets' estimates for each set `left ^ right`, and whether they agree."""

        def add_coset(coset: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            hashes = left[coset][:, None] ^ right[coset]
            cells = self.table[coset].at[bucket(hashes, self.buckets)].get(mode="promise_in_bounds")
            vote = jax.lax.bitcast_convert_type(cells.view(jnp.uint32) ^ (hashes & OFFSET), jnp.float32)
            return sums[0] + vote * (1 / COSETS), sums[1] + vote**2 * (1 / COSETS)

        none = jnp.zeros((left.shape[1], right.shape[1]), jnp.float32)
        mean, mean_square = jax.lax.fori_loop(0, COSETS, add_coset, (none, none))
        return mean, mean**2 > _AGREEMENT * mean_square

    def votes(self, hashes: Hashes) -> Float[Array, "cosets terms"]:
        """Each coset's estimate of the coefficient of each set."""
        return self.table[self._cells(hashes)] * sign_at(hashes, 0)

    def without(self, hashes: Hashes, coefficients: Float[Array, " terms"]) -> "Spectra":
        return replace(self, table=self.table.at[self._cells(hashes)].add(-coefficients * sign_at(hashes, 0)))

    def _cells(self, hashes: Hashes) -> tuple[Array, Array]:
        return jnp.arange(COSETS)[:, None], bucket(hashes, self.buckets)


@pytree
class Pool:
    cosets: UInt32[Array, "cosets n"]
    labels: Int8[Array, "cosets capacity"]  # 0 where not asked
    size: Int32[Array, ""]  # points asked on each coset

    @staticmethod
    def empty(random_cosets: UInt32[Array, "cosets n"], capacity: int) -> "Pool":
        cosets = without_repeats(random_cosets)
        return Pool(cosets, jnp.zeros((COSETS, capacity), jnp.int8), jnp.int32(0))

    @property
    def tile(self) -> int:
        capacity = self.labels.shape[1]
        return max(capacity // _TILES, min(capacity, _SMALLEST_TILE))

    @property
    def samples(self) -> Float[Array, ""]:
        return COSETS * self.size.astype(jnp.float32)

    def fill(self, driver: Driver, ledger: Ledger, size: Array, batch: int) -> tuple["Pool", Ledger]:
        """Ask until each coset has `size` labels, a multiple of `batch`."""

        def ask_batch(call: Array, state: tuple[Pool, Ledger]) -> tuple[Pool, Ledger]:
            pool, ledger = state
            labels, ledger = driver.ask(ledger, _next_points(pool, call, batch))
            return _store(pool, call, labels), ledger

        return driver.repeat(COSETS * (size - self.size) // batch, ask_batch, (self, ledger))

    def fold(
        self,
        hashes: Hashes,
        coefficients: Float[Array, " terms"],
        visit: Callable[[Carry, Array, Tile, Tile], Carry],
        carry: Carry,
    ) -> Carry:
        """Call `visit(carry, start, values, labels)` on each tile, with the polynomial's values there."""

        def on_tile(index: Array, carry: Carry) -> Carry:
            start = index * self.tile
            signed = (coefficients * sign_at(hashes, start)).ravel()
            table = jnp.zeros(COSETS * self.tile, jnp.float32).at[self._cells(hashes)].add(signed, mode="clip")
            labels = jax.lax.dynamic_slice_in_dim(self.labels, start, self.tile, 1).astype(jnp.float32)
            return visit(carry, start, fwht(table.reshape(COSETS, -1)), labels)

        return jax.lax.fori_loop(jnp.int32(0), -(-self.size // self.tile), on_tile, carry)

    def correlate(self, hashes: Hashes, start: Array, signal: Tile) -> Float[Array, " terms"]:
        """One tile's share of the pool's estimate of each coefficient of `signal`."""
        cells = fwht(signal).ravel().at[self._cells(hashes)].get(mode="clip")
        return sum(cells.reshape(hashes.shape) * sign_at(hashes, start)) / self.samples

    def add_to_spectra(self, table: Array, start: Array, signal: Tile) -> Float[Array, "cosets capacity"]:
        return jax.lax.dynamic_update_slice_in_dim(table, fwht(signal / self.size.astype(jnp.float32)), start, 1)

    def spectra(self, table: Float[Array, "cosets capacity"]) -> Spectra:
        """Finish the transform that `add_to_spectra` began on each tile, with butterflies between tiles."""
        levels = 32 - jax.lax.clz((self.size - 1) // self.tile)
        pairs = (jnp.int32(1) << levels) >> 1

        def butterfly(index: Array, tiles: Array) -> Array:
            stride, pair = jnp.int32(1) << (index // pairs), index % pairs
            low = pair + (pair & -stride)
            places = jnp.stack([low, low + stride])
            first, second = tiles[:, places].swapaxes(0, 1)
            return tiles.at[:, places].set(jnp.stack([first + second, first - second], 1), unique_indices=True)

        tiles = jax.lax.fori_loop(jnp.int32(0), levels * pairs, butterfly, table.reshape(COSETS, -1, self.tile))
        return Spectra(self.cosets, tiles.reshape(COSETS, -1), jnp.int32(1) << (32 - jax.lax.clz(self.size - 1)))

    def _cells(self, hashes: Hashes) -> Int32[Array, " cells"]:
        return (bucket(hashes, self.tile) + self.tile * jnp.arange(COSETS, dtype=jnp.int32)[:, None]).ravel()


@jax.jit(static_argnums=2)
def _next_points(pool: Pool, call: Array, batch: int) -> Points:
    return coset_points(pool.cosets[call % COSETS], pool.size // batch, batch)


@jax.jit
def _store(pool: Pool, call: Array, labels: Array) -> Pool:
    coset = call % COSETS
    return replace(
        pool,
        labels=jax.lax.dynamic_update_slice(pool.labels, labels.astype(jnp.int8)[None], (coset, pool.size)),
        size=jnp.where(coset == COSETS - 1, pool.size + len(labels), pool.size),
    )
