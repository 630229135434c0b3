"""Gopalan, Kalai and Klivans's algorithm, to the letter. From P = 0, with g(x) = sgn(P(x) - y):

    idealised (dense):    P <- proj(P - eta * g)
    efficient (sparse):   P <- KM(proj(P - eta * KM(g, theta)), theta)

Both return the best iterate, rounded at its best threshold.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.fourier.polynomial import Polynomial, align, from_spectrum, keep_largest, zero
from jaxfourier.fourier.transform import fwht
from jaxfourier.learners.holdout import Holdout, Rating
from jaxfourier.learners.method import Goal, Measured, Measuring, Report, unmeasured
from jaxfourier.learners.update import projected_step
from jaxfourier.search.exact import analyse, read_cube
from jaxfourier.search.plain import Search, Signal


def subgradient(values: Array, labels: Array) -> Array:
    """Of `E|P - y|`. The sign is taken for each query: with random labels, the sign of the mean is wrong."""
    return jnp.sign(values - labels)


def dense_step(
    optimizer: optax.GradientTransformation, memory: Any, p: Polynomial, labels: Array, t: Array
) -> tuple[Polynomial, Any]:
    """`P <- proj(P - eta * g)`."""
    g = analyse(subgradient(fwht(p.coefficients), labels))
    coefficients, memory = projected_step(optimizer, memory, p.coefficients, g, t)
    return replace(p, coefficients=coefficients), memory


def sparse_step(
    optimizer: optax.GradientTransformation, memory: Any, p: Polynomial, g: Polynomial, t: Array, theta: float
) -> tuple[Polynomial, Any]:
    """`P <- KM(proj(P - eta * g), theta)`, for a g that KM found."""
    sets, coefficients, slope = align(p, g)
    coefficients, memory = projected_step(optimizer, memory, coefficients, slope, t)
    # We hold this polynomial, so the outer KM needs no queries: a threshold meets both of its guarantees.
    return Polynomial(sets, jnp.where(jnp.abs(coefficients) >= theta / 2, coefficients, 0), p.n), memory


@pytree
class State:
    polynomial: Polynomial
    memory: Any  # the optimizer's
    holdout: Holdout
    best: Polynomial
    best_rating: Rating
    steps: Int32[Array, ""]
    overflowed: Bool[Array, ""]


@dataclass(frozen=True)
class Textbook:
    n: int
    step_limit: int
    eta: float | optax.Schedule
    search: Search | None  # the inner KM; None for the dense loop
    outer_theta: float
    capacity: int
    holdout_size: int
    thresholds: int
    proven: bool  # the theorem picks the iterate by its error, and its last step ends a complete run
    measuring: Measuring

    def start(self, driver: Driver, ledger: Ledger, key: Array, goal: Goal) -> tuple[State, Ledger]:
        if self._knows_table(driver):
            table, ledger = read_cube(driver, ledger)
            holdout = Holdout(None, table)
        else:
            holdout, ledger = Holdout.draw(driver, ledger, key, self.holdout_size)
        p = zero(self.n, self.capacity) if self.search else from_spectrum(jnp.zeros(1 << self.n, jnp.float32))
        memory = optax.sgd(self.eta).init(p.coefficients)
        return State(p, memory, holdout, p, holdout.rate(p, self.thresholds), jnp.int32(0), jnp.bool(False)), ledger

    def step(
        self, driver: Driver, ledger: Ledger, key: Array, goal: Goal, state: State
    ) -> tuple[State, Ledger, Report]:
        answer: Polynomial | Array
        if self.search:
            answer, ledger = self.search.run(driver, ledger, key, Signal(state.polynomial, subgradient))
        else:
            answer, ledger = (state.holdout.labels, ledger) if self._knows_table(driver) else read_cube(driver, ledger)
        state, report = self._advance(state, answer, goal.t)
        return state, ledger, report

    def best(self, state: State) -> Measured:
        return unmeasured(state.best, **vars(state.best_rating))

    def room_to_measure(self, driver: Driver, ledger: Ledger) -> tuple[Measuring, int] | None:
        return None if self._knows_table(driver) else (self.measuring, self.measuring.most_calls)

    def _knows_table(self, driver: Driver) -> bool:
        return self.search is None and not driver.oracle.random

    @jax.jit(static_argnums=0)
    def _advance(self, state: State, answer: Polynomial | Float[Array, " length"], t: Array) -> tuple[State, Report]:
        optimizer = optax.sgd(self.eta)
        if isinstance(answer, Polynomial):
            p, memory = sparse_step(optimizer, state.memory, state.polynomial, answer, t, self.outer_theta)
        else:
            p, memory = dense_step(optimizer, state.memory, state.polynomial, answer, t)
        terms = jnp.count_nonzero(p.coefficients).astype(jnp.int32)
        p = keep_largest(p, self.capacity) if self.search else p

        rating, to_beat = state.holdout.rate(p, self.thresholds), state.best_rating
        better = rating.error < to_beat.error if self.proven else rating.loss < to_beat.loss
        best, best_rating = jax.tree.map(lambda a, b: jnp.where(better, a, b), (p, rating), (state.best, to_beat))

        overflowed = state.overflowed | (terms > self.capacity)
        complete = Status.CONVERGED if self.proven else Status.STEP_LIMIT
        ending = jnp.where(overflowed, Status.CAPACITY_FULL.value, complete.value)
        status = jnp.where(state.steps + 1 == self.step_limit, ending, RUNNING).astype(jnp.int32)
        after = State(p, memory, state.holdout, best, best_rating, state.steps + 1, overflowed)
        return after, Report(status, rating.loss, terms)
