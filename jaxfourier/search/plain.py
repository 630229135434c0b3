"""The Kushilevitz-Mansour search with its proven constants, for a signal bounded by 1.

With probability 1 - delta the result Q has (A) `|P_S - Q_S| <= theta` for every set, and
(B) `|P_S| >= theta / 2` for each of its own sets. It hashes, as Goldreich and Levin do, in place of walking
a prefix tree.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree, static
from jaxfourier.core.sizes import power_above, round_up
from jaxfourier.kernels.bits import WORD, words_for
from jaxfourier.fourier.evaluation import correlate, evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, from_spectrum, keep_largest, slots_in_use
from jaxfourier.fourier.sets import Sets, group_equal, singletons
from jaxfourier.fourier.transform import fwht
from jaxfourier.search.coset import (
    OFFSET,
    Coset,
    ask_coset,
    batch_size,
    bucket,
    hash_sets,
    random_coset,
    sign_at,
    whole_cube,
)
from jaxfourier.search.exact import analyse


@pytree
class Signal:
    """The function to search: `link(P(x), y)`, for a polynomial P that we hold and the oracle's label y."""

    known: Polynomial
    link: Callable[[Array, Array], Array] = static()

    def on_coset(self, driver: Driver, ledger: Ledger, coset: Coset, size: int) -> tuple[Array, Ledger]:
        """Its buckets."""
        labels, ledger = ask_coset(driver, ledger, coset, size)
        return self._buckets(coset, labels), ledger

    @jax.jit
    def at(self, points: Points, labels: Array) -> Array:
        p = self.known
        return self.link(evaluate(p.sets, p.coefficients, points, slots_in_use(p)), labels)

    @jax.jit
    def _buckets(self, coset: Coset, labels: Array) -> Array:
        hashes = hash_sets(coset, self.known.sets)
        table = jnp.zeros_like(labels).at[bucket(hashes, len(labels))].add(self.known.coefficients * sign_at(hashes, 0))
        return analyse(self.link(fwht(table), labels))


@dataclass(frozen=True)
class HashedSearch:
    n: int
    theta: float
    buckets: int
    rounds: int
    samples: int
    batch: int

    @property
    def capacity(self) -> int:
        """By Parseval's identity, at most this many coefficients, or buckets, reach theta / 2."""
        return min(math.ceil(4 / self.theta**2), self.buckets)

    @property
    def words_held(self) -> int:
        return 4 * self.buckets + 4 * self.rounds * self.capacity * (1 + words_for(self.n))

    def queries(self, random: bool) -> int:
        return self.rounds * (self.n + 1) * self.buckets + self.samples

    def run(self, driver: Driver, ledger: Ledger, key: Array, signal: Signal) -> tuple[Polynomial, Ledger]:
        hash_key, sample_key = jax.random.split(key)

        def add_round(index: Array, state: tuple[Array, Array, Ledger]) -> tuple[Array, Array, Ledger]:
            coset = random_coset(jax.random.fold_in(hash_key, index), self.n)
            sets, heavy, ledger = self._decode(driver, state[2], signal, coset)
            return state[0].at[index].set(sets), state[1].at[index].set(heavy), ledger

        shape = self.rounds, self.capacity
        start = jnp.zeros((*shape, words_for(self.n)), jnp.uint32), jnp.zeros(shape, bool), ledger
        sets, heavy, ledger = driver.repeat(self.rounds, add_round, start)
        sets, live = _distinct(sets.reshape(-1, sets.shape[-1]), heavy.ravel())

        def add_batch(index: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
            points = Points.uniform(jax.random.fold_in(sample_key, index), self.n, self.batch)
            labels, ledger = driver.ask(state[1], points)
            return state[0] + correlate(sets, signal.at(points, labels), points, live), ledger

        start_sums = jnp.zeros(len(sets), jnp.float32), ledger
        sums, ledger = driver.repeat(self.samples // self.batch, add_batch, start_sums)
        estimates = jnp.where(jnp.arange(len(sets)) < live, sums / self.samples, 0)
        return _keep_large(Polynomial(sets, estimates, self.n), self.theta, self.capacity), ledger

    def _decode(
        self, driver: Driver, ledger: Ledger, signal: Signal, coset: Coset
    ) -> tuple[Sets, Bool[Array, " capacity"], Ledger]:
        """Variable i is in a bucket's set if shifting the coset along i negates the bucket."""
        buckets, ledger = signal.on_coset(driver, ledger, coset, self.buckets)
        sizes, heaviest = jax.lax.top_k(jnp.abs(buckets), self.capacity)

        def read_variable(i: Array, state: tuple[Sets, Ledger]) -> tuple[Sets, Ledger]:
            shifted, ledger = signal.on_coset(driver, state[1], _shift(coset, i), self.buckets)
            return _add_variable(state[0], i, self.n, heaviest, buckets, shifted), ledger

        empty = jnp.zeros((self.capacity, words_for(self.n)), jnp.uint32)
        sets, ledger = driver.repeat(self.n, read_variable, (empty, ledger))
        return sets, sizes >= self.theta / 2, ledger


@dataclass(frozen=True)
class ExactSearch:
    """The whole transform, where that takes fewer queries than hashing. Random labels need `passes` passes."""

    n: int
    theta: float
    passes: int

    @property
    def capacity(self) -> int:
        return min(math.ceil(4 / self.theta**2), 1 << self.n)

    @property
    def words_held(self) -> int:
        return 4 << self.n

    def queries(self, random: bool) -> int:
        return (self.passes if random else 1) << self.n

    def run(self, driver: Driver, ledger: Ledger, key: Array, signal: Signal) -> tuple[Polynomial, Ledger]:
        passes = self.passes if driver.oracle.random else 1

        def add_pass(_: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
            buckets, ledger = signal.on_coset(driver, state[1], whole_cube(self.n), 1 << self.n)
            return state[0] + buckets, ledger

        total, ledger = driver.repeat(passes, add_pass, (jnp.zeros(1 << self.n, jnp.float32), ledger))
        return _keep_large(from_spectrum(total / passes), self.theta, self.capacity), ledger


Search = HashedSearch | ExactSearch


def proven_search(n: int, theta: float, delta: float) -> Search:
    """The cheaper of the two searches that earn (A) and (B)."""
    rounds = max(math.ceil(math.log2(2 / (theta**2 * delta))), 1)
    buckets = max(power_above(2 * (n + 4) / theta**2), WORD)
    samples = 32 * math.log(16 * rounds / min(theta**2 * delta, 1)) / theta**2
    batch = batch_size(n, max(power_above(samples / 8), WORD))
    hashed = HashedSearch(n, theta, buckets, rounds, round_up(samples, batch), batch)
    if n > LARGEST_DENSE_N:
        return hashed
    exact = ExactSearch(n, theta, passes_needed(n, theta, delta))
    return exact if exact.queries(random=True) <= hashed.queries(random=True) else hashed


def passes_needed(n: int, theta: float, delta: float) -> int:
    """Over the cube, for Hoeffding's bound to put every estimate from random labels within theta / 4."""
    return math.ceil(32 * math.log((2 << n) / delta) / theta**2 / (1 << n))


@jax.jit
def _shift(coset: Coset, variable: Array) -> Coset:
    return coset.at[variable].set(coset[variable] ^ OFFSET)


@jax.jit(static_argnums=2)
def _add_variable(sets: Sets, variable: Array, n: int, heaviest: Array, buckets: Array, shifted: Array) -> Sets:
    negated = shifted[heaviest] * buckets[heaviest] < 0
    return sets | jnp.where(negated[:, None], singletons(variable, n), 0)


@jax.jit
def _distinct(sets: Sets, wanted: Bool[Array, " terms"]) -> tuple[Sets, Array]:
    """The wanted sets, each once, moved to the front; and how many they are."""
    order, starts = group_equal(sets)
    group = jnp.cumsum(starts) - 1
    first_of_wanted = starts & jnp.zeros_like(wanted).at[group].max(wanted[order])[group]
    (places,) = jnp.nonzero(first_of_wanted, size=len(sets))
    return sets[order[places]], first_of_wanted.sum(dtype=jnp.int32)


@jax.jit(static_argnums=2)
def _keep_large(p: Polynomial, theta: float, capacity: int) -> Polynomial:
    large: Float[Array, " terms"] = jnp.where(jnp.abs(p.coefficients) >= 0.75 * theta, p.coefficients, 0)
    return keep_largest(Polynomial(p.sets, large, p.n), capacity)
