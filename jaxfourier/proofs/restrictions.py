"""A lower bound that charges a tree for looking outside one block of variables. docs/trees.md derives it.

Draw the other variables many times, and ask every value of the block for each draw. A tree is the same for all draws
until it splits on one of the others. Below that split, let each draw have the best subtree for its own table. That only
helps, and the best tree so helped is found exactly.
"""

import math
from typing import Any

import numpy as np

from jaxfourier.kernels.subcubes import plain, solve_layers
from jaxfourier.kernels.subcubes.layers import cost, layer_widths
from jaxfourier.oracles.inputs import point_masses
from jaxfourier.proofs.tails import mean_from_sum

MOST_POINTS = 1 << 25  # at most half are mistakes, so their sums are exact in float32
_BIASED_UNIT = 1 << 24
_SUMS_AT_ONCE = 10**9
_FLOATS_IN_CACHE = 1 << 17


class Pool:
    """Tables on k variables, each for one draw of the others, and the best tree for all draws at once."""

    def __init__(self, k: int, leaves: int, others: int, p: np.ndarray | None = None) -> None:
        """`p` has the chances of the k variables, if biased. A point's mass is rounded down to a whole weight."""
        self._k = k
        self._leaves = leaves
        self._widths = layer_widths(k, leaves)
        self._draws = 0
        self._labels = np.zeros((2, 1 << k, 1))
        self._unit = 1 << k if p is None else _BIASED_UNIT  # the weight of a whole table
        self._weights = np.ones(1 << k, np.uint8) if p is None else (point_masses(p) * self._unit).astype(np.uint32)
        self._dtype: Any = np.float32 if p is None else np.float64  # in which the sums are exact
        # Each draw's own best mistakes, layer by layer: summed where each other variable is -1, and then everywhere.
        self._sums = [np.zeros((w * math.comb(k, d) << d, others + 1), self._dtype) for d, w in enumerate(self._widths)]

    def add(self, tables: np.ndarray, others: np.ndarray) -> None:
        """Where the labels are -1, as [draws, 2**k], and the bits of the other variables, as [draws, others]."""
        self._draws += len(tables)
        for part in _slices(len(tables), _SUMS_AT_ONCE // cost(self._k, self._leaves).sums):
            weights = np.stack([~tables[part].T, tables[part].T]) * self._weights[:, None]
            counted = np.pad(others[part], [(0, 0), (0, 1)], constant_values=1).astype(self._dtype)
            self._labels += weights.sum(-1, keepdims=True)
            for sums, layer in zip(self._sums, solve_layers(weights, self._leaves), strict=True):
                cells = layer.reshape(len(sums), -1)
                for rows in _slices(len(sums), _FLOATS_IN_CACHE // max(counted.shape)):
                    sums[rows] += cells[rows].astype(self._dtype) @ counted

    def bound(self, delta: float) -> float:
        """The best tree is fixed before the draws, so delta is not divided among the trees or the variables."""
        return mean_from_sum(self.least_mistakes() / self._unit, self._draws, delta)

    def least_error(self) -> float:
        return self.least_mistakes() / self._unit / self._draws

    def least_mistakes(self) -> int:
        assert self._draws << self._k <= MOST_POINTS
        widths, looking = layer_widths(self._k, self._leaves, may_look=True), []
        for sums, own_width, width in zip(self._sums, self._widths, widths, strict=True):
            cubes = sums.reshape(own_width, -1, sums.shape[1])
            parts = (cubes[:, some] for some in _slices(cubes.shape[1], _FLOATS_IN_CACHE // cubes[:, 0].size))
            splits = (plain.best_shares(part[..., -1:] - part[..., :-1], part[..., :-1], width - 1) for part in parts)
            looking.append(np.hstack([split.min(-1) for split in splits]))
        return int(plain.solve_layers(self._labels, self._leaves, looking)[0][-1, 0, 0, 0])


def _slices(length: int, step: int) -> list[slice]:
    return [slice(first, first + max(step, 1)) for first in range(0, length, max(step, 1))]
