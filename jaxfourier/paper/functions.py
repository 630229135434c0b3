"""The two functions that the algorithm can query: the labels y, and the subgradient g = sgn(P - y)."""

from dataclasses import dataclass, replace
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array

from jaxfourier.core.bits import WORD
from jaxfourier.core.drivers import Driver, map_over
from jaxfourier.core.programs import compiled
from jaxfourier.core.sums import Sum
from jaxfourier.fourier.cosets import Coset, bucket, coset_points, hash_sets, sign, whole_cube
from jaxfourier.fourier.evaluation import evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, slots_in_use
from jaxfourier.fourier.transform import Table, fwht


class Function(Protocol):
    """A function from -1 to 1 that is known only through queries. Its values may be random."""

    @property
    def driver(self) -> Driver: ...

    def at(self, points: Points) -> Array:
        """Its values at one batch of points."""

    def on_coset(self, coset: Coset, size: int, passes: int = 1) -> Table:
        """Its mean value at each of a coset's first `size` points, which are all asked `passes` times."""


@dataclass(frozen=True)
class Labels:
    """The oracle, which is asked `batch` points at a time."""

    driver: Driver
    n: int
    batch: int
    table: Table | None = None  # of the whole cube, where it is known and need not be asked again

    def at(self, points: Points) -> Array:
        return self.driver.ask(points, points.count)

    def at_first(self, points: Points, count: int) -> Array:
        """The labels of the first `count` of whole batches of points, as `[batches, batch]`."""

        def of_batch(index: Array) -> Array:
            return self.driver.ask(_batch_of(self.batch, points, index), count - index * self.batch)

        return map_over(self.driver, of_batch, points.count // self.batch)

    def on_coset(self, coset: Coset, size: int, passes: int = 1) -> Table:
        if passes == 1:
            return self._sums(coset, size, 1)
        together = max(self.batch // size, 1)  # a batch goes round a small table several times
        reads, rest = divmod(passes, together)
        sums = self.driver.fold(lambda sums, _: _plus(sums, self._sums(coset, size, together)), Sum.zeros(size), reads)
        if rest:
            sums = _plus(sums, self._sums(coset, size, rest))
        return _mean(passes, sums)

    def on_cube(self) -> Table:
        return self.on_coset(whole_cube(self.n), 1 << self.n) if self.table is None else self.table

    def read_once(self) -> "Labels":
        """The same labels, which must be fixed, with their table."""
        table = self.on_cube()
        self.driver.confirm()
        return replace(self, table=table)

    def _sums(self, coset: Coset, size: int, passes: int) -> Table:
        def of_batch(index: Array) -> Array:
            return self.driver.ask(_coset_batch(self.batch, coset, index), passes * size)

        return _sum_by_place(size, map_over(self.driver, of_batch, max(size // self.batch, 1)))


def subgradient(values: Array, means: Array) -> Array:
    """g = sgn(P - y), a subgradient of the loss `E|P - y|`, averaged over labels y with these means.

    The sign is taken for each label. That of `P - E[y]` would minimise something else.
    """
    return ((1 + means) * jnp.sign(values - 1) + (1 - means) * jnp.sign(values + 1)) / 2


@dataclass(frozen=True)
class Subgradient:
    """g = sgn(P - y). One value of it costs one label, since P is known."""

    p: Polynomial
    labels: Labels

    @property
    def driver(self) -> Driver:
        return self.labels.driver

    def at(self, points: Points) -> Array:
        return _subgradient_at(self.p, points, self.labels.at(points))

    def on_coset(self, coset: Coset, size: int, passes: int = 1) -> Table:
        return _subgradient_on(self.p, coset, self.labels.on_coset(coset, size, passes))


@compiled(static=0)
def _subgradient_at(p: Polynomial, points: Points, labels: Array) -> Array:
    return subgradient(evaluate(p.sets, p.coefficients, points, slots_in_use(p)), labels)


@compiled(static=0)
def _subgradient_on(p: Polynomial, coset: Coset, means: Table) -> Table:
    """On a coset, P is the transform of its buckets."""
    hashes = hash_sets(coset, p.sets)
    buckets = jnp.zeros_like(means).at[bucket(hashes, len(means))].add(p.coefficients * sign(hashes))
    return subgradient(fwht(buckets), means)


@compiled(static=1)
def _batch_of(batch: int, points: Points, index: Array) -> Points:
    return Points(jax.lax.dynamic_slice_in_dim(points.words, index * (batch // WORD), batch // WORD, 1), batch)


@compiled(static=1)
def _coset_batch(batch: int, coset: Coset, index: Array) -> Points:
    return coset_points(coset, index * batch, batch)


@compiled(static=1)
def _sum_by_place(size: int, labels: Array) -> Table:
    return labels.reshape(-1, size).sum(0)


@compiled(static=1)
def _mean(passes: int, sums: Sum) -> Table:
    return sums.total / float(passes)


_plus = compiled(static=0)(Sum.plus)
