"""What the lean search asks next. Nothing here bears on whether a proof is sound, only on what it costs.

It does the dearer things, decoding and proving, once they cost no more than a few times what has been spent.
Until then it draws more uniform points, for growth, and now and then a larger probe.
"""

from dataclasses import dataclass, replace

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.kernels.bits import WORD
from jaxfourier.search.growth import noise_ceiling
from jaxfourier.search.lean.model import Misfit, Model
from jaxfourier.search.lean.probe import Peaks, plan_reading
from jaxfourier.search.lean.proof import Risk, plan_attempt
from jaxfourier.search.lean.requests import Kind, Request
from jaxfourier.search.lean.syndromes import Code

_FIRST_SAMPLE, _FIRST_PROBE = 64, 256
# What each may cost, as a multiple of the other queries.
_PROOF_SHARE, _DECODING_SHARE, _DOUBTFUL_SHARE = 3, 2, 0.5
_CLEAR = 8  # standard errors; decoding lower peaks is doubtful
_BUCKETS_PER_SET, _BUCKETS_PER_NOISE = 8, 32
_UNCODED_ROOM = 4  # points for each input that must be left, to decode without the code
_MOST_FAILURES, _MOST_ATTEMPTS = 24, 24
_LARGEST_REQUEST = 2.0**30


@pytree
class Aim:
    """The numbers of a search. They are traced, so changing them compiles nothing."""

    theta: Float[Array, ""]
    delta: Float[Array, ""]
    words: Int32[Array, ""]  # the budget, in words of points


@pytree
class Memory:
    words: Int32[Array, ""]  # spent
    uniform: Float[Array, ""]  # points
    moves: Float[Array, ""]  # points spent on decoding
    next_probe: Int32[Array, ""]  # the size of the next one on the schedule
    unread: Bool[Array, ""]  # the last probe has not been decoded
    typical: Float[Array, ""]  # the size of the sets that the last decoding was after
    failures: Int32[Array, ""]  # decodings that found nothing
    attempts: Int32[Array, ""]  # at a proof
    peak: Float[Array, ""]  # the heaviest that an attempt must allow for
    proof_limit: Float[Array, ""]  # an attempt whose scans would cost more is given up

    def after(self, request: Request) -> "Memory":
        return replace(
            self,
            words=self.words + request.count // WORD,
            uniform=self.uniform + request.count * request.is_(Kind.SAMPLE, Kind.CHECK),
            moves=self.moves + request.count * request.is_(Kind.MOVE),
            unread=(self.unread | request.is_(Kind.PROBE)) & ~request.is_(Kind.MOVE),
            attempts=self.attempts + request.is_(Kind.CHECK),
        )


@dataclass(frozen=True)
class Room:
    n: int
    coset: int
    code: Code | None
    hinted: bool
    full: Bool[Array, ""]  # of answers


@dataclass(frozen=True)
class Lesson:
    """What the last request taught."""

    request: Request
    model: Model
    misfit: Misfit
    misfit_before: Misfit
    probe_size: Int32[Array, ""]
    peaks: Peaks
    decoded: Float[Array, ""]  # the energy of the sets that it decoded


def first_memory() -> Memory:
    none, zero = jnp.int32(0), jnp.float32(0)
    return Memory(none, zero, zero, jnp.int32(_FIRST_PROBE), jnp.bool(False), zero, none, none, zero, zero)


def decide(aim: Aim, room: Room, memory: Memory, lesson: Lesson) -> tuple[Request, Memory, Int32[Array, ""]]:
    """The next request, and the search's status."""
    last, misfit, theta = lesson.request, lesson.misfit, aim.theta
    spent, left = (words.astype(jnp.float32) * WORD for words in (memory.words, aim.words - memory.words))
    left = jnp.minimum(left, _LARGEST_REQUEST)
    failures = memory.failures + (last.is_(Kind.MOVE) & (lesson.decoded == 0))
    growing = last.is_(Kind.SAMPLE) & (misfit.spread < 0.98 * lesson.misfit_before.spread)
    exhausted = room.full & (memory.next_probe > room.coset)

    peak = jnp.where(exhausted | (memory.next_probe == _FIRST_PROBE), 0, jnp.abs(lesson.peaks.values[0]))
    peak = jnp.clip(peak - lesson.peaks.floor * noise_ceiling(lesson.probe_size) / 2, 0, misfit.size)
    risk = Risk.of_attempt(aim.delta, memory.attempts)
    check, proving = plan_attempt(risk, lesson.model, misfit, theta, peak, room.coset)
    last_chance = ~growing & (left < 1.5 * proving)
    due = (proving <= _PROOF_SHARE * spent) | (misfit.spread < theta / 16) | last_chance | exhausted
    prove = due & (proving <= left) & (spent > 0) & (memory.attempts < _MOST_ATTEMPTS)

    # A code is tried first, but the sets may be larger than it allows.
    turns = 3 + room.hinted
    coded = ((failures % turns < turns - 1) | (left < _UNCODED_ROOM * room.n)) & (room.code is not None)
    directions = jnp.where(coded, room.code.length if room.code else 0, room.n)
    reading = plan_reading(lesson.peaks, lesson.probe_size, directions, theta, left)
    decoding = WORD * jnp.ceil(directions.astype(jnp.float32) * reading.length / WORD)
    every_peak = memory.moves + decoding / jnp.maximum(reading.share, 1e-9)
    # Peaks barely above the noise are dear to read, and growth is often about to find them.
    clear = reading.typical > _CLEAR * lesson.peaks.floor
    cheap = every_peak <= jnp.where(clear, _DECODING_SHARE, _DOUBTFUL_SHARE) * (spent - memory.moves)
    due = (~growing & (cheap | (clear & (left < spent)))) | room.full  # a budget half spent allows no waiting
    decode = due & memory.unread & (reading.share > 0) & (decoding <= proving)
    decode &= failures < _MOST_FAILURES

    follow_up = last.is_(Kind.MOVE) & (misfit.spread > theta / 2)
    scheduled = (memory.uniform >= 2 * memory.next_probe) | (memory.next_probe == _FIRST_PROBE)
    scheduled = (scheduled | room.full | last.is_(Kind.SCAN)) & (memory.next_probe <= room.coset) & ~follow_up
    size = jnp.minimum(jnp.where(follow_up, _follow_up_size(memory, lesson, failures), memory.next_probe), room.coset)
    probe = (follow_up | scheduled) & (2 * size <= left) & (spent > 0)

    more = memory.uniform * jnp.where(growing | (memory.uniform < 2048), 0.25, 0.5)
    sample = jnp.minimum(jnp.maximum(WORD * jnp.ceil(more / WORD), _FIRST_SAMPLE), left)

    # A scan that failed saw something, so the next attempt waits for a probe.
    prove &= ~decode & ~(probe & (follow_up | last.is_(Kind.SCAN)))
    choices = [decode, prove, probe]
    kind = jnp.select(choices, [Kind.MOVE.value, Kind.CHECK.value, Kind.PROBE.value], Kind.SAMPLE.value)
    count = jnp.select(choices, [decoding, check, size.astype(jnp.float32)], sample)
    request = Request(kind.astype(jnp.int32), count.astype(jnp.int32), reading.length, coded)
    memory = replace(
        memory,
        next_probe=memory.next_probe << (request.is_(Kind.PROBE) & scheduled).astype(jnp.int32),
        typical=reading.typical,
        failures=failures,
        peak=peak,
        proof_limit=2 * proving,
    )
    stuck = request.is_(Kind.SAMPLE) & (room.full | (left == 0))
    short = (left < 2 * room.coset) | (jnp.isfinite(proving) & (proving > left))
    ending = jnp.where(short, Status.BUDGET_SPENT.value, Status.CAPACITY_FULL.value)
    return request, memory, jnp.where(stuck, ending, RUNNING).astype(jnp.int32)


def _follow_up_size(memory: Memory, lesson: Lesson, failures: Array) -> Int32[Array, ""]:
    """Just enough buckets for the sets that a decoding left, or twice as many after every second failure."""
    noise = lesson.peaks.floor**2 * lesson.probe_size
    buckets = (_BUCKETS_PER_SET * lesson.misfit.spread**2 + _BUCKETS_PER_NOISE * noise) / memory.typical**2
    size = jnp.int32(1) << jnp.clip(jnp.round(jnp.log2(buckets)), 5, 30).astype(jnp.int32)
    return jnp.where(lesson.decoded > 0, jnp.minimum(size, lesson.probe_size), lesson.probe_size << (1 - failures % 2))
