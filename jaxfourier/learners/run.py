"""The loop that every plan runs: start, step until a status is reached, round and measure."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from jaxfourier.core.driver import Driver, driven
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.learners.measuring import measure
from jaxfourier.learners.method import Goal, Measured, Method, Report
from jaxfourier.learners.result import Fit, History
from jaxfourier.oracles.base import Oracle


@pytree
class Run:
    state: Any  # the method's own
    step_key: Array
    finish_key: Array
    ledger: Ledger
    steps: Int32[Array, ""]
    status: Int32[Array, ""]
    history: History


class Interrupted(KeyboardInterrupt):
    """Carries the best fit so far. It is not measured, since the user wants no more queries."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit


def _start(method: Method, driver: Driver, key: Array, goal: Goal) -> Run:
    # Not `split`, whose first keys a caller may well have used to draw the target.
    label_key, start_key, step_key, finish_key = jax.vmap(jax.random.fold_in, (None, 0))(
        key, ~jnp.arange(4, dtype="u4")
    )
    state, ledger = method.start(driver, Ledger.open(label_key), start_key, goal)
    blank = jnp.zeros(method.step_limit, jnp.float32)
    history = History(blank, blank.astype(jnp.int32), blank)
    return Run(state, step_key, finish_key, ledger, jnp.int32(0), jnp.int32(RUNNING), history)


def _step(method: Method, driver: Driver, run: Run, goal: Goal) -> Run:
    key = jax.random.fold_in(run.step_key, run.steps)
    return _note(run, *method.step(driver, run.ledger, key, goal, run.state))


@jax.jit
def _note(run: Run, state: Any, ledger: Ledger, report: Report) -> Run:
    entry = History(report.loss, report.terms, ledger.queries.approximate())
    history = jax.tree.map(lambda column, value: column.at[run.steps].set(value), run.history, entry)
    out_of_steps = (report.status == RUNNING) & (run.steps + 1 == len(history.loss))
    status = ledger.verdict(jnp.where(out_of_steps, Status.STEP_LIMIT.value, report.status))
    return replace(run, state=state, ledger=ledger, steps=run.steps + 1, status=status, history=history)


def _finish(method: Method, driver: Driver, run: Run, goal: Goal, covered: Bool[Array, ""]) -> tuple[Fit, Ledger]:
    hypothesis, ledger = method.best(run.state), run.ledger
    if room := method.room_to_measure(driver, ledger):
        hypothesis, ledger = measure(driver, ledger, run.finish_key, goal, hypothesis, *room)
    else:
        hypothesis = replace(hypothesis, error_interval=(hypothesis.error, hypothesis.error))
    status = ledger.verdict(jnp.where(covered, run.status, Status.CAPACITY_FULL.value))
    return _fit(hypothesis, replace(run, ledger=ledger, status=status)), ledger


def _fit(hypothesis: Measured, run: Run) -> Fit:
    return Fit(**vars(hypothesis), queries=run.ledger.queries, steps=run.steps, status=run.status, history=run.history)


@driven
def run_whole(method: Method, driver: Driver, key: Array, goal: Goal, covered: Bool[Array, ""]) -> tuple[Fit, Ledger]:
    """For a JAX oracle, one compiled program. `covered` says whether the plan was made for this goal."""
    run = _start(method, driver, key, goal)
    run = driver.loop(lambda run: run.status == RUNNING, lambda run: _step(method, driver, run, goal), run)
    return _finish(method, driver, run, goal, covered)


_start_alone, _step_alone, _finish_alone = driven(_start), driven(_step), driven(_finish)


def run_watched(
    method: Method, oracle: Oracle, key: Array, goal: Goal, covered: Array, watch: Callable[[Run], None]
) -> tuple[Fit, Ledger]:
    """The same run, returning to the host after each step to call `watch`. Ctrl-C raises `Interrupted`."""
    run = _start_alone(method, oracle, key, goal)
    try:
        while run.status == RUNNING:
            run = _step_alone(method, oracle, run, goal)
            watch(run)
        return _finish_alone(method, oracle, run, goal, covered)
    except KeyboardInterrupt:
        raise Interrupted(_fit(method.best(run.state), replace(run, status=jnp.int32(Status.BUDGET_SPENT)))) from None
