"""Lower bounds on opt_t from tables of labels, on which the best tree can be found exactly.

Take r disjoint blocks of variables, with r * leaves >= t. A tree with t leaves has t - 1 questions, so it asks fewer
than `leaves` of them about some block. On a subcube in which only that block is free, it is a tree with at most
`leaves` leaves, and errs at least as often as the best such tree for the labels seen there. So opt_t is at least the
least, over the blocks, of the mean of that best error over random subcubes. This needs only that the block is
independent of the other variables, so it holds under biased inputs too.
"""

import numpy as np

from jaxfourier.kernels.subcubes import least_mistakes, rounding
from jaxfourier.oracles.inputs import point_masses
from jaxfourier.proofs.tails import mean_at_least, rate_at_least

_FINEST = 2.0**-16  # a step of an error: a bound's time grows with the number of distinct ones


def best_errors(tables: np.ndarray, leaves: int, p: np.ndarray | None = None) -> np.ndarray:
    """The error of the best tree on each of `tables [subcubes, 2**k]`, which are true where the label is -1.

    Under biased inputs `p [subcubes, k]` has the chances of each table's variables, and the errors are rounded down.
    """
    labels = np.stack([~tables.T, tables.T])
    if p is None:
        return least_mistakes(labels.view(np.uint8), leaves)[-1] / tables.shape[1]
    errors = least_mistakes(labels * point_masses(p).T, leaves)[-1].astype(float)
    return np.floor(errors * (1 - rounding(p.shape[1])) / _FINEST) * _FINEST


def bound_from_blocks(blocks: np.ndarray, leaves: int, errors: np.ndarray, t: int, delta: float) -> float:
    """The bound from `errors [r, subcubes]`, the `best_errors` on fresh subcubes of each of `blocks [r, k]`.

    Only the best tree's neglected block has to hold, so delta is not divided among them.
    """
    assert len(np.unique(blocks)) == blocks.size and len(blocks) * leaves >= t, "a tree must neglect some block"
    return min(mean_at_least(of_block, delta) for of_block in errors)


def bound_from_table(counts: np.ndarray, t: int, delta: float) -> float:
    """The bound from `counts [2, 2**k]` of each label in a fresh sample, by every variable that the labels read.

    The best tree makes at least as many mistakes on the sample as the best tree for that sample does.
    """
    return rate_at_least(int(least_mistakes(counts[..., None], t)[-1, 0]), int(counts.sum()), delta)
