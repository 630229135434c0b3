"""Gopalan, Kalai and Klivans's learner: descend, keep the best iterate, and round it at its best threshold.

With the constants of `theorem`, its error is at most opt_t + eps with probability 1 - delta. See docs/theorem.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfourier.core.programs import compiled
from jaxfourier.core.pytree import pytree, static
from jaxfourier.core.sizes import round_up
from jaxfourier.fourier.evaluation import evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, slots_in_use
from jaxfourier.fourier.transform import fwht
from jaxfourier.paper.descent import Descent, Step, descend, first_iterate
from jaxfourier.paper.functions import Labels
from jaxfourier.paper.km import KM, proven_km
from jaxfourier.paper.rounding import best_threshold, tally

GRAIN = 1024  # points: a holdout is a whole number of these


@dataclass(frozen=True, kw_only=True)
class Algorithm(Descent):
    """A descent, and how its best iterate is chosen."""

    holdout_size: int
    thresholds: int
    proven: bool  # the theorem takes the iterate of least error, and otherwise it is that of least loss


def km_of_each_step(n: int, theta: float, delta: float, steps: int) -> KM:
    """The searches share half of delta. The other half is for choosing among the iterates."""
    return proven_km(n, theta, delta / (2 * steps))


def theorem(n: int, t: float, eps: float, delta: float) -> Algorithm:
    """The constants with which the error is at most opt_t + eps, with probability 1 - delta."""
    steps = math.ceil(round(1 / eps**2, 9))
    thresholds = math.ceil(round(8 / eps, 9))
    km = km_of_each_step(n, eps / (4 * t), delta, steps)
    return Algorithm(
        n=n,
        steps=steps,
        eta=eps,
        km=km,
        outer_theta=0.0,
        capacity=min(steps * km.capacity, 1 << n),  # so no term is ever dropped
        holdout_size=round_up(57 * math.log(4 * (steps + 1) * thresholds / delta) / eps**2, GRAIN),
        thresholds=thresholds,
        proven=True,
    )


@pytree
class Rounded:
    """An iterate with its best threshold, and the error and the loss that they have on the holdout."""

    polynomial: Polynomial
    threshold: Float[Array, ""]
    error: Float[Array, ""]
    loss: Float[Array, ""]


@pytree
class Holdout:
    """Labelled points that no iterate depends on. Only the first `size` count."""

    points: Points | None  # None for the whole cube, in table order
    labels: Array
    size: int = static()


Observer = Callable[[Any, Step, Rounded, Rounded], tuple[Any, Any]]


def learn(
    key: Array, algorithm: Algorithm, y: Labels, t: Array, observe: Observer, notes: Any
) -> tuple[Rounded, Any, Any]:
    """The best iterate, the last notes, and a record of each step.

    After each step, `notes, record = observe(notes, step, the new iterate, the best so far)`.
    """
    holdout_key, descent_key = _split(key)
    holdout = _draw_holdout(holdout_key, algorithm.holdout_size, y)

    def visit(seen: tuple[Rounded, Any], step: Step) -> tuple[tuple[Rounded, Any], Any]:
        best, notes = seen
        newest = round_off(algorithm.thresholds, step.after.polynomial, holdout)
        best = _better(algorithm.proven, best, newest)
        notes, record = observe(notes, step, newest, best)
        return (best, notes), record

    start = round_off(algorithm.thresholds, first_iterate(algorithm).polynomial, holdout)
    (best, notes), records = descend(descent_key, algorithm, y, t, visit, (start, notes))
    return best, notes, records


@compiled(static=1)
def round_off(thresholds: int, p: Polynomial, holdout: Holdout) -> Rounded:
    labels = holdout.labels.ravel()[: holdout.size]
    if holdout.points is None:
        values = fwht(p.coefficients)
    else:
        values = evaluate(p.sets, p.coefficients, holdout.points, slots_in_use(p))[: holdout.size]
    threshold, error = best_threshold(tally(values, labels, thresholds), holdout.size)
    return Rounded(polynomial=p, threshold=threshold, error=error, loss=jnp.abs(values - labels).mean())


def _draw_holdout(key: Array, size: int, y: Labels) -> Holdout:
    if y.table is not None:
        return Holdout(points=None, labels=y.table, size=len(y.table))
    points = Points.uniform(key, y.n, round_up(size, y.batch))
    return Holdout(points=points, labels=y.at_first(points, size), size=size)


@compiled(static=1)
def _better(by_error: bool, best: Rounded, newest: Rounded) -> Rounded:
    improves = newest.error < best.error if by_error else newest.loss < best.loss
    return jax.tree.map(lambda new, old: jnp.where(improves, new, old), newest, best)


@compiled(static=0)
def _split(key: Array) -> tuple[Array, Array]:
    first, second = jax.random.split(key)
    return first, second
