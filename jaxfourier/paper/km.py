"""The Kushilevitz-Mansour search with its proven constants, for a signal bounded by 1.

With probability 1 - delta the result Q has (A) `|P_S - Q_S| <= theta` for every set, and
(B) `|P_S| >= theta / 2` for each of its own sets. It hashes, as Goldreich and Levin do, in place of walking
a prefix tree: each round asks a random coset, and then that coset shifted along each variable.
"""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, UInt32

from jaxfourier import kernels
from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.core.pytree import pytree
from jaxfourier.core.sizes import batch_size, power_above, round_up
from jaxfourier.fourier.cosets import Coset, random_coset
from jaxfourier.fourier.polynomial import Polynomial, keep_largest
from jaxfourier.fourier.sets import Sets, group_equal, singletons
from jaxfourier.kernels.bits import TOP_BIT, WORD, words_for


@pytree
class Rounds:
    """Coset number c belongs to round `c // (n + 1)`, and is shifted along variable `c % (n + 1) - 1`."""

    cosets: Int32[Array, ""]  # read so far
    heaviest: Int32[Array, " capacity"]  # this round's buckets
    values: Float[Array, " capacity"]
    sets: UInt32[Array, "rounds capacity words"]
    heavy: Bool[Array, "rounds capacity"]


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

    @property
    def queries(self) -> int:
        return self.rounds * (self.n + 1) * self.buckets + self.samples

    def blank(self) -> Rounds:
        shape, none = (self.rounds, self.capacity), jnp.zeros(self.capacity, jnp.int32)
        sets = jnp.zeros((*shape, words_for(self.n)), jnp.uint32)
        return Rounds(jnp.int32(0), none, none.astype(jnp.float32), sets, jnp.zeros(shape, bool))

    def coset(self, key: Array, rounds: Rounds) -> Coset:
        number, shift = jnp.divmod(rounds.cosets, self.n + 1)
        shifted = jnp.arange(self.n) == shift - 1
        return random_coset(jax.random.fold_in(key, number), self.n) ^ jnp.where(shifted, TOP_BIT, 0)

    def read(self, rounds: Rounds, buckets: Float[Array, " buckets"]) -> Rounds:
        """Variable i is in a bucket's set if shifting the coset along i negates the bucket."""
        number, shift = jnp.divmod(rounds.cosets, self.n + 1)
        heaviest = jnp.where(
            shift == 0, kernels.largest(buckets, len(buckets), count=self.capacity)[1], rounds.heaviest
        )
        values = jnp.where(shift == 0, buckets[heaviest], rounds.values)
        members = jnp.where((buckets[heaviest] * values < 0)[:, None], singletons(shift - 1, self.n), 0)
        heavy = rounds.heavy.at[number].set(jnp.abs(values) >= self.theta / 2)
        return Rounds(rounds.cosets + 1, heaviest, values, rounds.sets.at[number].add(members), heavy)

    def candidates(self, rounds: Rounds) -> tuple[Sets, Array]:
        """The sets of the heavy buckets, each once, moved to the front; and how many they are."""
        sets, heavy = rounds.sets.reshape(-1, rounds.sets.shape[-1]), rounds.heavy.ravel()
        order, starts = group_equal(sets)
        group = jnp.cumsum(starts) - 1
        first_of_heavy = starts & jnp.zeros_like(heavy).at[group].max(heavy[order])[group]
        (places,) = jnp.nonzero(first_of_heavy, size=len(sets))
        return sets[order[places]], first_of_heavy.sum(dtype=jnp.int32)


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

    @property
    def queries(self) -> int:
        return self.passes << self.n


Search = HashedSearch | ExactSearch


def proven_search(n: int, theta: float, delta: float) -> Search:
    """The cheaper of the two searches that earn (A) and (B)."""
    rounds = max(math.ceil(math.log2(2 / (theta**2 * delta))), 1)
    buckets = max(power_above(2 * (n + 4) / theta**2), WORD)
    samples = 32 * math.log(16 * rounds / min(theta**2 * delta, 1)) / theta**2
    batch = batch_size(n, min(power_above(samples / 8), buckets))
    hashed = HashedSearch(n, theta, buckets, rounds, round_up(samples, batch), batch)
    if n > LARGEST_DENSE_N:
        return hashed
    exact = ExactSearch(n, theta, passes_needed(n, theta, delta))
    return exact if exact.queries <= hashed.queries else hashed


def passes_needed(n: int, theta: float, delta: float) -> int:
    """Over the cube, for Hoeffding's bound to put every estimate from random labels within theta / 4."""
    return math.ceil(32 * math.log((2 << n) / delta) / theta**2 / (1 << n))


def keep_large(estimates: Polynomial, theta: Array | float, capacity: int) -> Polynomial:
    """Estimates within theta / 4 earn (A) and (B), once those below 3 * theta / 4 are dropped."""
    large = jnp.where(jnp.abs(estimates.coefficients) >= 0.75 * theta, estimates.coefficients, 0)
    return keep_largest(Polynomial(estimates.sets, large, estimates.n), capacity)


def delta_of_each_km(delta: float, steps: int) -> float:
    return delta / (2 * steps)
