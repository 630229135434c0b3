"""Files that list all 2**n values in table order: `.truth` and `.npy`."""

import re
from pathlib import Path

import numpy as np

from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.io.text import read_text

MOST_OUTPUTS = 100_000


def read_truth(path: Path) -> np.ndarray:
    """Bits `[outputs, 2**n]`. The file has a line for each output, whose last character is index 0."""
    text = read_text(path)
    if wrong := re.search(r"[^01\s]", text):
        line = text.count("\n", 0, wrong.start()) + 1
        raise ValueError(f"line {line} holds {wrong[0]!r}, and a truth table has only 0 and 1: write it out in binary")
    if text.count("\n") + text.count("\r") > 2 * MOST_OUTPUTS:
        raise ValueError(f"it has more than the limit of {MOST_OUTPUTS:,} lines: keep the outputs that you want")
    lines = {number: bits for number, line in enumerate(text.splitlines(), 1) if (bits := re.sub(r"\s", "", line))}
    if not lines:
        raise ValueError("it is empty: it needs a line of 2**n bits for each output")
    length = _check_length(len(next(iter(lines.values()))))
    for number, bits in lines.items():
        if len(bits) != length:
            raise ValueError(f"line {number} has {len(bits):,} bits, and the first has {length:,}: it may be truncated")
    return np.frombuffer("".join(lines.values()).encode(), np.uint8).reshape(-1, length)[:, ::-1] == ord("1")


def read_npy(path: Path) -> np.ndarray:
    """Values `[1, 2**n]`."""
    try:
        values = np.lib.format.open_memmap(path, mode="r")  # so that the header's claims allocate nothing
    except OSError:
        raise
    except Exception as error:  # NumPy's parser raises many kinds
        raise ValueError(f"it is truncated, or is no array of numbers ({error}): write it with numpy.save") from None
    if values.dtype.kind not in "biuf" or values.size != max(values.shape, default=0):
        raise ValueError(f"it holds {values.dtype} of shape {values.shape}: save a flat array of 2**n numbers")
    _check_length(values.size)
    return np.array(values, bool if values.dtype == bool else float).reshape(1, -1)


def _check_length(length: int) -> int:
    if length < 2 or length & (length - 1) or length > 1 << LARGEST_DENSE_N:
        raise ValueError(
            f"it lists {length:,} values, which must be a power of two from 2 to 2**{LARGEST_DENSE_N}, "
            "one for each point: it may be truncated"
        )
    return length
