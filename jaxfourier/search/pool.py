"""A pool of labelled points that lie on a few independent cosets.

Points of a random coset are pairwise independent, so they estimate a coefficient as well as uniform
samples do. But a polynomial's values on them, and every coefficient of a function on them, cost one
transform instead of a product with a matrix of characters; and a large coefficient that nobody has
guessed still shows, as a heavy bucket, at no further query. Only the labels are stored.
"""

import functools
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, Int32, UInt32

from jaxfourier import kernels
from jaxfourier.core.learner import Batch
from jaxfourier.core.pytree import pytree
from jaxfourier.core.tuning import TUNING
from jaxfourier.fourier.cosets import bucket, coset_words, hash_sets, sign
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.sets import Sets
from jaxfourier.kernels import COSETS, Kernel
from jaxfourier.kernels.bits import WORD
from jaxfourier.kernels.plain import Hashes, Labels, fold_tiles
from jaxfourier.paper.rounding import tally


@pytree
class Pool:
    cosets: UInt32[Array, "n cosets"]
    labels: Int8[Array, "cosets capacity"]
    size: Int32[Array, ""]  # points asked on each coset

    @property
    def samples(self) -> Float[Array, ""]:
        return COSETS * self.size.astype(jnp.float32)

    @property
    def buckets(self) -> Int32[Array, ""]:
        """The least power of two from `size` up."""
        return jnp.int32(1) << (32 - jax.lax.clz(self.size - 1))

    def next_points(self, count: int, grain: int) -> Points:
        """The cosets take turns, with `grain` points each."""
        return Points(coset_words(self.cosets, self.size, words=count // WORD, turn_words=grain // WORD), count)

    def add(self, batch: Batch, grain: int) -> "Pool":
        """A batch is whole rounds, which are written where they lie: under `vmap`, too, nothing else is copied."""
        rounds = batch.labels.astype(jnp.int8).reshape(-1, COSETS, grain)
        number = jnp.arange(len(rounds), dtype=jnp.int32)
        starts = jnp.where(number < batch.count // (COSETS * grain), self.size + number * grain, self.labels.shape[1])
        along_cosets = jax.lax.ScatterDimensionNumbers((1, 2), (), (1,))
        labels = jax.lax.scatter(self.labels, starts[:, None], rounds, along_cosets, mode="drop", unique_indices=True)
        return Pool(self.cosets, labels, self.size + batch.count // COSETS)


def _tally_results(*_: Any, thresholds: int) -> tuple[Any, Any]:
    return jax.ShapeDtypeStruct((thresholds + 1,), jnp.float32), jax.ShapeDtypeStruct((), jnp.float32)


@functools.partial(Kernel, results=_tally_results)
def coset_tally(
    hashes: Hashes, coefficients: Array, labels: Labels, size: Array, thresholds: int
) -> tuple[Array, Array]:
    """The `tally` of a polynomial on the pool, and its sum of `|P - y| - 1`."""

    def add_tile(sums: tuple[Array, Array], _: Array, values: Array, y: Array) -> tuple[Array, Array]:
        return sums[0] + tally(values, y, thresholds), sums[1] + ((jnp.abs(values - y) - 1) * jnp.abs(y)).sum()

    none = jnp.zeros(thresholds + 1, jnp.float32), jnp.float32(0)
    return fold_tiles(hashes, coefficients, labels, size, add_tile, none)


@pytree
class Spectra:
    """The transform of a function on each coset of the pool, scaled so that a bucket estimates coefficients."""

    cosets: UInt32[Array, "n cosets"]
    table: Float[Array, "cosets capacity"]
    buckets: Int32[Array, ""]  # how many of the table's columns are in use

    def best_pairs(
        self, left: Sets, lefts: Array, right: Sets, rights: Array, floors: Array, trusted: int, count: int
    ) -> tuple[Array, Array]:
        pairs = hash_sets(self.cosets, left), lefts, hash_sets(self.cosets, right), rights
        return kernels.best_pairs(self.table, self.buckets, *pairs, floors, trusted, TUNING.agreement, count=count)

    def votes(self, hashes: Hashes) -> Float[Array, "terms cosets"]:
        """Each coset's estimate of the coefficient of each set."""
        return self.table.at[self._cells(hashes)].get(mode="promise_in_bounds") * sign(hashes)

    def without(self, hashes: Hashes, coefficients: Float[Array, " terms"]) -> "Spectra":
        terms = -coefficients[:, None] * sign(hashes)
        return replace(self, table=self.table.at[self._cells(hashes)].add(terms, mode="promise_in_bounds"))

    def _cells(self, hashes: Hashes) -> tuple[np.ndarray, Array]:
        return np.arange(COSETS, dtype=np.uint32), bucket(hashes, self.buckets).astype(jnp.uint32)
