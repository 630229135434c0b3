"""The best trees on k variables, by dynamic programming over subcubes.

    mistakes(cube, 1) = the weight of the cube's minority label
    mistakes(cube, l) = min over free i and a + b = l of mistakes(cube | x_i = +1, a) + mistakes(cube | x_i = -1, b)

Layer d holds the subcubes that fix d variables, as an array [leaves, sets of d variables, their 2**d values, tables].
A subtree at depth d has at most t - d leaves, and at most 2**(k - d). That skips most of the 3**k * t**2 sums.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from jaxfourier.trees.nested import Nested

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


def least_mistakes(weights: np.ndarray, leaves: int) -> np.ndarray:
    """For each table, the best tree's mistakes. `weights` is [2, 2**k, tables]: of the label +1, then of -1."""
    return solve_layers(weights, leaves)[0][-1, 0, 0]


class BestTrees:
    """The best trees for one table of `weights`, [2, 2**k], with each number of leaves up to `leaves`."""

    def __init__(self, weights: np.ndarray, leaves: int) -> None:
        self._k = weights.shape[1].bit_length() - 1
        self._margin = np.subtract(*weights, dtype=float).reshape((2,) * self._k).T
        self._layers = solve_layers(weights[..., None], leaves)
        self._found: dict[tuple[int, int, int], Nested] = {}
        self._curves: dict[tuple[int, int], np.ndarray] = {}
        self._slack = 1e-12 * float(weights.sum())  # for rounding, where the weights are fractions
        self.mistakes = self._curve(0, 0)

    def tree(self, leaves: int) -> Nested:
        """The best tree with at most so many leaves. Of several, one with the fewest."""
        return self._subtree(0, 0, leaves)

    def _subtree(self, fixed: int, values: int, leaves: int) -> Nested:
        """`fixed` and `values` are bit masks over the variables."""
        if (fixed, values, leaves) not in self._found:
            curve = self._curve(fixed, values)[:leaves]
            needed = 1 + int(np.argmax(curve <= curve[-1] + self._slack))
            found = self._leaf(fixed, values) if needed == 1 else self._split(fixed, values, needed)
            self._found[fixed, values, leaves] = found
        return self._found[fixed, values, leaves]

    def _leaf(self, fixed: int, values: int) -> int:
        inside = tuple(values >> i & 1 if fixed >> i & 1 else slice(None) for i in range(self._k))
        return 1 if self._margin[inside].sum() >= 0 else -1

    def _split(self, fixed: int, values: int, leaves: int) -> Nested:
        options = []
        for i in (i for i in range(self._k) if not fixed >> i & 1):
            low, high = self._curve(fixed | 1 << i, values), self._curve(fixed | 1 << i, values | 1 << i)
            shares = np.arange(max(1, leaves - len(high)), min(leaves - 1, len(low)) + 1)
            totals = low[shares - 1] + high[leaves - shares - 1]
            options.append((totals.min(), low[0] + high[0], i, int(shares[totals.argmin()])))
        *_, i, share = min(options)  # of equal trees, the one whose first question tells most
        fixed |= 1 << i
        return i, self._subtree(fixed, values, share), self._subtree(fixed, values | 1 << i, leaves - share)

    def _curve(self, fixed: int, values: int) -> np.ndarray:
        if (fixed, values) not in self._curves:
            members = [i for i in range(self._k) if fixed >> i & 1]
            rank = sum(math.comb(i, place + 1) for place, i in enumerate(members))
            cell = sum((values >> i & 1) << place for place, i in enumerate(members))
            self._curves[fixed, values] = self._layers[len(members)][:, rank, cell, 0].astype(float)
        return self._curves[fixed, values]


def layer_widths(k: int, leaves: int, may_look: bool = False) -> list[int]:
    """For each depth, the most leaves that a subtree there can use."""
    return [min(leaves - d, 1 << (k - d + may_look)) for d in range(min(k, leaves - 1) + 1)]


def solve_layers(weights: np.ndarray, leaves: int, looking: list[np.ndarray] | None = None) -> list[np.ndarray]:
    """`looking` has, for each layer, the mistakes with 2, 3, ... leaves of a subtree that begins some other way."""
    k = weights.shape[1].bit_length() - 1
    widths = layer_widths(k, leaves, looking is not None)
    plus, minus = (_totals(table, len(widths)) for table in weights)
    layers: list[np.ndarray] = []
    for depth in reversed(range(len(widths))):
        minority = _narrowed(np.minimum(plus.pop(), minus.pop()))
        layer = np.repeat(minority[None], widths[depth], axis=0)
        if looking:
            layer[1:] = looking[depth].reshape(layer[1:].shape)
        for place in range(depth + 1) if layers else ():
            low, high = _halves(layers[0], place, layer.dtype)
            split = best_shares(low, high, widths[depth] - 1)
            for children, parents in _parents(k, depth, place):
                layer[1:, parents] = np.minimum(layer[1:, parents], split[:, children])
        layers.insert(0, layer)
    return layers


def _totals(table: np.ndarray, depths: int) -> list[np.ndarray]:
    """For each layer, the sum of `table` on each subcube. Each variable in turn is either summed out or fixed."""
    points, tables = table.shape
    if table.dtype.kind != "f":
        table = table.astype(np.min_scalar_type(table.sum(0).max()))
    layers = [table.reshape(1, points, tables)]  # [sets, the variables to come, the fixed ones and the tables]
    while (points := points // 2) > 0:
        pairs = [layer.reshape(len(layer), points, 2, -1) for layer in layers]
        grown: list[list[np.ndarray]] = [[] for _ in range(len(pairs) + 1)]
        for depth, pair in reversed(list(enumerate(pairs))):  # this order keeps the sets' bit masks rising
            grown[depth].append(pair[:, :, 0] + pair[:, :, 1])
            grown[depth + 1].append(pair.reshape(len(pair), points, -1))
        layers = [np.concatenate(parts) for parts in grown[:depths]]
    return [layer.reshape(len(layer), -1, tables) for layer in layers]


def _narrowed(minority: np.ndarray) -> np.ndarray:
    """No split errs more than its parent leaf, so a layer fits the type of its largest leaf: mostly one byte."""
    return minority if minority.dtype.kind == "f" else minority.astype(np.min_scalar_type(minority.max()))


def _halves(layer: np.ndarray, place: int, dtype: np.dtype) -> list[np.ndarray]:
    """The subcubes in which the fixed variable at `place` is +1, and those in which it is -1."""
    width, sets, _, tables = layer.shape
    runs = layer.reshape(-1).view(f"V{(tables << place) * layer.itemsize}")  # short runs copy faster as one item
    halves = (runs[side::2].copy().view(layer.dtype) for side in (0, 1))
    return [half.astype(dtype, copy=False).reshape(width, sets, -1, tables) for half in halves]


def best_shares(low: np.ndarray, high: np.ndarray, width: int) -> np.ndarray:
    """`out[l] = min over a + b = l of low[a] + high[b]`, for l below `width`."""
    out = np.repeat((low[0] + high[0])[None], width, axis=0)
    for a in range(min(len(low), width)):
        reached = out[a : a + len(high)]
        np.minimum(reached, low[a] + high[: len(reached)], out=reached)
    return out


@functools.lru_cache(maxsize=64)
def _sets(k: int, size: int) -> np.ndarray:
    """The bit masks of so many of k variables, rising."""
    if size == 0 or size > k:
        return np.zeros(int(size == 0), np.int32)
    return np.concatenate([_sets(k - 1, size), _sets(k - 1, size - 1) | 1 << (k - 1)])


@functools.lru_cache(maxsize=2048)
def _parents(k: int, depth: int, place: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The sets of depth + 1 variables, and what each is without the one at `place`, in groups with no repeats."""
    sets = rest = _sets(k, depth + 1)
    for _ in range(place):
        rest = rest & (rest - 1)
    member = rest & -rest
    parents = np.searchsorted(_sets(k, depth), sets ^ member)
    groups = (np.flatnonzero(member == bit) for bit in np.unique(member))
    return [(group, parents[group]) for group in groups]
