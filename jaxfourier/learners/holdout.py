"""Labelled points that no iterate depends on, for choosing among iterates and thresholds."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.kernels.bits import WORD
from jaxfourier.fourier.evaluation import evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, slots_in_use
from jaxfourier.fourier.transform import fwht
from jaxfourier.learners.rounding import best_threshold, tally

BATCH = 1024


@pytree
class Rating:
    loss: Float[Array, ""]
    threshold: Float[Array, ""]
    error: Float[Array, ""]


@pytree
class Holdout:
    points: Points | None  # None: the whole cube, for polynomials that hold every set, both in table order
    labels: Float[Array, " count"]

    @staticmethod
    def draw(driver: Driver, ledger: Ledger, key: Array, count: int) -> tuple["Holdout", Ledger]:
        """`count` uniform points, a multiple of BATCH."""
        points = Points.uniform(key, driver.oracle.n, count)

        def batch(index: Array) -> Points:
            return Points(jax.lax.dynamic_slice_in_dim(points.words, index * (BATCH // WORD), BATCH // WORD, 1), BATCH)

        labels, ledger = driver.ask_batches(ledger, batch, count // BATCH, BATCH)
        return Holdout(points, labels), ledger

    @jax.jit(static_argnums=2)
    def rate(self, p: Polynomial, thresholds: int) -> Rating:
        if self.points is None:
            values = fwht(p.coefficients)
        else:
            values = evaluate(p.sets, p.coefficients, self.points, slots_in_use(p))
        threshold, error = best_threshold(tally(values, self.labels, thresholds), len(values))
        return Rating(jnp.abs(values - self.labels).mean(), threshold, error)
