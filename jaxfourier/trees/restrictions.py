"""Choosing the block for the bound of `proofs/restrictions.py`, and asking its tables."""

from dataclasses import dataclass

import numpy as np

from jaxfourier.core.bits import bits_at, table_index
from jaxfourier.kernels.subcubes.layers import cost
from jaxfourier.oracles.inputs import chances_of
from jaxfourier.proofs.restrictions import MOST_POINTS, Pool
from jaxfourier.proofs.tails import mean_from_sum
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.blocks import affordable_subcubes, ask_subcubes, halved

_MOST_FLOATS = 1 << 26
_FEWEST_DRAWS = 256  # with fewer, the confidence term takes half of an error of 0.1
_FEWEST_IN_PILOT = 16
_SIZES_TRIED = 5
_POINTS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Restriction:
    block: np.ndarray
    t: int
    pilot: float  # the least error on a few draws

    def forecast(self, queries: int, delta: float) -> float:
        draws = _affordable(len(self.block), self.t, queries)
        return mean_from_sum(self.pilot * draws, draws, delta)

    def bound(self, sampler: Sampler, delta: float) -> float:
        size = len(self.block)
        draws, step = _affordable(size, self.t, sampler.left), max(_POINTS_AT_ONCE >> size, 1)
        pool = _pool(sampler, self.block, self.t)
        for first in range(0, draws, step):
            tables, corners = _draw(sampler, self.block, min(step, draws - first))
            pool.add(tables, np.delete(corners, self.block, axis=1))
        return pool.bound(delta)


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
        pool = _pool(sampler, order[:size], t)
        pool.add(tables, corners[:, order[size:]])
        restrictions.append(Restriction(order[:size], t, pool.least_error()))
        tables, bits = halved(sampler, tables, order[size - 1])
        corners = np.repeat(corners, 2, axis=0)
        corners[:, order[size - 1]] = bits
    return restrictions


def _pool(sampler: Sampler, block: np.ndarray, t: int) -> Pool:
    return Pool(len(block), t, sampler.k - len(block), chances_of(sampler.p, block))


def _draw(sampler: Sampler, block: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """New tables on the block, all in table order, and the bits of a point of each, as [draws, variables]."""
    tables, words = ask_subcubes(sampler, np.tile(block, (draws, 1)))
    first = np.arange(draws) << len(block)
    corners = bits_at(words, first).T
    shifts = table_index(corners[:, block].T)
    return np.take_along_axis(tables, np.arange(tables.shape[1]) ^ shifts[:, None], axis=1), corners


def _affordable(size: int, t: int, queries: int) -> int:
    return min(affordable_subcubes(1, size, t, queries), MOST_POINTS >> size)
