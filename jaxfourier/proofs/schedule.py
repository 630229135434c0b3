"""How one delta is shared among the claims of a run, so that by a union bound all of them hold together."""

from typing import Any


def share(delta: Any, number: Any) -> Any:
    """The share of claim 0, 1, 2, ... The shares add up to delta, so a run may stop after any of them."""
    return delta / ((number + 1) * (number + 2))


def half(delta: Any) -> Any:
    """The share of each of two claims, or of each end of an interval."""
    return delta / 2


def share_of_look(delta: Any, look: Any) -> Any:
    """The share of the interval, and of the lower bound, at each look of a run that goes on until it has a proof."""
    return share(half(delta), look)


def late_share(delta: float) -> float:
    """Less than the share of any of the first thirty claims. A run leaves room for a sample at this delta."""
    return delta / 1000
