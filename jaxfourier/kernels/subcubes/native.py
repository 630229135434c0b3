"""The subcube program on `cpp/subcubes.h`. It goes in short calls, which share the cores and let Ctrl-C through."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxfourier.core.cores import usable_cores
from jaxfourier.core.sizes import power_above, power_below
from jaxfourier.kernels.native import library
from jaxfourier.kernels.subcubes.layers import TOTALS, TYPES, children_of, cost, layer_types, layer_widths

_SPARE_BYTES = 256  # two of the widest tiles, which the kernel may read beyond a layer's end
_LEAST_TO_SHARE, _MOST_IN_A_CALL = 1 << 24, 1 << 29  # bytes added and compared: half a millisecond, and some tens
_CELLS_IN_CACHE = 1 << 23
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


class _Step(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("children", "parents", "child_sets", "places")] + [
        (name, ctypes.c_int64) for name in ("sets", "children_sets", "free", "length", "tables", "width", "child_width")
    ]


def least_mistakes(weights: np.ndarray, leaves: int) -> np.ndarray:
    """Each core takes a group of tables whose layers stay in the cache."""
    k, tables = weights.shape[1].bit_length() - 1, weights.shape[2]
    size = power_below(min(_CELLS_IN_CACHE / cost(k, leaves).cells, tables))
    mapper = _in_turn if tables > size else _on_all_cores

    def of_group(first: int) -> np.ndarray:
        return solve_layers(weights[..., first : first + size], leaves, 1, mapper)[0][:, 0, 0]

    return np.hstack(_on_all_cores(of_group, range(0, tables, size)))


def solve_layers(weights: np.ndarray, leaves: int, kept: int, mapper: Mapper | None = None) -> list[np.ndarray]:
    k, tables = weights.shape[1].bit_length() - 1, weights.shape[2]
    widths = layer_widths(k, leaves)
    types = layer_types(weights, len(widths))
    layer = deepest_layer(weights, len(widths) - 1, types[-1])
    layers = [layer]
    for depth in reversed(range(len(widths) - 1)):
        del layers[max(kept - depth - 1, 0) :]
        layer = _parents(_as_type(layer, types[depth]), k, depth, widths[depth], mapper or _on_all_cores)
        layers.insert(0, layer)
    return [layer[TOTALS:, ..., :tables] for layer in layers]


def deepest_layer(weights: np.ndarray, depth: int, dtype: np.dtype) -> np.ndarray:
    """Its subcubes are leaves. Empty tables bring their number up to a power of two."""
    k, tables = weights.shape[1].bit_length() - 1, power_above(weights.shape[2])
    padded = np.zeros((TOTALS, 1 << k, tables), dtype)
    padded[..., : weights.shape[2]] = weights
    layer = _empty((TOTALS + 1, math.comb(k, depth), 1 << depth, tables), dtype)
    for table, totals in zip(padded, layer, strict=False):
        _kernels().jaxfourier_subcube_totals(TYPES.index(dtype), table.ctypes, k, depth, tables, totals.ctypes)
    np.minimum(layer[0], layer[1], out=layer[TOTALS])
    return layer


def _parents(children: np.ndarray, k: int, depth: int, width: int, mapper: Mapper) -> np.ndarray:
    child_sets, places = children_of(k, depth)
    sets, tables = len(child_sets), children.shape[-1]
    parents = _empty((TOTALS + width, sets, 1 << depth, tables), children.dtype)
    arrays = children, parents, child_sets, places
    step = _Step(
        *(array.ctypes.data for array in arrays),
        sets=sets,
        children_sets=children.shape[1],
        free=k - depth,
        length=tables << depth,
        tables=tables,
        width=width,
        child_width=len(children) - TOTALS,
    )
    step.arrays = arrays  # a call that is under way at Ctrl-C must keep them alive
    work = parents.nbytes * (k - depth) * width
    calls = min(max(min(work // _LEAST_TO_SHARE, usable_cores()), 1 + work // _MOST_IN_A_CALL), sets)

    def call(number: int) -> None:
        first, last = number * sets // calls, (number + 1) * sets // calls
        _kernels().jaxfourier_subcube_layer(TYPES.index(children.dtype), step, first, last)

    mapper(call, range(calls))
    return parents


def _empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape)
    return np.empty(size + _SPARE_BYTES // dtype.itemsize, dtype)[:size].reshape(shape)


def _as_type(layer: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if layer.dtype == dtype:
        return layer
    wider = _empty(layer.shape, dtype)
    wider[...] = layer
    return wider


def _in_turn(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(item) for item in items]


def _on_all_cores(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(_threads().map(function, items)) if len(items) > 1 else _in_turn(function, items)


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())


@functools.cache
def _kernels() -> Any:
    loaded: Any = library()
    small, large, array = ctypes.c_int, ctypes.c_int64, ctypes.c_void_p
    loaded.jaxfourier_subcube_layer.argtypes = small, ctypes.POINTER(_Step), large, large
    loaded.jaxfourier_subcube_totals.argtypes = small, array, small, small, large, array
    return loaded
