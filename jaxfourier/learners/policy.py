"""The default sparse method's decisions: what to ask next, and when to stop.

While growth pays, nothing is asked. When it stalls, the run does the cheapest thing that can help:
decode a heavy bucket, or enlarge the pool until its noise is below the resolution that t and eps call
for. Then it narrows the Huber loss towards the absolute loss. With nothing left to do, it has converged.
"""

import math

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.huber import Survey
from jaxfourier.learners.method import Goal
from jaxfourier.search import decoding
from jaxfourier.search.growth import noise_ceiling
from jaxfourier.search.pool import COSETS, Pool

WIDEST = 0.5  # of the Huber loss
_NARROWING = 4
_TRIES_PER_PEAK = 4
_POINTS_PER_TERM = 8  # on each coset; with fewer, the fit is to the pool rather than to the function
_FEWEST_LEAVES = 16  # a smaller t needs the same resolution, since one missed term can cost eps
_COARSEST_EPS = 0.1  # a coarser resolution could miss every term of a tree
_GUESSES_PER_LEAF = 16  # times n: about how many sets one growth scores
_MOST_GUESSES = 1 << 18  # more barely raise the noise, and are not worth a larger plan


@pytree
class Findings:
    """What one fit and growth showed about the gradient."""

    survey: Survey
    peaks: decoding.Peaks
    peak_in_two: Float[Array, ""]
    noise: Float[Array, ""]  # the standard error of one coefficient
    pressure: Float[Array, ""]  # the Lagrange multiplier of the L1 constraint
    promise: Float[Array, ""]  # the L2 norm on the sets just found
    terms: Int32[Array, ""]  # kept after the fit
    live: Int32[Array, ""]  # with those just found
    full: Bool[Array, ""]
    exact: Bool[Array, ""]  # the pool holds every label


@pytree
class Orders:
    """What the next step asks and fits, and what the policy remembers."""

    pool_size: Int32[Array, ""]
    decode: Bool[Array, ""]
    peaks: decoding.Peaks
    prefix: Int32[Array, ""]
    width: Float[Array, ""]
    loss_to_beat: Float[Array, ""]  # smoothed; infinite when the pool or the width is new
    tries: Int32[Array, ""]  # at a heavy bucket, since the last progress
    confirming: Bool[Array, ""]  # the last fit looked perfect, and new points are to bear it out
    verdict: Int32[Array, ""]  # the status, should the run end now


def first_orders(n: int, pool_size: int) -> Orders:
    no_buckets = jnp.zeros(decoding.PEAKS, jnp.uint32)
    return Orders(
        pool_size=jnp.int32(pool_size),
        decode=jnp.bool(False),
        peaks=decoding.Peaks(jnp.zeros(n, jnp.uint32), no_buckets, no_buckets.astype(jnp.float32)),
        prefix=jnp.int32(pool_size),
        width=jnp.float32(WIDEST),
        loss_to_beat=jnp.float32(jnp.inf),
        tries=jnp.int32(0),
        confirming=jnp.bool(False),
        verdict=jnp.int32(Status.CONVERGED),
    )


def pool_needed(n: int, t: float, eps: float) -> float:
    """The points on each coset at which even a gradient of pure noise is resolved."""
    return (
        2
        * math.log(min(_GUESSES_PER_LEAF * t * n, _MOST_GUESSES))
        * max(t, _FEWEST_LEAVES)
        / (2 * min(eps, _COARSEST_EPS)) ** 2
        / COSETS
    )


def decide(
    goal: Goal, pool: Pool, last: Orders, found: Findings, batch: int, calls_left: Array
) -> tuple[Orders, Int32[Array, ""]]:
    """The next orders, and the run's status."""
    survey, size, n = found.survey, pool.size, pool.cosets.shape[1]
    largest = pool.labels.shape[1]
    leaves = jnp.maximum(goal.t, _FEWEST_LEAVES)
    target = 2 * jnp.minimum(goal.eps, _COARSEST_EPS) / jnp.sqrt(leaves)  # the coefficient to tell from noise
    visible = found.noise * noise_ceiling(jnp.minimum(_GUESSES_PER_LEAF * goal.t * n, _MOST_GUESSES))
    gain = last.loss_to_beat - survey.smooth_loss
    stalled = (found.promise < 2 * jnp.maximum(visible, target)) | (gain < goal.eps / 40)
    searching = stalled & (last.width == WIDEST) & ~found.full
    blurred = searching & (visible > target)
    # Too few samples for the terms held, or to meet a region of mass eps.
    crowded = ((_POINTS_PER_TERM * found.live > size) | (pool.samples * goal.eps < 8)) & ~found.exact

    perfect = (survey.loss < goal.eps / 2) & ~crowded

    # A heavy bucket is a set that growth cannot reach, or an accident that a larger pool removes.
    peak = jnp.abs(found.peaks.values[0]) - found.pressure
    by_chance = found.noise * COSETS**0.5 * (noise_ceiling(size) + 0.5)
    trying = searching & ~perfect & (last.tries < _TRIES_PER_PEAK)
    heavy = trying & (peak > jnp.maximum(by_chance, target))
    # Two cosets may both miss a small subcube. Then only the other two see what is wrong there.
    suspect = heavy | (trying & (found.peak_in_two - found.pressure > 2 * jnp.maximum(by_chance, target)))
    queries_left = calls_left.astype(jnp.float32) * batch
    prefix = decoding.prefix_length(found.peaks, survey.spread, last.tries // 2)
    cost = prefix.astype(jnp.float32) * decoding.least_tests(n)
    cut = (cost > queries_left) & (prefix > WORD)  # a doubtful decoding is better than none
    prefix, cost = jnp.where(cut, prefix // 2, prefix), jnp.where(cut, cost / 2, cost)
    affordable_size = jnp.minimum(size // batch + calls_left // COSETS, largest // batch) * batch
    can_enlarge = (affordable_size > size) & ~found.exact
    last_chance = ~can_enlarge | (cost + pool.samples > queries_left)
    its_turn = ~last.decode & ((cost <= pool.samples) | (~blurred & (last.tries > 0)))
    # One such term can cost eps. And a Boolean function in the ball may have no coefficient above 1 / t.
    worth_it = (peak > jnp.minimum(1.5 * goal.eps, 1 / leaves)) | (cost <= 2 * pool.samples)
    wants_decoding = heavy & worth_it & (its_turn | last_chance)
    decode = wants_decoding & (cost <= queries_left)

    # A perfect fit may be to the accidents of a few cosets, so it has to survive new points.
    solved = perfect & (last.confirming | ~can_enlarge)
    wants_samples = ~decode & (blurred | crowded | suspect | perfect)
    factor = jnp.where(crowded | suspect, 2, jnp.clip(1.1 * (visible / target) ** 2, 1.25, 2))
    wanted_size = jnp.ceil(size.astype(jnp.float32) * factor / batch).astype(jnp.int32) * batch
    enlarge = wants_samples & can_enlarge

    idle = stalled & ~decode & ~enlarge
    narrowest = jnp.minimum(2 * goal.eps, WIDEST)
    over = solved | (idle & (last.width <= narrowest))

    unpaid = idle & (blurred | crowded)
    out_of_queries = (idle & wants_decoding) | (unpaid & (calls_left < COSETS))
    gain_refused = found.promise**2 / (2 * jnp.maximum(survey.curvature, 1))
    out_of_room = unpaid | (idle & found.full & (gain_refused > goal.eps / 2))
    verdict = jnp.where(out_of_room, Status.CAPACITY_FULL.value, last.verdict)
    verdict = jnp.where(
        out_of_queries | (last.verdict == Status.BUDGET_SPENT.value), Status.BUDGET_SPENT.value, verdict
    )
    verdict = jnp.where(solved, Status.CONVERGED.value, verdict)
    orders = Orders(
        pool_size=jnp.where(enlarge, jnp.minimum(wanted_size, affordable_size), size),
        decode=decode,
        peaks=found.peaks,
        prefix=prefix,
        width=jnp.where(idle, jnp.maximum(last.width / _NARROWING, narrowest), last.width),
        loss_to_beat=jnp.where(stalled | enlarge, jnp.inf, survey.smooth_loss),
        tries=jnp.where(~stalled & jnp.isfinite(gain), 0, last.tries + (decode | suspect & ~blurred)),
        confirming=perfect,
        verdict=verdict,
    )
    return orders, jnp.where(over, verdict, RUNNING)
