"""What it costs, in nats, to name a set. Degrees and variables that the model already uses are cheaper."""

from collections.abc import Sequence

import numpy as np

from jaxfourier.regression.design import Set, members_of


def naming_costs(held: Sequence[Set], others: Sequence[Set], n: int) -> np.ndarray:
    """Minus the log of the odds that a set is a term: for each of `held` given the rest, then for each of `others`.

    A degree is drawn in proportion to its use, and then a set of that degree in proportion to the product of its
    variables' uses.
    """
    members = members_of([*held, *others])
    real = members >= 0
    degrees, own = real.sum(1), np.arange(len(members)) < len(held)
    uses = np.bincount(members[own][real[own]], minlength=n)
    # Good and Turing: the unused variables together are about as likely as those used once.
    pseudo_use = min((np.sum(uses == 1) + 2) / max(np.sum(uses == 0), 1), 1.0)
    chosen = np.log(np.where(real, uses[members] + pseudo_use - own[:, None], 1)).sum(1)
    of_degree = np.bincount(degrees[own], minlength=degrees.max() + 1)[degrees] - own + 1 / (1 + degrees**2)
    costs = _log_symmetric_sums(uses + pseudo_use, degrees.max())[degrees] - chosen - np.log(of_degree)
    return np.where(degrees > 0, np.maximum(costs, 0), 0)


def _log_symmetric_sums(weights: np.ndarray, degree: int) -> np.ndarray:
    """For each d up to `degree`, the log of the sum over sets of size d of the product of their weights."""
    logs, partial = [0.0], np.ones(len(weights) + 1)
    for _ in range(degree):
        partial = np.append(0, np.cumsum(weights * partial[:-1]))
        logs.append(logs[-1] + np.log(partial[-1]))
        partial /= partial[-1]
    return np.array(logs)
