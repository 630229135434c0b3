"""Columns that only restate others, as one that marks the centre points of a design does."""

import numpy as np

from jaxfourier.regression.design import Design

_MOST_COLUMNS, _MOST_WORK = 1024, 2e10  # time is cubic in the columns, or rows times their square
_ROUNDING = 1e-9  # of a column's squared norm


def without_markers(bits: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`factors`, with -1 for each factor that is a linear function of the levels of factors that have more levels.

    Beside those, its effect could have any size, and would be taken out of theirs.
    """
    usable = np.flatnonzero(factors >= 0)
    owners = factors[usable]
    widths = np.bincount(owners)[owners]
    if len(set(widths)) < 2 or len(usable) > _MOST_COLUMNS or len(bits) * len(usable) ** 2 > _MOST_WORK:
        return factors
    sets = [(), *((i,) for i in usable.tolist())]
    gram = Design(bits).gram(sets, sets, np.ones(len(bits))) / len(bits)
    explained = np.zeros(len(usable), bool)
    for width in np.unique(widths)[:-1]:
        wider = np.append(True, widths > width)
        own = np.append(False, widths == width)
        overlaps = gram[np.ix_(wider, own)]
        solution, _, rank, _ = np.linalg.lstsq(gram[np.ix_(wider, wider)], overlaps, rcond=_ROUNDING)
        if rank < len(bits):  # or they would explain any column at all
            explained[own[1:]] = (overlaps * solution).sum(0) > 1 - _ROUNDING
    return np.where(np.isin(factors, owners[~explained]), factors, -1)
