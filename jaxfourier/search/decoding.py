"""Decoding: from a heavy bucket to the set that fills it.

Shifting a coset along variable i negates a bucket exactly when its set holds i. Only a prefix of the
coset is asked again, just long enough for the bucket's size. With many variables, whole groups are ruled
out first: redrawing a group at every point leaves a bucket standing only if its set avoids the group.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, UInt32

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.kernels.bits import WORD, hashed_words, pack, parity, signs, spread
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.sets import Sets
from jaxfourier.search.coset import Coset, points_at
from jaxfourier.search.pool import COSETS, Pool, Spectra

PEAKS = 16
_GROUPS_FROM = 128  # below this many variables, ruling groups out costs more than it saves
_STANDARD_ERRORS = 3.0  # of each bit; scoring a decoded set's neighbours mends one wrong bit


@pytree
class Peaks:
    """The heaviest buckets of one coset, heaviest first."""

    coset: Coset
    buckets: UInt32[Array, " peaks"]
    values: Float[Array, " peaks"]


@pytree
class _Round:
    """Tests that each move one group of variables. Variables in no test have group -1."""

    group: Int32[Array, " n"]
    tests: Int32[Array, ""]
    length: Int32[Array, ""]  # points in each test
    redraw: Bool[Array, ""]


def find_peaks(pool: Pool, spectra: Spectra) -> tuple[Peaks, Float[Array, ""]]:
    """The peaks that all cosets but one can match, and the size that two cosets reach.

    They are the heaviest bucket in each of PEAKS classes: as good as the top ones, and far cheaper to find.
    """

    def scan_tile(index: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        places = index * pool.tile + jnp.arange(pool.tile, dtype=jnp.int32)
        sizes = jnp.abs(jax.lax.dynamic_slice_in_dim(spectra.table, places[0], pool.tile, 1))
        larger = (sizes > best[0]) & (places < spectra.buckets)
        return jnp.where(larger, sizes, best[0]), jnp.where(larger, places, best[1])

    none = jnp.zeros((COSETS, pool.tile), jnp.float32)
    tiles = -(-spectra.buckets // pool.tile)
    sizes, places = jax.lax.fori_loop(jnp.int32(0), tiles, scan_tile, (none, none.astype(jnp.int32)))
    # A heavy set shows in every coset, while chance or a pile of light sets makes one or two stand out.
    tops, by_top = jax.lax.top_k(sizes.max(1), COSETS - 1)
    coset = by_top[-1]
    classes = sizes[coset].reshape(-1, PEAKS)
    _, order = jax.lax.top_k(classes.max(0), PEAKS)
    buckets = places[coset, jnp.argmax(classes, 0)[order] * PEAKS + order]
    return Peaks(pool.cosets[coset], buckets.astype(jnp.uint32), spectra.table[coset, buckets]), tops[1]


def prefix_length(peaks: Peaks, spread: Array, effort: Array) -> Int32[Array, ""]:
    """Points needed to read the sign of the heaviest bucket of a signal whose root mean square is `spread`."""
    needed = (_STANDARD_ERRORS * spread / jnp.maximum(jnp.abs(peaks.values[0]), 1e-9)) ** 2
    return jnp.int32(1) << jnp.clip(jnp.ceil(jnp.log2(needed + 1)).astype(jnp.int32) + effort, 5, 22)


def least_tests(n: int) -> int:
    """The queries of a decoding that finds a small set, in units of the prefix length."""
    size = _group_size(n)
    return n if size == 1 else 2 * -(-n // size) + 4 * size


def decode(
    driver: Driver,
    ledger: Ledger,
    seed: UInt32[Array, ""],
    signal: Callable[[Points, Array], Array],
    peaks: Peaks,
    length: Int32[Array, ""],
    batch: int,
    last_call: int,
) -> tuple[Sets, Ledger]:
    """A guess at the set in each peak of `signal(points, labels)`. Stops asking at the ledger's `last_call`."""
    n = len(peaks.coset)
    size = _group_size(n)

    def run_round(index: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
        suspects, ledger = state
        tests = _plan_round(suspects[0], index == 0 if size > 1 else jnp.bool(False), length)

        def ask_batch(call: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
            sums, ledger = state
            points = _test_points(seed, peaks.coset, tests, call, batch)
            labels, ledger = driver.ask(ledger, points)
            return _add_answers(sums, peaks, tests, call, signal(points, labels)), ledger

        wanted = jnp.ceil(tests.tests.astype(jnp.float32) * (tests.length.astype(jnp.float32) / batch))
        calls = jnp.minimum(wanted, (last_call - ledger.calls).astype(jnp.float32)).astype(jnp.int32)
        sums, ledger = driver.repeat(calls, ask_batch, (jnp.zeros((n, PEAKS), jnp.float32), ledger))
        return _read_round(sums, peaks, tests), ledger

    members, ledger = driver.repeat(1 + (size > 1), run_round, (jnp.ones((PEAKS, n), bool), ledger))
    return pack(members), ledger


def _group_size(n: int) -> int:
    return 1 if n < _GROUPS_FROM else round(math.sqrt(n) / 2)


@jax.jit
def _plan_round(suspects: Bool[Array, " n"], redraw: Array, length: Array) -> _Round:
    rank = jnp.cumsum(suspects, dtype=jnp.int32) - 1
    group = jnp.where(suspects, jnp.where(redraw, rank // _group_size(len(suspects)), rank), -1)
    # A redrawn bucket falls to zero rather than changing sign, so it takes more points to tell.
    return _Round(group, group.max() + 1, jnp.where(redraw, 2 * length, length), redraw)


def _layout(tests: _Round, call: Array, batch: int) -> tuple[Int32[Array, " words"], UInt32[Array, " words"]]:
    """For each word of a batch, its test and the number of its first point on the coset."""
    words = batch // WORD
    test, place = jnp.divmod(call * words + jnp.arange(words, dtype=jnp.int32), tests.length // WORD)
    return test, (place * WORD).astype(jnp.uint32)


@jax.jit(static_argnums=4)
def _test_points(seed: Array, coset: Coset, tests: _Round, call: Array, batch: int) -> Points:
    test, starts = _layout(tests, call, batch)
    words = points_at(coset, starts)
    moves = hashed_words(seed + call.astype(jnp.uint32), *words.shape) | spread(~tests.redraw)
    return Points(words ^ jnp.where(tests.group[:, None] == test, moves, 0), batch)


@jax.jit
def _add_answers(sums: Array, peaks: Peaks, tests: _Round, call: Array, signal: Array) -> Array:
    test, starts = _layout(tests, call, len(signal))
    numbers = starts[:, None] + jnp.arange(WORD, dtype=jnp.uint32)
    waves = signs(parity(numbers[..., None] & peaks.buckets))
    return sums.at[test].add((signal.reshape(-1, WORD, 1) * waves).sum(1), mode="drop")


@jax.jit
def _read_round(sums: Array, peaks: Peaks, tests: _Round) -> Bool[Array, "peaks n"]:
    """The variables whose test moved each bucket."""
    kept = sums[tests.group] * peaks.values / tests.length.astype(jnp.float32)
    moved = kept < jnp.where(tests.redraw, 0.6, 0.0) * peaks.values**2
    return (moved & (tests.group >= 0)[:, None]).T
