"""Measuring a fixed hypothesis on fresh uniform points."""

import math
from statistics import NormalDist
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.sizes import power_above
from jaxfourier.fourier.evaluation import evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, slots_in_use
from jaxfourier.learners.interval import clopper_pearson
from jaxfourier.learners.method import Goal, Measured, Measuring
from jaxfourier.learners.rounding import classify

Number = TypeVar("Number", float, Array)
_STANDARD_ERRORS_IN_EPS = 4
_MOST_SAMPLES = 1 << 24  # counts stay exact in float32


def room_for(eps: float, delta: float, batch: int, calls_allowed: float = math.inf) -> Measuring:
    samples = power_above(max(samples_for_interval(eps, delta), _for_precision(eps, 0.5)))
    return Measuring(batch, int(min(max(min(samples, _MOST_SAMPLES) // batch, 1), calls_allowed)))


def samples_for_interval(eps: float, delta: float) -> int:
    """Enough for an interval at most 2 * eps wide, whatever the error."""
    return math.ceil(_for_width(eps, -NormalDist().inv_cdf(delta / 2)))


def _for_width(eps: Number, quantile: Number) -> Number:
    return (quantile / (2 * eps)) ** 2 + 1.5 / eps


def _for_precision(eps: Number, error: Number) -> Number:
    return error * (1 - error) * (_STANDARD_ERRORS_IN_EPS / eps) ** 2


def measure(
    driver: Driver,
    ledger: Ledger,
    key: Array,
    goal: Goal,
    hypothesis: Measured,
    room: Measuring,
    calls_left: Array | int,
) -> tuple[Measured, Ledger]:
    """The number of samples is fixed before the first is drawn, which keeps the interval exact."""
    batch, polynomial, threshold = room.batch, hypothesis.polynomial, hypothesis.threshold
    calls = jnp.minimum(_calls_wanted(goal, hypothesis.error, batch), jnp.minimum(room.most_calls, calls_left))

    def ask_batch(call: Array, state: tuple[Array, Array, Ledger]) -> tuple[Array, Array, Ledger]:
        errors, loss, ledger = state
        points = Points.uniform(jax.random.fold_in(key, call), polynomial.n, batch)
        labels, ledger = driver.ask(ledger, points)
        more_errors, more_loss = _score(polynomial, threshold, points, labels)
        return errors + more_errors, loss + more_loss, ledger

    errors, loss, ledger = driver.repeat(calls, ask_batch, (jnp.int32(0), jnp.float32(0), ledger))
    samples = calls * batch
    interval = clopper_pearson(errors, samples, goal.delta, room.most_samples)
    count = samples.astype(jnp.float32)
    return Measured(polynomial, threshold, errors.astype(jnp.float32) / count, interval, loss / count), ledger


@jax.jit(static_argnums=2)
def _calls_wanted(goal: Goal, expected_error: Array, batch: int) -> Array:
    samples = jnp.maximum(_for_width(goal.eps, -ndtri(goal.delta / 2)), _for_precision(goal.eps, expected_error))
    return jnp.ceil(jnp.minimum(samples, 2.0**30) / batch).astype(jnp.int32)


@jax.jit
def _score(polynomial: Polynomial, threshold: Array, points: Points, labels: Array) -> tuple[Array, Array]:
    values = evaluate(polynomial.sets, polynomial.coefficients, points, slots_in_use(polynomial))
    return (classify(values, threshold) != labels).sum(dtype=jnp.int32), jnp.abs(values - labels).sum()
