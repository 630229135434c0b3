"""Bits packed into uint32 words, on the host: bit i lives in word i // 32, at position i % 32.

`kernels/bits.py` has the same layout for traced arrays.
"""

from typing import Any

import numpy as np

WORD = 32


def words_for(bits: int) -> int:
    return -(-bits // WORD)


def pack(bits: np.ndarray) -> np.ndarray:
    """The last axis as words, of which the last is filled up with zeros."""
    if spare := -bits.shape[-1] % WORD:
        bits = np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, spare)])
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view("<u4")


def unpack(words: Any, count: int | None = None) -> np.ndarray:
    """The first `count` bits along the last axis, or all of them, as booleans."""
    as_bytes = np.ascontiguousarray(words, "<u4").view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=count, bitorder="little").view(bool)


def bits_at(words: np.ndarray, places: Any) -> np.ndarray:
    """The bits at these places along the last axis, as booleans."""
    return words[..., places // WORD] >> places % WORD & 1 == 1


def table_index(bits: np.ndarray) -> np.ndarray:
    """The index `sum(bit_i << i)` of each point of `bits [variables, points]`."""
    return (1 << np.arange(len(bits))) @ bits


def every_point(k: int) -> np.ndarray:
    """The 2**k points in table order, packed. Fewer than 32 repeat to fill a word."""
    within = np.arange(WORD)
    starts = WORD * np.arange(words_for(1 << k), dtype=np.uint32)
    return np.stack([pack(within >> i & 1) | -(starts >> i & 1) for i in range(k)])
