"""A frontier as JSON values, and back."""

from typing import Any

import numpy as np

from jaxfourier.core.checks import check_integer
from jaxfourier.trees.frontier import LEAVES, Frontier


def frontier_steps(frontier: Frontier | None) -> list[dict[str, Any]]:
    """Each size at which the error falls."""
    if frontier is None:
        return []
    sizes = frontier.sizes()
    return [{"leaves": sizes[number], "error": float(frontier.errors[number])} for number in frontier.gains()]


def frontier_fields(frontier: Frontier | None) -> dict[str, Any] | None:
    if frontier is None:
        return None
    return {name: np.asarray(value).tolist() for name, value in vars(frontier).items()}


def read_frontier(fields: dict[str, Any] | None, n: int, leaves: int) -> Frontier | None:
    """`leaves` is the size of the result's own tree."""
    if fields is None:
        return None
    branches = np.array([[check_integer("a branch", i, 0) for i in row] for row in fields["branches"]], np.int32)
    branches = branches.reshape(len(branches), 3)
    roots = np.array([check_integer("a root", root, 0) for root in fields["roots"]], np.int32)
    errors = np.array(fields["errors"], np.float32)
    numbers = len(LEAVES) + np.arange(len(branches))
    is_linked = (branches[:, 0] < n).all() and (numbers > branches[:, 1:].T).all()
    has_errors = errors.shape == roots.shape and ((errors >= 0) & (errors <= 1)).all()
    if not (is_linked and has_errors and roots.max() < len(LEAVES) + len(branches)):
        raise ValueError("its frontier does not hold trees and their errors")
    frontier = Frontier(branches=branches, roots=roots, errors=errors, t=check_integer("t", fields["t"], 1))
    sizes = frontier.sizes()
    if sizes[0] != 1 or sizes != sorted(set(sizes)) or sizes[-1] != leaves:
        raise ValueError("the trees of its frontier do not grow from one leaf to its own")
    return frontier
