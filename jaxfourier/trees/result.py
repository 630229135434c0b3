"""What `optimal_tree`, `fit_tree` and `certify` return."""

from typing import Any

import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.core.status import status_name
from jaxfourier.oracles.tree import DecisionTree
from jaxfourier.proofs.words import rounded_down


@pytree
class OptimalTree:
    """The best tree with at most t leaves, and its exact `error`, which is opt_t."""

    tree: DecisionTree
    error: Float[Array, ""]

    def predict(self, x: Any) -> Float[Array, "..."]:
        """+1 or -1 at points `[..., n]`."""
        return self.tree(x)

    def __repr__(self) -> str:
        if not _is_one_number(self.error):
            return "OptimalTree(...)"
        return f"OptimalTree(error={self.error:.4f}, leaves={self.tree.leaves})"


@pytree
class TreeFit:
    """A fitted tree, and how good it is.

    `error` is measured on fresh points, or exactly where every point was asked. `error_interval` is
    `(low, high)` and covers the true error with probability 1 - delta. `queries` counts every point asked,
    measuring included. Compare `status` with a `Status`.
    """

    tree: DecisionTree
    error: Float[Array, ""]
    error_interval: tuple[Array, Array]
    queries: QueryCount
    status: Int32[Array, ""]

    def predict(self, x: Any) -> Float[Array, "..."]:
        """+1 or -1 at points `[..., n]`."""
        return self.tree(x)

    def __repr__(self) -> str:
        if not _is_one_number(self.error):
            return "TreeFit(...)"
        low, high = self.error_interval
        return (
            f"TreeFit(error={self.error:.4f} in [{low:.4f}, {high:.4f}], leaves={self.tree.leaves}, "
            f"queries={self.queries:,}, status={status_name(self.status)})"
        )


@pytree
class Certificate:
    """With probability 1 - delta, no tree with t leaves has an error below `lower_bound`.

    Where `exact` is true nothing was left to chance, and the bound is opt_t itself.
    """

    lower_bound: Float[Array, ""]
    queries: QueryCount
    exact: Bool[Array, ""]

    def __repr__(self) -> str:
        if not _is_one_number(self.lower_bound):
            return "Certificate(...)"
        bound = rounded_down(self.lower_bound)
        return f"Certificate(lower_bound={bound}, queries={self.queries:,}, exact={bool(self.exact)})"


def _is_one_number(leaf: Any) -> bool:
    return is_readable(leaf) and np.ndim(leaf) == 0
