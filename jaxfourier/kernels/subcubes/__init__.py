"""The best trees on k variables, by dynamic programming over subcubes.

    mistakes(cube, 1) = the weight of the cube's minority label
    mistakes(cube, l) = min over free i and a + b = l of mistakes(cube | x_i = +1, a) + mistakes(cube | x_i = -1, b)

Layer d holds the subcubes that fix d variables, as an array [leaves, sets of d variables, their 2**d values, tables].
A subtree at depth d has at most t - d leaves, and at most 2**(k - d). That skips most of the 3**k * t**2 sums.

`weights` is always `[2, 2**k, tables]`: of the label +1, then of -1. Whole numbers give exact results. Fractions are
never negative, so each result is within a share `rounding(k)` of its true value.
"""

import numpy as np

from jaxfourier.kernels import dispatch
from jaxfourier.kernels.native import library
from jaxfourier.kernels.subcubes import device, native, plain
from jaxfourier.kernels.subcubes.layers import TYPES, cost, layer_types, layer_widths

_SUMS_AT_ONCE = 10**8


def rounding(k: int) -> float:
    """A weight is rounded to float32 once, and then once for each variable. One more covers their products."""
    return (k + 2) * 2.0**-24


def least_mistakes(weights: np.ndarray, leaves: int) -> np.ndarray:
    """The best tree's mistakes, as `[1, 2, ... leaves, tables]`. The first axis ends at 2**k."""
    if _is_native(weights):
        return (device if device.serves(weights, leaves) else native).least_mistakes(weights, leaves)
    k, tables = weights.shape[1].bit_length() - 1, weights.shape[2]
    parts = np.array_split(weights, min(tables, 1 + tables * cost(k, leaves).sums // _SUMS_AT_ONCE), axis=2)
    return np.hstack([plain.solve_layers(_narrowed(part), leaves)[0][:, 0, 0] for part in parts])


def solve_layers(weights: np.ndarray, leaves: int, kept: int | None = None) -> list[np.ndarray]:
    """The first `kept` layers, or all of them."""
    kept = kept or len(layer_widths(weights.shape[1].bit_length() - 1, leaves))
    if _is_native(weights):
        return (device if device.serves(weights, leaves) else native).solve_layers(weights, leaves, kept)
    return plain.solve_layers(_narrowed(weights), leaves)[:kept]


def _narrowed(weights: np.ndarray) -> np.ndarray:
    return weights.astype(np.float32) if weights.dtype.kind == "f" else weights


def _is_native(weights: np.ndarray) -> bool:
    return dispatch.are_allowed() and library() is not None and layer_types(weights, 1)[0] in TYPES
