"""What `optimal_tree`, `fit_tree` and `certify` return."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.core.status import Status, status_name
from jaxfourier.oracles.inputs import Chances, under
from jaxfourier.oracles.tree import DecisionTree
from jaxfourier.proofs.measuring import Measured
from jaxfourier.proofs.words import proof_in_words, rounded_down
from jaxfourier.trees.frontier import Frontier


@pytree
class OptimalTree:
    """The best tree with at most t leaves, and its exact `error`, which is opt_t under the chances `p`, if any."""

    tree: DecisionTree
    error: Float[Array, ""]
    p: Chances = None
    _frontier: Frontier | None = None

    @property
    def frontier(self) -> list[tuple[DecisionTree, Array]]:
        """At index k - 1, the best tree with at most k leaves, and its error."""
        return self._frontier.listed(self.tree) if self._frontier else []

    def predict(self, x: Any) -> Float[Array, "..."]:
        """+1 or -1 at points `[..., n]`."""
        return self.tree(x)

    def __repr__(self) -> str:
        if not _is_one_number(self.error):
            return "OptimalTree(...)"
        return f"OptimalTree(error={self.error:.4f}, leaves={self.tree.leaves}{under(self.p, self.tree)})"


@pytree
class TreeFit:
    """A fitted tree, and how good it is.

    `error` is measured on fresh points, or exactly where every point was asked. `error_interval` is
    `(low, high)` and covers the true error with probability 1 - delta. `queries` counts every point asked,
    measuring included. Compare `status` with a `Status`.

    No tree with t leaves has an error below `lower_bound`, which may be 0 without `prove=True`. `proved` says that
    `high - lower_bound <= eps`, so the error is at most `opt_t + eps`. All of this holds together with probability
    1 - delta. Errors are under the inputs' chances `p`, or uniform inputs where that is None.
    """

    tree: DecisionTree
    error: Float[Array, ""]
    error_interval: tuple[Array, Array]
    queries: QueryCount
    status: Int32[Array, ""]
    lower_bound: Float[Array, ""]
    proved: Bool[Array, ""]
    p: Chances = None
    _frontier: Frontier | None = None

    @property
    def frontier(self) -> list[tuple[DecisionTree, Array]]:
        """At index k - 1, the best tree found with at most k leaves, and its error, measured as `error` is."""
        return self._frontier.listed(self.tree) if self._frontier else []

    def predict(self, x: Any) -> Float[Array, "..."]:
        """+1 or -1 at points `[..., n]`."""
        return self.tree(x)

    def __repr__(self) -> str:
        if not _is_one_number(self.error):
            return "TreeFit(...)"
        low, high = self.error_interval
        return (
            f"TreeFit(error={self.error:.4f} in [{low:.4f}, {high:.4f}], leaves={self.tree.leaves}, "
            f"queries={self.queries:,}, status={status_name(self.status)}{under(self.p, self.tree)}; "
            f"{proof_in_words(self.lower_bound, self.proved)})"
        )


@pytree
class Certificate:
    """With probability 1 - delta, no tree with t leaves has an error below `lower_bound`, under the chances `p`.

    Where `exact` is true nothing was left to chance, and the bound is opt_t itself.
    """

    lower_bound: Float[Array, ""]
    queries: QueryCount
    exact: Bool[Array, ""]
    p: Chances = None

    def __repr__(self) -> str:
        if not _is_one_number(self.lower_bound):
            return "Certificate(...)"
        bound = rounded_down(self.lower_bound)
        return f"Certificate(lower_bound={bound}, queries={self.queries:,}, exact={bool(self.exact)}{under(self.p)})"


def sampled_fit(tree: DecisionTree, measured: Measured, queries: int, status: Status, eps: float = 0) -> TreeFit:
    """With no lower bound but 0, which proves an error of at most `eps`."""
    zero, (low, high) = float32_below(0), measured.error_interval
    ending = QueryCount.of(queries), jnp.int32(status), zero, is_proved(high, zero, eps)
    return TreeFit(tree, measured.error, (low, high), *ending)


def is_proved(high: Array, lower_bound: Array, eps: float) -> Array:
    return jnp.asarray(np.bool(float(high) - float(lower_bound) <= eps))


def float32_below(bound: float) -> Array:
    nearest = np.float32(max(bound, 0))
    return jnp.asarray(nearest if float(nearest) <= bound else np.nextafter(nearest, np.float32(0)))


def _is_one_number(leaf: Any) -> bool:
    return is_readable(leaf) and np.ndim(leaf) == 0
