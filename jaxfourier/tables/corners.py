"""Runs that lie off the corners of a two-level design, such as centre points and follow-up runs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from jaxfourier.tables.coding.columns import Column, canonical, is_number

MOST_DOSES = 5  # of one factor, as in a central composite design
_MOST_RUNS = 4096


def off_corners(columns: Sequence[Column]) -> np.ndarray | None:
    """Which rows to set aside, if the rest are a two-level design, and these too few to cross their levels.

    The corners are each dose's two commonest values, or its extremes, or those inside its axial points. Other columns
    may have any levels, as blocks do, and may be constant on the corners, as one that marks the kind of run is.
    """
    numeric = [i for i, column in enumerate(columns) if len(column.texts) > 2 and all(map(is_number, column.texts))]
    if not numeric or len(columns[0].codes) > _MOST_RUNS:
        return None
    # Numbered blocks are no dose. Unlike most doses, they have equally many runs at each level.
    uneven = [i for i in numeric if np.ptp(columns[i].counts)]
    rising = {i: np.argsort([float(canonical(text)) for text in columns[i].texts]) for i in numeric}
    for doses in filter(None, (uneven, numeric)):
        for corners in (
            {i: np.argsort(-columns[i].counts, kind="stable")[:2] for i in doses},
            {i: rising[i][[0, -1]] for i in doses},
            {i: rising[i][[1, -2] if len(rising[i]) > 3 else [0, -1]] for i in doses},
        ):
            if (off := _off(columns, corners)) is not None:
                return off
    return None


def _off(columns: Sequence[Column], corners: Mapping[int, np.ndarray]) -> np.ndarray | None:
    codes = np.stack([column.codes for column in columns], axis=1)
    off = np.any([~np.isin(codes[:, i], pair) for i, pair in corners.items()], axis=0)
    inside, outside = np.unique(codes[~off], axis=0), np.unique(codes[off], axis=0)
    doses = [i for i in corners if len(np.unique(inside[:, i])) == 2]
    if len(inside) < max(4, len(outside) / 2):
        return None
    crossed = len(inside) * (math.prod(len(columns[i].texts) / 2 for i in doses) - 1)
    if 2 * len(outside) >= crossed:
        return None
    # A design that has lost a run is not orthogonal, but its centre points still confound its doses.
    confounding = _is_singular(codes[:, doses]) and not _is_singular(inside[:, doses])
    return off if confounding or _is_orthogonal(inside) else None


def _indicators(codes: np.ndarray) -> list[np.ndarray]:
    return [column[:, None] == np.unique(column) for column in codes.T]


def _is_singular(codes: np.ndarray) -> bool:
    """Whether the rows leave some main effect of these columns undetermined."""
    x = np.hstack([np.ones((len(codes), 1)), *(block[:, 1:] for block in _indicators(codes))])
    return x.shape[1] > len(x) or np.linalg.matrix_rank(x) < x.shape[1]


def _is_orthogonal(codes: np.ndarray) -> bool:
    """Whether each column has its levels equally often, and so has each pair of columns."""
    indicators = _indicators(codes)
    levels = np.array([block.shape[1] for block in indicators])
    if (levels - 1).sum() >= len(codes):  # so many contrasts cannot be orthogonal
        return False
    x = np.hstack(indicators).astype(float)
    owners = np.repeat(np.arange(len(levels)), levels)
    shares = 1 / levels[owners]
    expected = np.where(owners[:, None] == owners, np.diag(shares), np.outer(shares, shares))
    return np.allclose(x.T @ x, len(x) * expected)
