"""What `agnostic_learn` returns."""

from dataclasses import replace
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.core.status import Status, status_name
from jaxfourier.fourier.evaluation import classify
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.proofs.words import proof_in_words

AnyFit = TypeVar("AnyFit")


@pytree
class History:
    """One entry for each step, and zeros after the last. Unstable: its fields may change in any release."""

    loss: Float[Array, " steps"]  # on the plan's own sample, so possibly optimistic
    terms: Int32[Array, " steps"]
    queries: Float[Array, " steps"]  # so far, rounded to float32


@pytree
class Fit:
    """A learned hypothesis, `+1 where polynomial(x) > threshold, else -1`, and how good it is.

    `error` and `loss` (`E|P - y|`) are measured on fresh points, or exactly in dense mode with fixed labels.
    `error_interval` is `(low, high)` and covers the true error with probability 1 - delta. `queries` counts
    every point asked, measuring included. Compare `status` with a `Status`.

    No tree with t leaves has an error below `lower_bound`, which may be 0 without `prove=True`. `proved` says that
    `high - lower_bound <= eps`, so the error is at most `opt_t + eps`. All of this holds together with probability
    1 - delta.
    """

    polynomial: Polynomial
    threshold: Float[Array, "*runs"]
    error: Float[Array, "*runs"]
    error_interval: tuple[Array, Array]
    loss: Float[Array, "*runs"]
    queries: QueryCount
    steps: Int32[Array, "*runs"]
    status: Int32[Array, "*runs"]
    history: History
    lower_bound: Float[Array, "*runs"]
    proved: Bool[Array, "*runs"]

    def predict(self, x: Any) -> Float[Array, "..."]:
        """+1 or -1 at points `[..., n]`. Run axes lead."""
        values = self.polynomial(x)
        point_axes = tuple(range(jnp.ndim(self.threshold), values.ndim))
        return classify(values, jnp.expand_dims(self.threshold, point_axes))

    def __repr__(self) -> str:
        if not is_readable(self.error):
            return "Fit(traced)"
        if self.error.ndim:
            return f"Fit(runs={self.error.shape}, mean error={np.mean(self.error):.4f})"
        low, high = self.error_interval
        return (
            f"Fit(error={self.error:.4f} in [{low:.4f}, {high:.4f}], loss={self.loss:.4f}, "
            f"terms={np.count_nonzero(self.polynomial.coefficients):,}, queries={self.queries:,}, "
            f"status={status_name(self.status)}; {proof_in_words(self.lower_bound, self.proved)})"
        )


def without_proof(fit: AnyFit, wanted: bool) -> AnyFit:
    """An exact fit to labels that were not seen to be fixed. If a proof was `wanted`, it was the budget that failed."""
    whole: Any = fit
    return replace(
        whole,
        error_interval=(jnp.float32(0), jnp.float32(1)),
        lower_bound=jnp.float32(0),
        proved=jnp.bool(False),
        status=jnp.int32(Status.BUDGET_SPENT) if wanted else whole.status,
    )
