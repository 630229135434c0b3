"""Static sizes are powers of two, so that many settings share one compiled program."""

import math

from jaxfourier.core.bits import WORD


def power_above(size: float) -> int:
    """The least power of two that is at least `size`."""
    return 1 << max(math.ceil(size) - 1, 0).bit_length()


def power_below(size: float) -> int:
    """The greatest power of two that is at most `size`, and at least 1."""
    return 1 << (max(int(size), 1).bit_length() - 1)


def round_up(size: float, multiple: int) -> int:
    return -(-math.ceil(size) // multiple) * multiple


def batch_size(n: int, count: int) -> int:
    """How many of `count` points, a power of two, to ask at once: a cache's worth, in at most 256 calls."""
    return max(min(count, power_below((1 << 18) / n)), count // 256, WORD)
