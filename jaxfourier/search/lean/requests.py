"""The batches of points that the search can ask for, and what is added up as their answers arrive."""

import enum
from dataclasses import replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, UInt32

from jaxfourier.core.driver import Driver, only_if
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.kernels.bits import WORD, pack, parity, signs
from jaxfourier.fourier.evaluation import correlate, evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.search.coset import OFFSET, Coset, random_coset
from jaxfourier.search.lean.answers import TILE, Answers
from jaxfourier.search.lean.model import Model
from jaxfourier.search.lean.probe import PEAKS, Probe
from jaxfourier.search.lean.proof import FREE_POINTS, Moments
from jaxfourier.search.lean.syndromes import Code


class Kind(enum.IntEnum):
    SAMPLE = 0  # uniform points, to learn from
    CHECK = 1  # uniform points, for a proof
    PROBE = 2  # a new coset, to look for heavy buckets
    SCAN = 3  # a new coset, for a proof
    MOVE = 4  # stretches of the last probe, each moved along one direction


@pytree
class Request:
    kind: Int32[Array, ""]
    count: Int32[Array, ""]  # a whole number of words
    length: Int32[Array, ""]  # of a stretch
    coded: Bool[Array, ""]  # the directions are the code's, not single variables

    def is_(self, *kinds: Kind) -> Bool[Array, ""]:
        return jnp.stack([self.kind == kind.value for kind in kinds]).any()


@pytree
class Tally:
    answers: Answers
    coset: Coset
    on_coset: Float[Array, " capacity"]  # a probe's labels, or a scan's residuals
    moved: Float[Array, "n peaks"]  # each peak's folded bucket after each move
    moments: Moments


def gather(
    driver: Driver,
    ledger: Ledger,
    key: Array,
    request: Request,
    code: Code | None,
    known: tuple[Answers, Model, Probe],
    buckets: UInt32[Array, " peaks"],
) -> tuple[Tally, Ledger]:
    """Ask the points of a request. Labels are divided by the ledger's bound."""
    answers, model, probe = known

    def ask_tile(index: Array, state: tuple[Tally, Ledger]) -> tuple[Tally, Ledger]:
        tally, ledger = state
        points, count = _tile(key, request, code, tally.coset, probe.size, index)
        labels, ledger = _ask_first(driver, ledger, points, count)
        labels = labels if ledger.bound is None else labels / ledger.bound
        return _add_tile(tally, key, request, model, probe.size, buckets, index, points, labels, count), ledger

    return driver.repeat(-(-request.count // TILE), ask_tile, (_blank(key, request, answers, model, probe), ledger))


def _ask_first(driver: Driver, ledger: Ledger, points: Points, count: Array) -> tuple[Array, Ledger]:
    """A whole tile goes in one call, and part of one a word at a time, since shapes are static."""

    def ask_word(index: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
        labels, ledger = driver.ask(state[1], Points(jax.lax.dynamic_slice_in_dim(points.words, index, 1, 1), WORD))
        return jax.lax.dynamic_update_slice_in_dim(state[0], labels, index * WORD, 0), ledger

    state = driver.repeat(count % TILE // WORD, ask_word, (jnp.zeros(TILE, jnp.float32), ledger))
    return driver.when(count == TILE, lambda state: driver.ask(state[1], points), state)


@jax.jit
def _blank(key: Array, request: Request, answers: Answers, model: Model, probe: Probe) -> Tally:
    n, pair = len(probe.coset), jnp.zeros(2, jnp.float32)
    coset = jnp.where(request.is_(Kind.MOVE), probe.coset, random_coset(jax.random.fold_in(key, 0), n))
    moments = Moments(pair, pair, jnp.float32(0), jnp.zeros_like(model.decoded))
    return Tally(answers, coset, jnp.zeros_like(probe.table), jnp.zeros((n, PEAKS), jnp.float32), moments)


def _places(request: Request, probe_size: Array, index: Array) -> tuple[UInt32[Array, " tile"], Int32[Array, " tile"]]:
    """Each point's number on its coset, and its direction. The stretches go round and round the probe."""
    place = index * TILE + jnp.arange(TILE, dtype=jnp.int32)
    return jnp.where(request.is_(Kind.MOVE), place % probe_size, place).astype(jnp.uint32), place // request.length


@jax.jit(static_argnums=2)
def _tile(
    key: Array, request: Request, code: Code | None, coset: Coset, probe_size: Array, index: Array
) -> tuple[Points, Array]:
    numbers, direction = _places(request, probe_size, index)
    moves = jnp.arange(len(coset))[:, None] == direction
    if code:
        moves = jnp.where(request.coded, jnp.take(code.directions(), direction, 1, mode="clip"), moves)
    on_coset = pack(parity(coset[:, None] & (numbers | OFFSET)) ^ (moves & request.is_(Kind.MOVE)))
    uniform = Points.uniform(jax.random.fold_in(key, 2 * index + 1), len(coset), TILE)
    words = jnp.where(request.is_(Kind.SAMPLE, Kind.CHECK), uniform.words, on_coset)
    return Points(words, TILE), jnp.minimum(request.count - index * TILE, TILE)


@jax.jit
def _add_tile(
    tally: Tally,
    key: Array,
    request: Request,
    model: Model,
    probe_size: Array,
    buckets: Array,
    index: Array,
    points: Points,
    labels: Array,
    count: Array,
) -> Tally:
    p, asked = model.polynomial, jnp.arange(TILE) < count
    values = jnp.where(asked, evaluate(p.sets, p.coefficients, points, model.live), 0)
    residuals = labels - values

    def add_moves(moved: Array) -> Array:
        numbers, direction = _places(request, probe_size, index)
        waves = signs(parity(numbers[:, None] & buckets))
        return moved.at[direction].add(waves * (residuals / request.length)[:, None], mode="drop")

    def add_moments(sums: Moments) -> Moments:
        free = Points.uniform(jax.random.fold_in(key, 2 * index + 2), p.n, FREE_POINTS * TILE)
        outside = jnp.maximum(jnp.abs(evaluate(p.sets, p.coefficients, free, model.live)) - 1, 0)
        inside = jnp.abs(labels - jnp.clip(values, -1, 1))
        return Moments(
            sums.inside + jnp.stack([inside, inside**2]).sum(1),
            sums.outside + jnp.stack([outside, outside**2]).sum(1),
            sums.free_points + free.count,
            sums.slopes + correlate(p.sets, residuals, points, model.live),
        )

    # A point with one variable moved nearly repeats one of the probe's, which the fit would then count twice.
    kept = jnp.where(request.is_(Kind.MOVE) & ~request.coded, 0, count)
    signal = jnp.where(request.is_(Kind.PROBE), labels, residuals)
    return replace(
        tally,
        answers=tally.answers.add(points, labels, kept, request.is_(Kind.SAMPLE, Kind.CHECK)),
        on_coset=jax.lax.dynamic_update_slice_in_dim(tally.on_coset, signal, index * TILE, 0),
        moved=only_if(request.is_(Kind.MOVE), add_moves, tally.moved),
        moments=only_if(request.is_(Kind.CHECK), add_moments, tally.moments),
    )
