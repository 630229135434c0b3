"""`query_learn`: the sign of what the lean search finds, accepted once fresh points show that it is good enough."""

import math
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxfourier.core.checks import check_budget, check_fraction, check_integer, check_key, check_untraced
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.driver import Driver, driven
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.core.sizes import power_below
from jaxfourier.core.status import RUNNING, Status, status_name
from jaxfourier.kernels.bits import WORD
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.learners.measuring import measure, room_for, samples_for_interval
from jaxfourier.learners.method import Goal, Measured, Measuring, unmeasured
from jaxfourier.learners.rounding import classify
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.search.lean.policy import Aim
from jaxfourier.search.lean.proof import Risk
from jaxfourier.search.lean.search import FINEST_THETA, MOST_WORDS, LeanSearch, State

_POINTS_PER_SIZE = 32  # over eps: about what learning each leaf or term takes
_ASSUMED_SIZE = 64  # where none is given; it only sets the room, and with that the default budget


@pytree
class QueryFit:
    """A polynomial, whose sign is the prediction, and its `error` on fresh points.

    `error_interval` is `(low, high)` and covers the true error with probability 1 - delta. `queries` counts every
    point asked, testing included. `status` is `CONVERGED` exactly when `high <= eps`.
    """

    polynomial: Polynomial
    error: Float[Array, "*runs"]
    error_interval: tuple[Array, Array]
    queries: QueryCount
    status: Int32[Array, "*runs"]

    def predict(self, x: Any) -> Float[Array, "..."]:
        """+1 where the polynomial is above zero, and else -1, at points `[..., n]`. Run axes lead."""
        return classify(self.polynomial(x), jnp.float32(0))

    def __repr__(self) -> str:
        if not is_readable(self.error) or self.error.ndim:
            return f"QueryFit({self.polynomial!r})"
        low, high = self.error_interval
        return (
            f"QueryFit(error={self.error:.4f} in [{low:.4f}, {high:.4f}], "
            f"terms={np.count_nonzero(self.polynomial.coefficients):,}, queries={self.queries:,}, "
            f"status={status_name(self.status)})"
        )


def query_learn(
    key: Array,
    oracle: Oracle,
    *,
    eps: float,
    delta: float = 0.05,
    leaves: int | None = None,
    terms: int | None = None,
    max_queries: int | None = None,
) -> QueryFit:
    """Learn +1/-1 labels with a concentrated spectrum to error `eps`, by Kushilevitz and Mansour's method.

    For a tree with `leaves` leaves it searches down to `theta = eps / (4 * leaves)`. Where `terms` sets hold all
    but `eps / 6` of the Fourier weight, to `sqrt(eps / (6 * terms))`. With neither, it tries 1, 2, 4, ... leaves.

    It stops as soon as fresh points show, with probability 1 - delta, that the error is at most `eps`: only then
    is it `CONVERGED`. Noise above `eps` ends in another status; `agnostic_learn` is the learner for that.

    For example, `query_learn(key, functions.address(3), eps=0.02)` finds the multiplexer's 64 terms.
    """
    check_oracle(oracle)
    check_untraced(eps=eps, delta=delta)
    check_fraction("eps", eps)
    check_fraction("delta", delta)
    if leaves is not None and terms is not None:
        raise ValueError("give leaves for a tree or terms for a sparse function, not both")
    eps, delta = float(eps), float(delta)
    if terms is None:
        theta = eps / (4 * check_integer("leaves", 1 if leaves is None else leaves, 1))
    else:
        theta = math.sqrt(eps / (6 * check_integer("terms", terms, 1)))
    sizes, words = _plan(oracle.n, eps, delta, leaves or terms, max_queries)
    goal = Goal(jnp.float32(1), jnp.float32(eps), jnp.float32(delta))
    aim = Aim(jnp.float32(max(theta, FINEST_THETA)), goal.delta, jnp.int32(words))
    fit, ledger = _run(sizes, oracle, check_key(key), goal, aim, np.bool(leaves is None and terms is None))
    ledger.raise_if_bad()
    return replace(fit, polynomial=replace(fit.polynomial, names=oracle.names))


@dataclass(frozen=True)
class _Sizes:
    search: LeanSearch
    test: Measuring


def _plan(n: int, eps: float, delta: float, size: int | None, max_queries: int | None) -> tuple[_Sizes, int]:
    """The sizes, and the budget in words, without the last test."""
    points = _POINTS_PER_SIZE * (size or _ASSUMED_SIZE) / eps
    if max_queries is None:
        search = LeanSearch.sized(n, points)
        return _Sizes(search, room_for(eps, delta / 1000, 256)), search.coset // WORD
    budget = check_budget(max_queries, 2 * WORD, "it cannot both fit a hypothesis and test it")
    batch = min(max(power_below(budget / 16), WORD), 256)
    calls = min(-(-samples_for_interval(eps, delta / 1000) // batch), max(budget // (2 * batch), 1))
    sizes = _Sizes(LeanSearch.sized(n, max(points, budget)), room_for(eps, delta / 1000, batch, calls))
    return sizes, min((budget - sizes.test.most_samples) // WORD, MOST_WORDS)


@pytree
class _Run:
    search: State
    ledger: Ledger
    aim: Aim
    tests: Int32[Array, ""]
    tested: Measured
    status: Int32[Array, ""]


@driven
def _run(sizes: _Sizes, driver: Driver, key: Array, goal: Goal, aim: Aim, doubling: Array) -> tuple[QueryFit, Ledger]:
    label_key, search_key, test_key = (jax.random.fold_in(key, ~np.uint32(i)) for i in range(3))

    def test(run: _Run) -> _Run:
        risk, hypothesis = Risk.of_attempt(goal.delta, run.tests), _hypothesis(run.search)
        key, room = jax.random.fold_in(test_key, run.tests), sizes.test
        tested, ledger = measure(
            driver, run.ledger, key, replace(goal, delta=risk.delta), hypothesis, room, room.most_calls
        )
        cost = ((ledger.queries.low - run.ledger.queries.low) // WORD).astype(jnp.int32)
        status = jnp.where(tested.error_interval[1] <= goal.eps, Status.CONVERGED.value, run.status)
        return _Run(
            run.search,
            ledger,
            replace(run.aim, words=run.aim.words - cost),
            run.tests + 1,
            tested,
            ledger.verdict(status),
        )

    def step(run: _Run) -> _Run:
        search, ledger = sizes.search.step(driver, run.ledger, search_key, run.aim, run.search)
        run, worth_testing = _review(replace(run, search=search, ledger=ledger), goal, doubling, sizes.test)
        return driver.when(worth_testing, test, run)

    start = sizes.search.start()
    first = _Run(start, Ledger.open(label_key), aim, jnp.int32(0), _hypothesis(start), jnp.int32(RUNNING))
    run = driver.loop(lambda run: run.status == RUNNING, step, first)
    best = run.tested
    return QueryFit(best.polynomial, best.error, best.error_interval, run.ledger.queries, run.status), run.ledger


def _hypothesis(search: State) -> Measured:
    return unmeasured(search.model.polynomial, jnp.float32(0), jnp.float32(0), jnp.float32(1))


@jax.jit(static_argnums=3)
def _review(run: _Run, goal: Goal, doubling: Array, room: Measuring) -> tuple[_Run, Array]:
    """After a step of the search: the run's status, unless a test passes, and whether to test."""
    search, aim = run.search, run.aim
    finished = search.status == Status.CONVERGED.value
    double = finished & doubling & (aim.theta > FINEST_THETA)
    status = jnp.where(double, RUNNING, jnp.where(finished, Status.STEP_LIMIT.value, search.status))
    # On the points of the fit the signs look better than they are, unless those far outnumber the terms.
    count = search.answers.count.astype(jnp.float32)
    likely_error = search.misfit.wrong_signs * (1 + 16 * search.model.live / count) + 2 / count
    affordable = aim.words - search.memory.words - search.request.count // WORD >= room.most_samples // WORD
    promising = search.learned & (likely_error <= goal.eps / 2) & affordable
    run = replace(
        run,
        search=replace(search, status=jnp.where(double, RUNNING, search.status)),
        aim=replace(aim, theta=jnp.where(double, aim.theta / 2, aim.theta)),
        status=status,
    )
    return run, (promising | (status != RUNNING)) & ~run.ledger.bad
