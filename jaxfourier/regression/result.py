"""What `regress` and `approximate` return."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.fourier.polynomial import Polynomial


@pytree
class Regression:
    """A polynomial fitted to real values, and how well it predicts.

    `r2` is `1 - E[(P - y)**2] / Var[y]` on points that were held out of every fit and every choice. It is NaN
    where too few distinct points leave it undefined. `queries` counts the rows given, or the points asked.
    """

    polynomial: Polynomial
    r2: Float[Array, ""]
    queries: QueryCount

    def predict(self, x: Any) -> Float[Array, "..."]:
        """The polynomial's values at points `[..., n]` of +1 and -1, or of booleans."""
        p = self.polynomial
        # The constant goes in last: a large one would round away each small term that is added to it.
        constant = jnp.where(p.sets.any(-1), 0, p.coefficients)
        values = replace(p, coefficients=p.coefficients - constant)(x)
        return values + jnp.expand_dims(constant.sum(-1), tuple(range(constant.ndim - 1, values.ndim)))

    def __repr__(self) -> str:
        if not is_readable(self.r2):
            return "Regression(traced)"
        if self.r2.ndim:
            return f"Regression(runs={self.r2.shape}, mean r2={np.mean(self.r2):.4f})"
        terms = np.count_nonzero(self.polynomial.coefficients)
        return f"Regression(r2={self.r2:.4f}, terms={terms:,}, queries={self.queries:,})"
