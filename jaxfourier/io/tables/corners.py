"""Runs that lie off the corners of a two-level design, such as centre points and follow-up runs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from jaxfourier.regression.coding.columns import Column, canonical, is_number

MOST_DOSES = 5  # of one factor, as in a central composite design
_MOST_RUNS = 4096


def off_corners(columns: Sequence[Column]) -> np.ndarray | None:
    """Which rows to set aside, if the rest are an orthogonal two-level design, and these too few to cross their levels.

    The corners are each numeric column's two commonest values, or its extremes, or those inside its axial points.
    """
    rows, many = len(columns[0].codes), [i for i, column in enumerate(columns) if len(column.texts) > 2]
    if not many or rows > _MOST_RUNS or not all(is_number(text) for i in many for text in columns[i].texts):
        return None
    rising = {i: np.argsort([float(canonical(text)) for text in columns[i].texts]) for i in many}
    for corners in (
        {i: np.argsort(-columns[i].counts, kind="stable")[:2] for i in many},
        {i: order[[0, -1]] for i, order in rising.items()},
        {i: order[[1, -2]] if len(order) > 3 else order[[0, -1]] for i, order in rising.items()},
    ):
        if (off := _off(columns, corners)) is not None:
            return off
    return None


def _off(columns: Sequence[Column], corners: Mapping[int, np.ndarray]) -> np.ndarray | None:
    codes = np.stack([column.codes for column in columns], axis=1)
    off = np.any([~np.isin(codes[:, i], pair) for i, pair in corners.items()], axis=0)
    inside, outside = np.unique(codes[~off], axis=0), np.unique(codes[off], axis=0)
    if len(inside) < max(4, len(outside) / 2):
        return None
    x = np.c_[np.ones(len(inside)), np.where(inside == inside[0], 1.0, -1.0)]
    crossed = len(inside) * (math.prod(len(columns[i].texts) / 2 for i in corners) - 1)
    return off if np.array_equal(x.T @ x, len(x) * np.eye(x.shape[1])) and 2 * len(outside) < crossed else None
