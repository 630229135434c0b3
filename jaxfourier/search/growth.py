"""Growth: guess sets near those already held, and keep those that the answers so far bear out."""

import functools
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt32

from jaxfourier.core.pytree import pytree
from jaxfourier.core.sizes import power_below
from jaxfourier.kernels.bits import hashed_words, xor_reduce
from jaxfourier.fourier.evaluation import weigh_members
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.fourier.sets import Sets, singletons
from jaxfourier.search.coset import hash_sets

_JUNTA_HALF = 8  # every set of the 2 * 8 most influential variables is scored
_DETOUR_TERMS = 64
_GUESSES_PER_BLOCK = 1 << 19  # what stays in the cache
_HEAT = 8  # guesses first compete in heats of this many, which makes `top_k` as many times cheaper


Scores = tuple[Float[Array, "left right"], Bool[Array, "left right"]]


class Scorer(Protocol):
    """Estimates the coefficient of each set `left ^ right`, and says whether the estimate can be believed."""

    def pairs(self, left: Sets, right: Sets) -> Scores: ...

    def neighbours(self, right: Sets) -> Scores:
        """`left` is each single variable, and then the empty set."""


@pytree
class Guesses:
    """Sets with the sizes of their estimated coefficients, largest first. Size 0 marks an empty slot."""

    sets: Sets
    sizes: Float[Array, " terms"]


def noise_ceiling(guesses: Array | int) -> Array:
    """How many standard errors the largest of that many estimates of zero reaches."""
    return jnp.sqrt(2 * jnp.log(jnp.maximum(jnp.asarray(guesses, jnp.float32), 16)))


def grow(
    seed: UInt32[Array, ""],
    scorer: Scorer,
    held: Polynomial,
    live: Int32[Array, ""],
    leads: Sets,
    noise: Float[Array, ""],
    least: Float[Array, ""],
    every_pair: bool = False,
) -> Guesses:
    """New sets whose coefficients exceed both `least` and what `noise` (one standard error) explains.

    `held` has its `live` terms first, largest first. The guesses are: each held set, each lead, and each
    large held set with one influential variable toggled, all with any one variable toggled; and the largest
    held set with any of the most influential variables toggled. With `every_pair`, all sets of two as well.
    """
    n, capacity = held.n, len(held.sets)
    count = max(capacity // 4, min(capacity, 64))
    # Influence is taken relative to the largest set, so that a parity that multiplies everything is ignored.
    anchor = held.sets[0]
    influence = weigh_members(held.sets ^ anchor, jnp.abs(held.coefficients), n)
    influential = singletons(jax.lax.top_k(influence, min(2 * _JUNTA_HALF, n))[1], n)

    def floor(guesses: Array | int) -> Array:
        return jnp.maximum(noise * noise_ceiling(guesses), least)

    near = live + len(leads)
    detours = _detours(seed, held, live, influential)
    far = jnp.minimum(live * len(influential), len(detours))
    if every_pair:
        detours, far = jnp.concatenate([singletons(jnp.arange(n), n), detours]), far + n
    bases = jax.lax.dynamic_update_slice_in_dim(jnp.concatenate([leads, held.sets, detours]), detours, near, 0)
    place = jnp.arange(len(bases))
    floors = jnp.where(place < near, floor(near * n), jnp.where(place < near + far, floor(far * n), jnp.inf))
    neighbours = _best_neighbours(scorer, n, bases, floors, len(leads), near + far, count)
    junta = _best_in_junta(scorer, anchor, influential, floor(1 << len(influential)), count)

    sets = jnp.concatenate([neighbours.sets, junta.sets])
    sizes = jnp.concatenate([neighbours.sizes, junta.sizes])
    sizes, best = jax.lax.top_k(jnp.where(_is_new(~seed, sets, held, live), sizes, 0), count)
    return Guesses(sets[best], sizes)


def _detours(seed: UInt32[Array, ""], held: Polynomial, live: Array, influential: Sets) -> Sets:
    """Stepping stones to sets two variables away from the support."""
    terms = jnp.arange(min(_DETOUR_TERMS, len(held.sets)), dtype=jnp.int32)
    # Where there are too many terms, a different sample of them each time, denser among the large.
    luck = hashed_words(seed, len(terms)).astype(jnp.float32) * 2.0**-32
    spare = jnp.maximum(live - len(terms), 0).astype(jnp.float32)
    terms += (spare * ((terms.astype(jnp.float32) + luck) / len(terms)) ** 2).astype(jnp.int32)
    return (held.sets[terms, None] ^ influential).reshape(-1, influential.shape[1])


def _best_pairs(
    estimates: Scores, floor: Array, trusted: Array | bool, count: int
) -> tuple[Float[Array, " count"], Int32[Array, " count"], Int32[Array, " count"]]:
    """The largest believable coefficients among all `left ^ right`: their sizes, and places in each list."""
    mean, believable = estimates
    scores = jnp.where((jnp.abs(mean) > floor) & (trusted | believable), jnp.abs(mean), 0).ravel()

    heat = _HEAT if len(scores) >= 4 * _HEAT * count else 1
    # Positive floats order like their bits, so each score can carry its lane in the lowest of them.
    lanes = scores.view(jnp.int32).reshape(heat, -1) & -heat
    winners = functools.reduce(jnp.maximum, [lane | index for index, lane in enumerate(lanes)])
    sizes, place = jax.lax.top_k((winners & -heat).view(jnp.float32), min(count, len(winners)))
    place += (winners[place] & (heat - 1)) * len(winners)
    return sizes, place // mean.shape[1], place % mean.shape[1]


def _best_neighbours(
    scorer: Scorer, n: int, bases: Sets, floors: Array, leads: int, live: Array, count: int
) -> Guesses:
    each = min(max(power_below(_GUESSES_PER_BLOCK / n), 32), 256)  # bases in a block
    padding = -len(bases) % each
    blocks = jnp.pad(bases, [(0, padding), (0, 0)]).reshape(-1, each, bases.shape[1])
    floors = jnp.pad(floors, (0, padding), constant_values=jnp.inf).reshape(-1, each)

    def keep_best(block: Array, best: Guesses) -> Guesses:
        is_lead = (block == 0) & (jnp.arange(each) < leads)
        trusted = is_lead & (jnp.arange(n + 1) == n)[:, None]  # decoding vouches for it already
        sizes, variable, base = _best_pairs(scorer.neighbours(blocks[block]), floors[block], trusted, min(count, 256))
        sets = jnp.concatenate([best.sets, blocks[block][base] ^ singletons(variable, n)])
        sizes, place = jax.lax.top_k(jnp.concatenate([best.sizes, sizes]), count)
        return Guesses(sets[place], sizes)

    none = Guesses(jnp.zeros((count, bases.shape[1]), jnp.uint32), jnp.zeros(count, jnp.float32))
    return jax.lax.fori_loop(jnp.int32(0), -(-live // each), keep_best, none)


def _best_in_junta(scorer: Scorer, anchor: Array, variables: Sets, floor: Array, count: int) -> Guesses:
    half = len(variables) // 2
    major, minor = _span(variables[:half]) ^ anchor, _span(variables[half:])
    # With the minor variables first, the guesses of one heat differ only in the least influential ones.
    sizes, in_minor, in_major = _best_pairs(scorer.pairs(minor, major), floor, False, count)
    return Guesses(major[in_major] ^ minor[in_minor], sizes)


def _span(generators: Sets) -> Sets:
    chosen = np.arange(1 << len(generators), dtype="u4")[:, None] >> np.arange(len(generators), dtype="u4") & 1
    return xor_reduce(chosen[..., None] * generators, 1)


def _is_new(seed: UInt32[Array, ""], sets: Sets, held: Polynomial, live: Array) -> Bool[Array, " terms"]:
    """Whether each set is neither held nor a repeat of an earlier one. A rare false alarm lasts one call."""
    salt = hashed_words(seed, held.n)
    prints = hash_sets(salt, jnp.concatenate([held.sets, sets]))
    place = jnp.arange(len(prints), dtype=jnp.int32)
    counts = (place < live) | (place >= len(held.sets))
    cells = 32 * len(prints)
    cell = (prints % cells).astype(jnp.int32)
    first = jnp.full(cells, len(prints), jnp.int32).at[cell].min(jnp.where(counts, place, len(prints)))
    return (first[cell] == place)[len(held.sets) :]
