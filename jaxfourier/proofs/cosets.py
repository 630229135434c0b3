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
from jaxfourier.proofs.duality import Iterate, largest_l1, primal_dual_step
from jaxfourier.search.exact import Table

LARGEST_COSET = 1 << 23  # points: solving on so many holds about half a gigabyte
_COSETS = np.arange(1, 33, dtype=np.float32)  # enough for a delta of 1e-30
_MOST_STEPS = 256  # of the solver, which is then within 1e-4 on every target tried


def overfit(t: Array, error: Array, size: Array | np.ndarray) -> Array:
    """About how far the least error on a coset falls below the true one. It only guides the choice of size.

    Where labels are clear, a polynomial can afford to mend about L1**2 / 2 of them. Where they are noise, it gains
    its L1 norm times the largest bucket.
    """
    radius = largest_l1(t)
    return jnp.minimum(radius**2 / (2 * size * jnp.maximum(1 - 2 * error, 1e-3)), 2 * radius / jnp.sqrt(size))


def choose_cosets(
    t: Array, error: Array, slack: Array, delta: Array, queries: Array, least: int, most: int
) -> tuple[Array, Array]:
    """How many cosets, and their size: the fewest points that should bound an opt_t near `error` to within `slack`.

    Failing that, the tightest bound that `queries` pay for. The number is 0 if they pay for none.
    """
    size = np.float32(2) ** np.arange(least.bit_length() - 1, most.bit_length(), dtype=np.float32)[:, None]
    # The least of several cosets is low by chance, and one more standard error allows for bad luck.
    errors = _standard_errors(delta, _COSETS) + np.sqrt(np.log(_COSETS)) + 1
    loss, cost = errors * jnp.sqrt(error * (1 - error) / size) + overfit(t, error, size), size * _COSETS
    loss = jnp.where(cost <= queries, loss, jnp.inf)
    best = jnp.where(loss.min() <= slack, jnp.argmin(jnp.where(loss <= slack, cost, jnp.inf)), jnp.argmin(loss))
    row, column = jnp.divmod(best.astype(jnp.int32), len(_COSETS))
    return jnp.where(jnp.isfinite(loss.min()), column + 1, 0), jnp.int32(least) << row


def bound_from(least_error: Array, cosets: Array, size: Array, delta: Array) -> Array:
    """The least opt_t at which the best tree can err this often on every coset, except with probability delta."""
    e, a = least_error, _standard_errors(delta, cosets.astype(jnp.float32)) ** 2 / size.astype(jnp.float32)
    # The lower root of (e - p)**2 = a * p * (1 - p), in the form that does not cancel.
    return jnp.where(e > 0, 2 * e**2 / (2 * e + a + jnp.sqrt(a**2 + 4 * a * e * (1 - e))), 0) * (1 - 1e-6)


def _standard_errors(delta: Array, cosets: Array | np.ndarray) -> Array:
    """The k at which `(1 + k**2) ** -cosets = delta`."""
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
        """With whether more steps could add at most `tolerance`, or are not worth taking."""
        iterate, bounds = primal_dual_step(self.iterate, self.labels, largest_l1(t))
        least = jnp.maximum(self.least_error, bounds.least_tree_error(t))
        done = (bounds.loss / 2 - least <= tolerance) | (self.steps + 1 >= _MOST_STEPS)
        return replace(self, iterate=iterate, steps=self.steps + 1, least_error=least), done
