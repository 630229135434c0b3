"""The default plan's decisions: what to do after each step, and when to stop.

While growth pays, nothing is asked. When it stalls, the run does the cheapest thing that can help: decode a heavy
bucket, or enlarge the pool until nothing that matters can hide in its noise. Then it narrows the Huber loss towards
the absolute loss. With nothing left to do, it has converged.
"""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.learner import first_that_holds
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import Status
from jaxfourier.core.tuning import TUNING
from jaxfourier.kernels import COSETS
from jaxfourier.search.decoding import noise_level
from jaxfourier.search.noise import noise_ceiling

Flag = Bool[Array, ""]
Number = Float[Array, ""]


class Action(enum.IntEnum):
    GROW = 0  # fit and grow again, on the same points
    DECODE = 1
    ENLARGE = 2
    NARROW = 3
    STOP = 4


@dataclass(frozen=True)
class Facts:
    solved: Flag  # the loss is near zero, and stayed so on new points
    can_decode: Flag  # a heavy bucket is worth its price, and the budget pays it
    wants_points: Flag
    can_enlarge: Flag
    stalled: Flag
    narrowest: Flag


TRANSITIONS: tuple[tuple[Action, Callable[[Facts], Any]], ...] = (
    (Action.STOP, lambda now: now.solved),
    (Action.DECODE, lambda now: now.can_decode),
    (Action.ENLARGE, lambda now: now.wants_points & now.can_enlarge),
    (Action.GROW, lambda now: ~now.stalled),
    (Action.NARROW, lambda now: ~now.narrowest),
    (Action.STOP, lambda now: True),
)


@pytree
class Findings:
    """What one fit and growth showed, about the Huber gradient g."""

    loss: Number
    smooth_loss: Number
    error: Number  # of P's sign, on the pool
    curvature: Number  # the mean second derivative of the smoothed loss
    noise: Number  # the standard error of one coefficient of g
    multiplier: Number  # Lagrange's, of the L1 constraint: the size of coefficient that a new set must beat
    new_norm: Number  # the L2 norm of g on the sets just found
    peak: Number  # the bucket that all cosets but one can match
    peak_in_two: Number
    decoding_cost: Number  # infinite if no peak can be read
    terms: Int32[Array, ""]  # kept after the fit
    live: Int32[Array, ""]  # with those just found
    full: Flag
    exact: Flag  # the pool holds every label


@pytree
class Memory:
    aim: Number  # eps, or less while a proof wants a better fit
    width: Number  # of the Huber loss
    loss_to_beat: Number  # smoothed; infinite when the pool or the width is new
    tries: Int32[Array, ""]  # at a heavy bucket, since the last progress
    last: Int32[Array, ""]  # action
    confirming: Flag  # the last fit looked perfect, and new points are to bear it out

    @staticmethod
    def first(aim: Array) -> "Memory":
        width, never = jnp.float32(TUNING.widest), jnp.float32(jnp.inf)
        return Memory(aim, width, never, jnp.int32(0), jnp.int32(Action.GROW), jnp.bool(False))


def guesses(t: Any, n: Any) -> Any:
    """About how many sets one growth scores."""
    return TUNING.junta * t * n


def pool_needed(n: int, t: float, eps: float) -> float:
    """The points on each coset at which growth resolves even a gradient of pure noise."""
    return 2 * math.log(min(guesses(t, n), TUNING.detour_guesses)) * t / (2 * eps) ** 2 / COSETS


def rival_coefficient(t: Array, eps: Array, advantage: Array) -> Array:
    """The size of coefficient that a better tree would show, if it has nothing in common with the hypothesis.

    To err eps less, its correlation with the labels must be 2 eps above ours. Its spectrum has weight 1 and L1 norm
    below 2t/3, so some terms have size about 2/t or more. The less that is explained, the finer the search must be.
    """
    return (advantage + 2 * eps) * jnp.minimum(TUNING.rival_coefficient / t, 1)


def decide(
    t: Array, n: Array, found: Findings, memory: Memory, size: Array, most: Array, left: Array, grain: int
) -> tuple[Array, Array, Memory, Array]:
    """The action; the points to add to each coset, were that it; the new memory; and what stopping now would mean.

    The pool has `size` points on each coset, and room for `most`. `left` is the budget for learning.
    """
    eps, points = memory.aim, size.astype(jnp.float32)
    samples, queries_left = COSETS * points, left.astype(jnp.float32)
    visible = found.noise * noise_ceiling(jnp.minimum(guesses(t, n.astype(jnp.float32)), TUNING.detour_guesses))
    by_chance = noise_level(found.noise * COSETS**0.5, points)
    # Each held set may owe its place, and that much of the advantage on the pool, to noise.
    advantage = jnp.sqrt(jnp.maximum((1 - 2 * found.error) ** 2 - found.terms.astype(jnp.float32) * visible**2, 0))
    rival = rival_coefficient(t, eps, advantage)
    near = 2 * eps / jnp.sqrt(t)  # t missed terms of this size would cost the 2 eps of loss that we allow
    resolution = jnp.minimum(near, rival)

    gain = memory.loss_to_beat - found.smooth_loss
    # On the ball's boundary the held sets trade weight slowly, so there the loss can fall with no new set.
    nothing_new = (found.new_norm < 2 * jnp.maximum(visible, resolution)) & (
        found.multiplier <= jnp.maximum(visible, resolution)
    )
    stalled = nothing_new | (gain < TUNING.stall_gain * eps)
    searching = stalled & (memory.width == TUNING.widest) & ~found.full
    shortfall = jnp.maximum(visible / near, by_chance / rival)
    unresolved = searching & (shortfall > 1)
    too_few = (TUNING.points_per_term * found.live > size) | (samples * eps < TUNING.points_per_eps)
    undersampled = too_few & ~found.exact
    perfect = (found.loss < eps / 2) & ~undersampled

    # A heavy bucket is a set that growth cannot reach, or an accident that a larger pool removes.
    # One as large as `costly` can cost eps, or be a rival's. Smaller ones are left once there is little to gain.
    costly, little_to_gain = jnp.minimum(1.5 * eps, rival / 2), (found.error < eps / 2) & (found.loss < 3 * eps)
    peak = found.peak - found.multiplier
    bar = jnp.maximum(by_chance, matters := jnp.where(little_to_gain, costly, jnp.minimum(near, rival / 2)))
    trying = searching & ~perfect & (memory.tries < TUNING.tries_per_peak)
    heavy = trying & (peak > bar)
    # Two cosets may both miss a small subcube. Then only the other two see what is wrong there.
    suspect = heavy | (trying & (found.peak_in_two - found.multiplier > jnp.maximum(by_chance, 2 * matters)))
    affordable = jnp.minimum(left // (COSETS * grain) * grain, most - size)
    can_enlarge, cost = (affordable > 0) & ~found.exact, found.decoding_cost
    # Decoding waits until it is no dearer than doubling the pool, which might show the peak to be an accident.
    cheap = cost <= samples * jnp.where(peak > 4 * bar, 2, 1)
    timely = (memory.last != Action.DECODE.value) & (cheap | (~unresolved & (memory.tries > 0)))
    last_chance = ~can_enlarge | (cost + samples > queries_left)
    wants_decoding = heavy & ((peak > costly) | (cost <= 2 * samples)) & (timely | last_chance) & jnp.isfinite(cost)

    facts = Facts(
        solved=perfect & (memory.confirming | ~can_enlarge),
        can_decode=wants_decoding & (cost <= queries_left),
        wants_points=unresolved | undersampled | suspect | perfect,
        can_enlarge=can_enlarge,
        stalled=stalled,
        narrowest=memory.width <= 2 * eps,
    )
    action = first_that_holds(TRANSITIONS, facts)
    decoding, enlarging = action == Action.DECODE.value, action == Action.ENLARGE.value
    factor = jnp.where(undersampled | suspect, 2, jnp.clip(1.1 * shortfall**2, 1.25, 2))
    more = jnp.minimum(jnp.ceil(points * (factor - 1) / grain).astype(jnp.int32) * grain, affordable)

    giving_up = stalled & ~decoding & ~enlarging & ~facts.solved
    lacks_points = giving_up & (unresolved | undersampled)
    out_of_queries = (giving_up & wants_decoding) | (lacks_points & (size < most))
    gain_refused = found.new_norm**2 / (2 * jnp.maximum(found.curvature, 1))
    out_of_room = lacks_points | (giving_up & found.full & (gain_refused > eps / 2))
    verdict = jnp.where(out_of_room, np.int32(Status.CAPACITY_FULL), np.int32(Status.CONVERGED))
    narrower, tried = jnp.maximum(memory.width / TUNING.narrowing, 2 * eps), decoding | (suspect & ~unresolved)
    memory = Memory(
        aim=eps,
        width=jnp.where(action == Action.NARROW.value, narrower, memory.width),
        loss_to_beat=jnp.where(stalled | enlarging, jnp.inf, found.smooth_loss),
        tries=jnp.where(~stalled & jnp.isfinite(gain), 0, memory.tries + tried.astype(jnp.int32)),
        last=action,
        confirming=perfect,
    )
    return action, more, memory, jnp.where(out_of_queries, np.int32(Status.BUDGET_SPENT), verdict)
