"""The default sparse method: one pool of samples, reused by every step.

A step asks what the last one ordered, fits the held sets to the pool, drops those that stay near zero,
and grows new ones. `policy.py` then decides what to ask next, or that the run is over.
"""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32, UInt32

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.kernels.bits import scramble
from jaxfourier.fourier.evaluation import evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, count_nonzero, keep_largest, zero
from jaxfourier.fourier.sets import Sets
from jaxfourier.learners import huber, policy
from jaxfourier.learners.method import Goal, Measured, Measuring, Report, unmeasured
from jaxfourier.learners.rounding import THRESHOLDS, best_threshold, tally
from jaxfourier.search import decoding
from jaxfourier.search.coset import hash_sets
from jaxfourier.search.growth import grow
from jaxfourier.search.pool import COSETS, Pool

_WIDE_FIT_STEPS = 7
_NARROW_FIT_STEPS = 14
_KEEP_ABOVE = 2.5  # standard errors; below the bar for entering, so that sets do not come and go


@pytree
class State:
    pool: Pool
    polynomial: Polynomial  # the first `live` slots are held; the newest of them are still zero
    live: Int32[Array, ""]
    orders: policy.Orders
    seed: UInt32[Array, ""]


@dataclass(frozen=True)
class Adaptive:
    n: int
    capacity: int  # terms
    batch: int  # points in each call of the oracle
    first_pool: int  # points on each coset
    largest_pool: int
    learning_calls: int  # of the oracle, before measuring
    total_calls: int
    measuring: Measuring
    step_limit: int

    def start(self, driver: Driver, ledger: Ledger, key: Array, goal: Goal) -> tuple[State, Ledger]:
        return self._blank(key), ledger

    def step(
        self, driver: Driver, ledger: Ledger, key: Array, goal: Goal, state: State
    ) -> tuple[State, Ledger, Report]:
        orders = state.orders
        pool, ledger = state.pool.fill(driver, ledger, orders.pool_size, self.batch)

        def gradient(points: Points, labels: Array) -> Array:
            return _gradient_at(state, points, labels)

        def decode(carry: tuple[Sets, Ledger]) -> tuple[Sets, Ledger]:
            limits = self.batch, self.learning_calls
            return decoding.decode(driver, carry[1], state.seed, gradient, orders.peaks, orders.prefix, *limits)

        leads, ledger = driver.when(orders.decode, decode, (zero(self.n, decoding.PEAKS).sets, ledger))
        after, report = self._think(goal, replace(state, pool=pool), leads, ledger.calls)
        return after, ledger, report

    @jax.jit(static_argnums=0)
    def best(self, state: State) -> Measured:
        pool, p = state.pool, state.polynomial

        def add_tile(sums: tuple[Array, Array], _: Array, values: Array, labels: Array) -> tuple[Array, Array]:
            return sums[0] + tally(values, labels), sums[1] + ((jnp.abs(values - labels) - 1) * jnp.abs(labels)).sum()

        none = jnp.zeros(THRESHOLDS + 1, jnp.float32), jnp.float32(0)
        counts, loss = pool.fold(hash_sets(pool.cosets, p.sets), p.coefficients, add_tile, none)
        samples = jnp.maximum(pool.samples, 1)  # with none, P = 0 has error 1/2 and loss 1
        return unmeasured(p, *best_threshold(counts, samples), 1 + loss / samples)

    def room_to_measure(self, driver: Driver, ledger: Ledger) -> tuple[Measuring, Array]:
        return self.measuring, self.total_calls - ledger.calls

    @jax.jit(static_argnums=0)
    def _blank(self, key: Array) -> State:
        luck = jax.random.bits(key, (COSETS + 1, self.n), jnp.uint32)
        pool = Pool.empty(luck[1:], self.largest_pool)
        orders = policy.first_orders(self.n, self.first_pool)
        return State(pool, zero(self.n, self.capacity), jnp.int32(0), orders, luck[0, 0])

    @jax.jit(static_argnums=0)
    def _think(self, goal: Goal, state: State, leads: Sets, calls: Array) -> tuple[State, Report]:
        state, found = _improve(goal, state, leads)
        orders, status = policy.decide(goal, state.pool, state.orders, found, self.batch, self.learning_calls - calls)
        return replace(state, orders=orders, seed=scramble(state.seed + 1)), Report(
            status, found.survey.loss, found.terms
        )


def _improve(goal: Goal, state: State, leads: Sets) -> tuple[State, policy.Findings]:
    pool, width, p = state.pool, state.orders.width, state.polynomial
    capacity = len(p.sets)
    hashes = hash_sets(pool.cosets, p.sets)
    steps = jnp.where(width < policy.WIDEST, _NARROW_FIT_STEPS, _WIDE_FIT_STEPS) * (state.live > 0)
    fitted = huber.descend(pool, hashes, p.coefficients, state.live, width, goal.t, steps)
    survey = huber.survey(pool, hashes, fitted, width)

    # Cosets that each cover the cube, and agree, know the labels exactly.
    votes = survey.spectra.votes(hashes)
    exact = (pool.size >= 1 << min(p.n, 30)) & (jnp.abs(votes - votes[0]).max() < 1e-4)
    noise = jnp.where(exact, 0, survey.spread / jnp.sqrt(pool.samples))
    smallest = jnp.maximum(_KEEP_ABOVE * noise / jnp.maximum(survey.curvature, 1), 1e-3 * goal.eps / goal.t)
    kept = jnp.where(jnp.abs(fitted) > smallest, fitted, 0)
    held, terms = keep_largest(replace(p, coefficients=kept), capacity), count_nonzero(kept)

    # On the ball's boundary every held set has a gradient of the same size, which a new set must beat.
    slope = jnp.where(kept != 0, votes.mean(0), 0)
    on_boundary = jnp.abs(fitted).sum() > 0.999 * goal.t
    pressure = jnp.where(on_boundary, jnp.maximum(-(slope * kept).sum() / goal.t, 0), 0)
    unheld = survey.spectra.without(hashes, slope)
    new = grow(state.seed, unheld, held, terms, leads, noise, pressure + goal.eps / (2 * goal.t))

    sets = held.sets.at[terms + jnp.arange(len(new.sets))].set(new.sets, mode="drop")
    live = jnp.minimum(terms + count_nonzero(new.sizes), capacity)
    promise = jnp.linalg.norm(jnp.maximum(new.sizes - pressure, 0))
    found = policy.Findings(
        survey, *decoding.find_peaks(pool, unheld), noise, pressure, promise, terms, live, live == capacity, exact
    )
    return replace(state, polynomial=replace(held, sets=sets), live=live), found


@jax.jit
def _gradient_at(state: State, points: Points, labels: Array) -> Array:
    p = state.polynomial
    return huber.gradient(evaluate(p.sets, p.coefficients, points, state.live), labels, state.orders.width)
