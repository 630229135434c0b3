"""Cholesky's factor in steps of under a second, since Ctrl-C cannot stop a call of LAPACK."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

_AT_ONCE, _BLOCK = 2048, 256  # rows


def lower_factor(matrix: np.ndarray) -> np.ndarray:
    """From the upper triangle, and in place."""
    if len(matrix) <= _AT_ONCE:
        return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    for at in range(0, len(matrix), _BLOCK):
        rows = slice(at, at + _BLOCK)
        left = matrix[rows, at:] - matrix[:at, rows].T @ matrix[:at, at:]
        corner = cholesky(left[:, :_BLOCK], check_finite=False)
        matrix[rows, :at], matrix[rows, rows] = 0, corner
        matrix[rows, at + _BLOCK :] = solve_triangular(corner, left[:, _BLOCK:], "T", check_finite=False)
    return matrix.T
