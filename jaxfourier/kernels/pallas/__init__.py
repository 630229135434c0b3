"""The kernels for an NVIDIA GPU, in Pallas on Triton. Each has the signature of its definition in `plain.py`.

Loops run inside the kernels, so each run of a batch takes its own number of turns and the host never waits for a count.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxfourier.kernels.bits import words_for
from jaxfourier.kernels.pallas.cosets import TERMS, coset_gradient, coset_spectra, descent, project
from jaxfourier.kernels.pallas.leaders import best_pairs, largest
from jaxfourier.kernels.pallas.points import evaluate, leaves_reached, xor_rows
from jaxfourier.kernels.pallas.tiles import SIDE, TILE
from jaxfourier.kernels.pallas.transforms import transform

__all__ = [
    "best_pairs",
    "coset_gradient",
    "coset_spectra",
    "descent",
    "evaluate",
    "largest",
    "leaves_reached",
    "project",
    "transform",
    "xor_rows",
]
_SHORTEST = 16  # side of a product on the tensor cores
# A product of signs takes 12 operations for each term and point. Past this many terms, plain passes cost less.
_MOST_TERMS = 1024
_SHORT_COSET = 16 * TILE  # which one program may go through, or each of its tiles' programs


def _is_power_of_two(size: int, least: int, most: float) -> bool:
    return size.bit_count() == 1 and least <= size <= most


def _suits_a_pool(*arrays: Any, longest: float = _SHORT_COSET) -> bool:
    return _is_power_of_two(len(arrays[0]), TERMS, _MOST_TERMS) and _is_power_of_two(arrays[3].shape[1], TILE, longest)


# The shapes that each kernel takes. With others, plain JAX runs.
SUITS: dict[str, Callable[..., bool]] = {
    "transform": lambda a: a.shape[-1] >= _SHORTEST,
    "coset_gradient": functools.partial(_suits_a_pool, longest=np.inf),
    "descent": _suits_a_pool,
    "coset_spectra": _suits_a_pool,
    "best_pairs": lambda *_, count: count <= _MOST_TERMS // 4,
    "largest": lambda values, _, count: values.shape[-1] % TILE == 0 and count <= SIDE,
    "evaluate": lambda *_: True,
    "xor_rows": lambda sets, _, rows, dense=False: dense and sets.shape[1] == words_for(len(rows)),
    "leaves_reached": lambda *_, count: True,
    "project": lambda c, _: _is_power_of_two(c.shape[-1], _SHORTEST, 4 * TILE),
}
