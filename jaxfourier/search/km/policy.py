"""What `km` asks next. Nothing here bears on whether a proof is sound, only on what it costs.

It does the dearer things, decoding and proving, once they cost no more than a few times what has been spent.
Until then it draws more uniform points, for growth, and now and then a larger probe: a coset, to look for peaks.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.learner import first_that_holds
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import Status
from jaxfourier.core.tuning import TUNING
from jaxfourier.kernels.bits import WORD
from jaxfourier.proofs.leftover import Risk
from jaxfourier.search.decoding import Decoder, Peaks, Reading
from jaxfourier.search.km.attempts import plan_attempt
from jaxfourier.search.km.model import Model, Residual
from jaxfourier.search.noise import noise_ceiling

_MOST_TRIES = 24  # of decoding in vain, and of proving: limits that only make sure that a run ends
Flag = Bool[Array, ""]


class Action(enum.IntEnum):
    """Each is the phase of that name and number."""

    SAMPLE = 0  # uniform points, to learn from
    PROBE = 1
    DECODE = 2  # stretches of the last probe, each moved along one direction
    CHECK = 3  # uniform points, for a proof
    SCAN = 4  # a new coset, for that proof. Only a check or a scan leads to one
    STOP = -1


@dataclass(frozen=True)
class Facts:
    can_decode: Flag
    can_prove: Flag
    can_probe: Flag
    probe_first: Flag  # a decoding left something, or a scan saw something
    can_sample: Flag


TRANSITIONS: tuple[tuple[Action, Callable[[Facts], Any]], ...] = (
    (Action.DECODE, lambda now: now.can_decode),
    (Action.PROBE, lambda now: now.can_probe & now.probe_first),
    (Action.CHECK, lambda now: now.can_prove),
    (Action.PROBE, lambda now: now.can_probe),
    (Action.SAMPLE, lambda now: now.can_sample),
    (Action.STOP, lambda now: True),
)


@pytree
class Goal:
    """The numbers of a search. They are traced, so changing them compiles nothing."""

    theta: Float[Array, ""]  # for labels divided by `bound`
    delta: Float[Array, ""]
    bound: Float[Array, ""]
    n: Int32[Array, ""]
    reserve: Int32[Array, ""]  # queries that the search must leave

    @staticmethod
    def of(theta: float, delta: float, bound: float, n: int, reserve: int = 0) -> "Goal":
        return Goal(*np.array([theta, delta, bound], "f4"), *np.array([n, reserve], "i4"))


@pytree
class Memory:
    last: Int32[Array, ""]  # action
    count: Int32[Array, ""]  # of its points
    uniform: Float[Array, ""]  # points spent on samples and checks
    moves: Float[Array, ""]  # and on decoding
    next_probe: Int32[Array, ""]  # the size of the next one on the schedule
    unread: Flag  # the last probe has not been decoded
    decoded: Flag  # the last decoding found a set
    failures: Int32[Array, ""]  # decodings that found nothing
    attempts: Int32[Array, ""]  # at a proof
    peak: Float[Array, ""]  # the heaviest that an attempt must allow for
    proof_limit: Float[Array, ""]  # an attempt whose scans would cost more is given up

    @staticmethod
    def first() -> "Memory":
        none, zero, no = jnp.int32(0), jnp.float32(0), jnp.bool(False)
        return Memory(none, none, zero, zero, jnp.int32(TUNING.first_probe), no, no, none, none, zero, zero)

    def was(self, action: Action) -> Flag:
        return self.last == action.value

    def after(self, action: Array, count: Array) -> "Memory":
        now, points = replace(self, last=action, count=count), count.astype(jnp.float32)
        return replace(
            now,
            uniform=self.uniform + jnp.where(now.was(Action.SAMPLE) | now.was(Action.CHECK), points, 0),
            moves=self.moves + jnp.where(now.was(Action.DECODE), points, 0),
            unread=(self.unread | now.was(Action.PROBE)) & ~now.was(Action.DECODE),
            attempts=self.attempts + now.was(Action.CHECK).astype(jnp.int32),
        )


@dataclass(frozen=True)
class Findings:
    """After the last request, and the fit that followed it."""

    model: Model
    residual: Residual
    residual_before: Residual
    peaks: Peaks
    last_reading: Reading
    full: Flag  # no more answers can be kept
    spent: Float[Array, ""]
    left: Float[Array, ""]


def decide(
    goal: Goal, found: Findings, memory: Memory, decoder: Decoder, hinted: bool, largest_coset: int
) -> tuple[Memory, Reading, Int32[Array, ""]]:
    """The new memory, with the action and its count; how to decode; and what stopping now would mean."""
    residual, peaks, theta, spent, left = found.residual, found.peaks, goal.theta, found.spent, found.left
    failures = memory.failures + (memory.was(Action.DECODE) & ~memory.decoded).astype(jnp.int32)
    growing = memory.was(Action.SAMPLE) & (residual.spread < 0.98 * found.residual_before.spread)
    never_probed, probes_left = memory.next_probe == TUNING.first_probe, memory.next_probe <= largest_coset
    exhausted = found.full & ~probes_left

    peak = jnp.where(exhausted | never_probed, 0, jnp.abs(peaks.values[0]))
    peak = jnp.clip(peak - peaks.noise * noise_ceiling(peaks.size) / 2, 0, residual.size)
    risk = Risk.of_attempt(goal.delta, memory.attempts)
    check, proving = plan_attempt(risk, found.model, residual, theta, peak, largest_coset)
    last_chance = ~growing & (left < 1.5 * proving)
    proof_due = (proving <= TUNING.proof_share * spent) | (residual.spread < theta / 16) | last_chance | exhausted

    # A code is tried first, but the sets may be larger than it allows: so every third or fourth try goes without.
    turns = 3 + hinted
    coded = ((failures % turns < turns - 1) | (left < 4 * goal.n.astype(jnp.float32))) & (decoder.code is not None)
    reading = decoder.plan(replace(peaks, values=jnp.where(memory.unread, peaks.values, 0)), goal.n, coded, theta, left)
    decoding = _in_words(decoder.directions(goal.n, coded).astype(jnp.float32) * reading.length.astype(jnp.float32))
    every_peak = memory.moves + decoding / jnp.maximum(reading.share, 1e-9)
    clear = reading.typical > TUNING.clear_peak * peaks.noise
    cheap = every_peak <= TUNING.decoding_share * (spent - memory.moves)
    decoding_due = (~growing & (cheap | (clear & (left < spent)))) | found.full  # half a budget allows no waiting

    follow_up = memory.was(Action.DECODE) & (residual.spread > theta / 2)
    scheduled = (memory.uniform >= 2 * memory.next_probe.astype(jnp.float32)) | never_probed
    scheduled = (scheduled | found.full | memory.was(Action.SCAN)) & probes_left & ~follow_up
    probe = jnp.where(follow_up, _follow_up_size(found, memory, failures), memory.next_probe)
    probe = jnp.minimum(probe, largest_coset).astype(jnp.float32)
    more = memory.uniform * jnp.where(growing | (memory.uniform < 2 * TUNING.few_answers), 0.25, 0.5)

    facts = Facts(
        can_decode=decoding_due & (reading.share > 0) & (decoding <= proving) & (failures < _MOST_TRIES),
        can_prove=proof_due & (proving <= left) & (spent > 0) & (memory.attempts < _MOST_TRIES),
        can_probe=(follow_up | scheduled) & (2 * probe <= left) & (spent > 0),
        probe_first=follow_up | memory.was(Action.SCAN),
        can_sample=~found.full & (left > 0),
    )
    action = first_that_holds(TRANSITIONS, facts)
    sample = jnp.minimum(jnp.maximum(_in_words(more), TUNING.first_sample), left)
    count = jnp.stack([sample, probe, decoding, check])[jnp.maximum(action, 0)].astype(jnp.int32)
    next_probe = memory.next_probe << ((action == Action.PROBE.value) & scheduled).astype(jnp.int32)
    memory = replace(memory, next_probe=next_probe, failures=failures, peak=peak, proof_limit=2 * proving)
    short = (left < 2 * largest_coset) | (jnp.isfinite(proving) & (proving > left))
    verdict = jnp.where(short, np.int32(Status.BUDGET_SPENT), np.int32(Status.CAPACITY_FULL))
    return memory.after(action, count), reading, verdict


def _in_words(points: Array) -> Array:
    return WORD * jnp.ceil(points / WORD)


def _follow_up_size(found: Findings, memory: Memory, failures: Array) -> Int32[Array, ""]:
    """Just enough buckets for the sets that a decoding left, or twice as many after every second failure."""
    peaks = found.peaks
    noise = peaks.noise**2 * peaks.size.astype(jnp.float32)
    buckets = TUNING.buckets_per_set * found.residual.spread**2 + TUNING.buckets_per_noise * noise
    size = jnp.int32(1) << jnp.clip(jnp.round(jnp.log2(buckets / found.last_reading.typical**2)), 5, 30).astype("i4")
    return jnp.where(memory.decoded, jnp.minimum(size, peaks.size), peaks.size << (1 - failures % 2))
