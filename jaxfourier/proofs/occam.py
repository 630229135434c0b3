"""An interval for a tree's error from the rows that it was fitted to, by a union bound over all trees."""

import math

import numpy as np

from jaxfourier.proofs.schedule import half, share


def tree_error_interval(error: float, sizes: np.ndarray, leaves: int, n: int, delta: float) -> tuple[float, float]:
    """With probability 1 - delta, every tree's true error lies in its interval, however the tree was chosen.

    The tree errs on the share `error` of rows that come in independent groups of these `sizes`. The rows within a
    group may depend on each other in any way.
    """
    from scipy.optimize import brentq  # which is slow to load
    from scipy.special import rel_entr

    # There are at most 4**(k - 1) shapes with k leaves, n questions at each branch, and 2 labels at each leaf.
    log_trees = (leaves - 1) * math.log(4 * n) + leaves * math.log(2)
    # The trees of each size have one share of delta between them, half for each end.
    nats = log_trees - math.log(half(share(delta, leaves - 1)))
    shares = sizes / sizes.sum()

    def excess(rate: float) -> float:
        """By how much the better of Hoeffding's two exponents for such a deviation passes `nats`."""
        divergence = rel_entr(error, rate) + rel_entr(1 - error, 1 - rate)
        return max(divergence / shares.max(), 2 * (rate - error) ** 2 / (shares @ shares)) - nats

    def bound(end: float) -> float:
        return end if excess(end) <= 0 else brentq(excess, error, end)

    return bound(0.0), bound(1.0)
