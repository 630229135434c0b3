"""A lower bound on opt_t from random cosets.

On a coset, a tree is a function of the point's number whose L1 norm is no larger. So duality bounds the error that
any tree makes on the coset's own labels, with no sampling error, however the witness was found. The points are
pairwise independent, so the best tree's error on them is near opt_t, by Cantelli's inequality.
"""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxfourier.core.pytree import pytree
from jaxfourier.fourier.transform import Table
from jaxfourier.proofs.duality import Iterate, largest_l1, primal_dual_step

_MOST_STEPS = 256  # of the solver, which is then within 1e-4 on every target tried


def bound_from(least_error: Array, cosets: Array, size: Array, delta: Array) -> Array:
    """The least opt_t at which the best tree can err this often on every coset, except with probability delta."""
    e, a = least_error, standard_errors(delta, cosets.astype(jnp.float32)) ** 2 / size.astype(jnp.float32)
    # The lower root of (e - p)**2 = a * p * (1 - p), in the form that does not cancel.
    return jnp.where(e > 0, 2 * e**2 / (2 * e + a + jnp.sqrt(a**2 + 4 * a * e * (1 - e))), 0) * (1 - 1e-6)


def standard_errors(delta: Array, cosets: Array | np.ndarray) -> Array:
    """The number k of standard errors at which `(1 + k**2) ** -cosets = delta`."""
    return jnp.sqrt(jnp.expm1(-jnp.log(delta) / cosets))


@pytree
class Solver:
    """The least error of any tree on one table of labels, bounded from below more tightly at each step."""

    labels: Table
    iterate: Iterate
    steps: Int32[Array, ""]
    least_error: Float[Array, ""]

    @staticmethod
    def of(labels: Table) -> "Solver":
        return Solver(labels, Iterate.zero(len(labels)), jnp.int32(0), jnp.float32(0))

    def step(self, t: Array, tolerance: Array) -> tuple["Solver", Array]:
        """The solver one step on, and whether more steps could add at most `tolerance` or are not worth taking."""
        iterate, bounds = primal_dual_step(self.iterate, self.labels, largest_l1(t))
        least = jnp.maximum(self.least_error, bounds.least_tree_error(t))
        done = (bounds.loss / 2 - least <= tolerance) | (self.steps + 1 >= _MOST_STEPS)
        return replace(self, iterate=iterate, steps=self.steps + 1, least_error=least), done
