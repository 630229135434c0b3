"""A probe: one coset, whose heavy buckets are the sets that growth cannot reach. And how to read them cheaply.

Moving the coset along a direction negates a bucket if its set overlaps the direction oddly. Each direction is
asked on only a short stretch of the coset, where several heavy buckets fold into one. Their sizes are known, so
their signs can still be told apart, by trying them all, as long as no two choices of signs give nearly one sum.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt32

from jaxfourier.core.pytree import pytree
from jaxfourier.kernels.bits import pack
from jaxfourier.fourier.transform import HIGHEST
from jaxfourier.search.coset import Coset, bucket, hash_sets, sign_at
from jaxfourier.search.growth import noise_ceiling
from jaxfourier.search.lean.model import Model
from jaxfourier.search.lean.syndromes import Code

PEAKS = 256
_MATES = 7  # other peaks whose signs are tried along with a peak's own
_SIGNS = np.array(list(itertools.product((-1, 1), repeat=_MATES)), np.float32).T
_CHANGES = np.array(list(itertools.product((-1, 0, 1), repeat=_MATES)), np.float32).T
_ROUNDING = 1e-7  # of a bucket, for labels of size up to 1
_QUARTILE = 0.6745  # the median size of a standard normal variable


@pytree
class Probe:
    coset: Coset
    table: Float[Array, " capacity"]  # the buckets of the labels
    size: Int32[Array, ""]  # a power of two


@pytree
class Peaks:
    """The buckets of the residual that stand above its noise, heaviest first, and then zeros."""

    buckets: UInt32[Array, " peaks"]
    values: Float[Array, " peaks"]
    floor: Float[Array, ""]  # the noise in one bucket
    rest: Float[Array, ""]  # the energy of all the other buckets


@pytree
class Reading:
    """The most fruitful way to decode some peaks."""

    length: Int32[Array, ""]  # points for each direction
    share: Float[Array, ""]  # of the peaks that it should read, where those below theta count for less
    typical: Float[Array, ""]  # the size of those


def find_peaks(probe: Probe, model: Model) -> Peaks:
    p = model.polynomial
    hashes = hash_sets(probe.coset, p.sets)
    table = probe.table.at[bucket(hashes, probe.size)].add(-p.coefficients * sign_at(hashes, 0))
    in_use = jnp.arange(len(table)) < probe.size
    sizes = jnp.where(in_use, jnp.abs(table), 0)
    some = jnp.sort(jnp.where(in_use, sizes, jnp.inf)[:PEAKS])
    floor = jnp.maximum(some[jnp.minimum(probe.size, PEAKS) // 2] / _QUARTILE, _ROUNDING)
    tops, buckets = jax.lax.top_k(sizes, PEAKS)
    bar = jnp.maximum(floor * (noise_ceiling(probe.size) + 0.5), tops[-1])
    rest = jnp.square(jnp.where(sizes > bar, 0, sizes)).sum() + _ROUNDING**2 * probe.size
    return Peaks(buckets.astype(jnp.uint32), jnp.where(tops > bar, table[buckets], 0), floor, rest)


def _mates(peaks: Peaks, length: Array) -> tuple[Float[Array, "peaks mates"], Float[Array, " peaks"]]:
    """The heaviest peaks that fold onto each one in a stretch of this length, and the energy of any more."""
    folded = bucket(peaks.buckets, length)
    others = jnp.where((folded[:, None] == folded) & ~np.eye(PEAKS, dtype=bool), jnp.abs(peaks.values), 0)
    sizes, _ = jax.lax.top_k(others, _MATES + 1)
    return sizes[:, :-1], jnp.square(jnp.where(others > sizes[:, -1:], 0, others)).sum(1)


def plan_reading(peaks: Peaks, size: Array, directions: Array, theta: Array, budget: Array) -> Reading:
    """Of those that take at most `budget` points."""
    sizes = jnp.abs(peaks.values)
    stakes = jnp.minimum(sizes / theta, 1) ** 2
    stakes /= jnp.maximum(stakes.sum(), 1e-30)
    # A bucket that holds two sets changes size as the coset moves, which spoils all that fold onto it.
    alone = 1 - jnp.sign(sizes).sum() / (2 * size)

    def consider(bits: Array, best: tuple[Array, Reading]) -> tuple[Array, Reading]:
        length = jnp.int32(1) << bits
        mates, untried = _mates(peaks, length)
        gap = jnp.abs(sizes[:, None] + jnp.matmul(mates, _CHANGES, precision=HIGHEST)).min(1)
        legible = gap > noise_ceiling(4 * directions) * jnp.sqrt(peaks.rest / length + untried)
        shares = legible * stakes * alone ** (1 + jnp.sign(mates).sum(1))
        share = shares.sum()
        cost = length * directions.astype(jnp.float32)
        rate = jnp.where(cost <= budget, share / (cost + size), 0)
        this = rate, Reading(length, share, (shares * sizes).sum() / jnp.maximum(share, 1e-30))
        return jax.tree.map(lambda new, old: jnp.where(rate > best[0], new, old), this, best)

    nothing = jnp.float32(0), Reading(jnp.int32(1), jnp.float32(0), jnp.float32(0))
    lengths = jnp.where(sizes[0] > 0, 32 - jax.lax.clz(size), 0)
    return jax.lax.fori_loop(jnp.int32(0), lengths, consider, nothing)[1]


def read_peaks(
    probe: Probe, peaks: Peaks, length: Array, moved: Float[Array, "n peaks"], code: Code | None, coded: Array
) -> tuple[UInt32[Array, "peaks words"], Bool[Array, " peaks"]]:
    """The set in each peak, from its folded bucket after each move, and whether it could be read."""
    sums = jnp.matmul(_mates(peaks, length)[0], _SIGNS, precision=HIGHEST)

    def negated(values: Array) -> Array:
        kept, flipped = (jnp.abs((values - own)[:, None] - sums).min(1) for own in (peaks.values, -peaks.values))
        return flipped < kept

    members, valid = jax.lax.map(negated, moved).T, peaks.values != 0
    if code:
        small, exists = jax.vmap(code.decode)(members[:, : code.length])
        if code.covered < code.n:  # the last variable is in a set that would otherwise miss its bucket
            small = small.at[:, -1].set(
                (hash_sets(probe.coset, pack(small)) ^ peaks.buckets) % probe.size.view("u4") != 0
            )
        members, valid = jnp.where(coded, small, members), valid & (exists | ~coded)
    return pack(members), valid


def add_peaks(model: Model, probe: Probe, peaks: Peaks, sets: Array, valid: Array) -> tuple[Model, Array]:
    """The model with the sets that hash to their own peaks, and the energy of those."""
    hashes, held = jnp.split(hash_sets(probe.coset, jnp.concatenate([sets, model.polynomial.sets])), [PEAKS])
    found = valid & (bucket(hashes, probe.size) == peaks.buckets.astype(jnp.int32))
    slots = jnp.arange(len(held), dtype=jnp.int32)
    slots = jnp.where((hashes[:, None] == held) & (slots < model.live), slots, -1).max(1)
    more = model.with_decoded(sets, slots, peaks.values * sign_at(hashes, 0), found, peaks.floor)
    return more, jnp.square(jnp.where(found, peaks.values, 0)).sum()
