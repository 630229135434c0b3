"""The default dense method: all 2**n coefficients, by the primal-dual algorithm of Chambolle and Pock.

With m(x) the mean label, the problem is `min over L1(P) <= t of E loss(P(x))`, where the loss has slopes
-1, -m and 1, and corners at -1 and 1. Every g with `|g| <= 1` proves the lower bound
`1 - E|g + m| - t * Linf(g)`, so the run knows when it is done.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.fourier.polynomial import count_nonzero, from_spectrum
from jaxfourier.fourier.projection import shrink
from jaxfourier.fourier.transform import fwht
from jaxfourier.learners.method import Goal, Measured, Measuring, Report, unmeasured
from jaxfourier.learners.rounding import best_threshold, tally
from jaxfourier.learners.update import projected_step
from jaxfourier.search.exact import analyse, read_cube

_STEP = 0.99  # primal and dual; their product must be below 1, the squared norm of the transform
_GAP = 0.25  # of eps
Table = Float[Array, " length"]


@pytree
class State:
    means: Table
    coefficients: Table
    values: Table
    last_values: Table
    gradient: Table  # the dual variable, which tends to a subgradient of the loss
    best: Table
    best_loss: Float[Array, ""]
    lower_bound: Float[Array, ""]


@dataclass(frozen=True)
class PrimalDual:
    n: int
    passes: int  # over the cube, if the labels are random
    passes_suffice: bool
    measuring: Measuring
    step_limit: int

    def check_budget(self, random: bool) -> None:
        if random and self.passes == 0:
            raise ValueError(
                f"max_queries is too small: with random labels, dense mode asks all {1 << self.n:,} points "
                "and then measures on more. Allow at least twice that"
            )

    def start(self, driver: Driver, ledger: Ledger, key: Array, goal: Goal) -> tuple[State, Ledger]:
        means, ledger = read_cube(driver, ledger, self.passes if driver.oracle.random else 1)
        zero = jnp.zeros_like(means)
        return State(means, zero, zero, zero, zero, zero, jnp.float32(1), jnp.float32(0)), ledger

    def step(
        self, driver: Driver, ledger: Ledger, key: Array, goal: Goal, state: State
    ) -> tuple[State, Ledger, Report]:
        starved = driver.oracle.random and not self.passes_suffice
        state, report = _iterate(state, goal, Status.BUDGET_SPENT.value if starved else Status.CONVERGED.value)
        return state, ledger, report

    @jax.jit(static_argnums=0)
    def best(self, state: State) -> Measured:
        threshold, error = best_threshold(tally(fwht(state.best), state.means), len(state.means))
        return unmeasured(from_spectrum(state.best), threshold, error, state.best_loss)

    def room_to_measure(self, driver: Driver, ledger: Ledger) -> tuple[Measuring, int] | None:
        return (self.measuring, self.measuring.most_calls) if driver.oracle.random else None


@jax.jit
def _iterate(state: State, goal: Goal, when_done: int) -> tuple[State, Report]:
    m = state.means
    ahead = 2 * state.values - state.last_values
    gradient = jnp.clip(shrink(state.gradient + _STEP * ahead + m, _STEP) - m, -1, 1)
    slope = analyse(gradient)
    optimizer = optax.sgd(_STEP)
    coefficients, _ = projected_step(optimizer, optimizer.init(slope), state.coefficients, slope, goal.t)
    values = fwht(coefficients)

    loss = ((1 + m) * jnp.abs(values - 1) + (1 - m) * jnp.abs(values + 1)).mean() / 2
    best, best_loss = (
        jnp.where(loss < state.best_loss, coefficients, state.best),
        jnp.minimum(loss, state.best_loss),
    )
    bound = jnp.maximum(state.lower_bound, 1 - jnp.abs(gradient + m).mean() - goal.t * jnp.abs(slope).max())
    status = jnp.where(best_loss - bound <= _GAP * goal.eps, when_done, RUNNING).astype(jnp.int32)
    report = Report(status, loss, count_nonzero(coefficients))
    return State(m, coefficients, values, state.values, gradient, best, best_loss, bound), report
