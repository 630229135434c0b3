"""A lower bound that charges a tree for looking outside one block of variables. docs/trees.md derives it.

Draw the other variables many times, and ask every value of the block for each draw. A tree is the same for all draws
until it splits on one of the others. Below that split, let each draw have the best subtree for its own table. That only
helps, and the best tree so helped is found exactly.
"""

import math
from dataclasses import dataclass

import numpy as np

from jaxfourier.kernels.bits import WORD
from jaxfourier.kernels.subcubes import plain, solve_layers
from jaxfourier.kernels.subcubes.layers import cost, layer_widths
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.blocks import affordable_subcubes, ask_subcubes
from jaxfourier.trees.confidence import mean_from_sum

_MOST_POINTS = 1 << 25  # at most half are mistakes, so their sums are exact in float32
_MOST_FLOATS = 1 << 26
_FEWEST_DRAWS = 256  # with fewer, the confidence term takes half of an error of 0.1
_FEWEST_IN_PILOT = 16
_SIZES_TRIED = 5
_SUMS_AT_ONCE, _POINTS_AT_ONCE, _FLOATS_IN_CACHE = 10**9, 1 << 17, 1 << 17


@dataclass(frozen=True)
class Restriction:
    block: np.ndarray
    t: int
    pilot: float  # the least error on a few draws

    def forecast(self, queries: int, delta: float) -> float:
        draws = _affordable(len(self.block), self.t, queries)
        return mean_from_sum(self.pilot * draws, draws, delta)

    def bound(self, sampler: Sampler, delta: float) -> float:
        """The best tree is fixed before the draws, so delta is not divided among the trees or the variables."""
        size = len(self.block)
        draws, step = _affordable(size, self.t, sampler.left), max(_POINTS_AT_ONCE >> size, 1)
        pool = Pool(size, self.t, sampler.k - size)
        for first in range(0, draws, step):
            tables, corners = _draw(sampler, self.block, min(step, draws - first))
            pool.add(tables, np.delete(corners, self.block, axis=1))
        return mean_from_sum(pool.least_mistakes() / (1 << size), draws, delta)


def try_restrictions(sampler: Sampler, t: int, influences: np.ndarray, queries: int) -> list[Restriction]:
    """Blocks of the most influential variables. One pilot serves all sizes, since a table holds smaller ones."""
    top = 0
    while (
        top + 1 < sampler.k
        and _affordable(top + 1, t, sampler.left) >= _FEWEST_DRAWS
        and cost(top + 1, t).cells * (sampler.k - top) <= _MOST_FLOATS
    ):
        top += 1
    sizes = range(top, max(top - _SIZES_TRIED, 0), -1)
    if not sizes:
        return []
    order = np.argsort(-influences, kind="stable")
    draws = max(_affordable(top, t, sampler.left) * queries // sampler.left, _FEWEST_IN_PILOT)
    (tables, corners), restrictions = _draw(sampler, order[:top], draws), []
    for size in sizes:
        pool = Pool(size, t, sampler.k - size)
        pool.add(tables, corners[:, order[size:]])
        restrictions.append(Restriction(order[:size], t, pool.least_mistakes() / tables.size))
        tables, corners = tables.reshape(2 * len(tables), -1), np.repeat(corners, 2, axis=0)
        corners[:, order[size - 1]] = np.arange(len(corners)) & 1
    return restrictions


class Pool:
    """Tables on k variables, each for one draw of the others, and the best tree for all draws at once."""

    def __init__(self, k: int, leaves: int, others: int) -> None:
        self._k, self._leaves, self._widths = k, leaves, layer_widths(k, leaves)
        self._labels = np.zeros((2, 1 << k, 1))
        # Each draw's own best mistakes, layer by layer: summed where each other variable is -1, and then everywhere.
        self._sums = [np.zeros((w * math.comb(k, d) << d, others + 1), np.float32) for d, w in enumerate(self._widths)]

    def add(self, tables: np.ndarray, others: np.ndarray) -> None:
        """Where the labels are -1, as [draws, 2**k], and the bits of the other variables, as [draws, others]."""
        for part in _slices(len(tables), _SUMS_AT_ONCE // cost(self._k, self._leaves).sums):
            weights = np.stack([~tables[part].T, tables[part].T]).astype(np.uint8)
            counted = np.pad(others[part], [(0, 0), (0, 1)], constant_values=1).astype(np.float32)
            self._labels += weights.sum(-1, keepdims=True)
            for sums, layer in zip(self._sums, solve_layers(weights, self._leaves), strict=True):
                cells = layer.reshape(len(sums), -1)
                for rows in _slices(len(sums), _FLOATS_IN_CACHE // max(counted.shape)):
                    sums[rows] += cells[rows].astype(np.float32) @ counted

    def least_mistakes(self) -> int:
        assert self._labels.sum() <= _MOST_POINTS
        widths, looking = layer_widths(self._k, self._leaves, may_look=True), []
        for sums, own_width, width in zip(self._sums, self._widths, widths, strict=True):
            cubes = sums.reshape(own_width, -1, sums.shape[1])
            parts = (cubes[:, some] for some in _slices(cubes.shape[1], _FLOATS_IN_CACHE // cubes[:, 0].size))
            splits = (plain.best_shares(part[..., -1:] - part[..., :-1], part[..., :-1], width - 1) for part in parts)
            looking.append(np.hstack([split.min(-1) for split in splits]))
        return int(plain.solve_layers(self._labels, self._leaves, looking)[0][-1, 0, 0, 0])


def _draw(sampler: Sampler, block: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """New tables on the block, all in table order, and the bits of a point of each, as [draws, variables]."""
    tables, words = ask_subcubes(sampler, np.tile(block, (draws, 1)))
    first = np.arange(draws) << len(block)
    corners = (words[:, first // WORD] >> (first % WORD).astype(np.uint32) & 1).astype(np.uint8).T
    shifts = corners[:, block] @ (1 << np.arange(len(block)))
    return np.take_along_axis(tables, np.arange(tables.shape[1]) ^ shifts[:, None], axis=1), corners


def _affordable(size: int, t: int, queries: int) -> int:
    return min(affordable_subcubes(1, size, t, queries), _MOST_POINTS >> size)


def _slices(length: int, step: int) -> list[slice]:
    return [slice(first, first + max(step, 1)) for first in range(0, length, max(step, 1))]
