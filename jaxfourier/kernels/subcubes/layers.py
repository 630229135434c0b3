"""The shape of the subcube program's layers, and what they cost."""

import functools
import math
from dataclasses import dataclass

import numpy as np

TYPES = np.uint8, np.uint16, np.uint32, np.float32  # that the compiled kernels work in
TOTALS = 2  # rows of a compiled kernel's layer that come before the mistakes: the weight of each label
_COPYING = 6  # moving a number between layers takes as long as this many sums


@dataclass(frozen=True)
class Cost:
    sums: int
    cells: int


@functools.cache
def cost(k: int, leaves: int) -> Cost:
    """Of one table on k variables."""
    widths = layer_widths(k, leaves)
    cubes = [math.comb(k, d) << d for d in range(len(widths))]
    splits = sum(cubes[d] * (k - d) * width * (width // 2 + _COPYING) for d, width in enumerate(widths[:-1]))
    totals = sum(math.comb(j, d) << (k - j + d) for j in range(k + 1) for d in range(len(widths)))
    held = sum(count * (width + 2) for count, width in zip(cubes, widths, strict=True))
    return Cost(splits + 4 * _COPYING * totals, held + (8 << k))


def most_variables(leaves: int, sums: float) -> int:
    """The largest k that so many sums pay for, and at least 1."""
    k = 1
    while cost(k + 1, leaves).sums <= sums:
        k += 1
    return k


def layer_widths(k: int, leaves: int, may_look: bool = False) -> list[int]:
    """For each depth, the most leaves that a subtree there can use."""
    return [min(leaves - d, 1 << (k - d + may_look)) for d in range(min(k, leaves - 1) + 1)]


def layer_types(weights: np.ndarray, depths: int) -> list[np.dtype]:
    """For each depth, the narrowest type that holds the weight of any subcube there. Most layers need one byte."""
    if weights.dtype.kind == "f":
        return [np.dtype(np.float32)] * depths
    largest, total = int(weights.max()), int(weights.sum(1, np.int64).max())
    return [np.min_scalar_type(min(largest * (weights.shape[1] >> depth), total)) for depth in range(depths)]


@functools.lru_cache(maxsize=256)
def sets_of(k: int, size: int) -> np.ndarray:
    """The bit masks of so many of k variables, rising."""
    if size == 0 or size > k:
        return np.zeros(int(size == 0), np.int32)
    return np.concatenate([sets_of(k - 1, size), sets_of(k - 1, size - 1) | 1 << (k - 1)])


@functools.lru_cache(maxsize=256)
def children_of(k: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """For each set of `depth` variables and each other variable: the number of their union, and the variable's place
    in it. Both are `[sets, k - depth]`."""
    sets = sets_of(k, depth)[:, None]
    free = np.nonzero(~sets >> np.arange(k) & 1)[1].reshape(len(sets), k - depth)
    children = np.searchsorted(sets_of(k, depth + 1), sets | 1 << free)
    return children.astype(np.int32), (free - np.arange(k - depth)).astype(np.int32)
