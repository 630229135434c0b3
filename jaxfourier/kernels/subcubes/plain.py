"""The subcube program in NumPy, which defines it. In JAX it is ten times slower, and compiles for every shape."""

import functools

import numpy as np

from jaxfourier.kernels.subcubes.layers import layer_widths, sets_of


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


@functools.lru_cache(maxsize=2048)
def _parents(k: int, depth: int, place: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The sets of depth + 1 variables, and what each is without the one at `place`, in groups with no repeats."""
    sets = rest = sets_of(k, depth + 1)
    for _ in range(place):
        rest = rest & (rest - 1)
    member = rest & -rest
    parents = np.searchsorted(sets_of(k, depth), sets ^ member)
    groups = (np.flatnonzero(member == bit) for bit in np.unique(member))
    return [(group, parents[group]) for group in groups]
