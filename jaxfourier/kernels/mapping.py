"""A kernel's primitive is not taken apart by `vmap`. It only notes which of its arguments each `vmap` maps."""

from collections.abc import Sequence
from typing import Any

import jax

Axes = tuple[tuple[int | None, ...], ...]  # the `in_axes` of each enclosing `vmap`, innermost first


def one_run(axes: Axes, arrays: Sequence[Any]) -> tuple[list[int], list[jax.ShapeDtypeStruct]]:
    """The lengths of the mapped axes, outermost first, and the arguments as one run sees them."""
    shapes, lead = [a.shape for a in arrays], []
    for in_axes in reversed(axes):
        lead.append(next(shape[0] for shape, axis in zip(shapes, in_axes, strict=True) if axis == 0))
        shapes = [shape[1:] if axis == 0 else shape for shape, axis in zip(shapes, in_axes, strict=True)]
    return lead, [jax.ShapeDtypeStruct(shape, a.dtype) for shape, a in zip(shapes, arrays, strict=True)]
