"""The transform, at any length from 16 up."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax import ShapeDtypeStruct as Result
from jax.experimental import pallas as pl

from jaxfourier.kernels.pallas.tiles import SIDE, hadamard, launch, product, transformed


def _padded(a: Array, multiple: int) -> Array:
    return jnp.pad(a, [(0, -len(a) % multiple)] + [(0, 0)] * (a.ndim - 1))


def transform(a: Array, interpret: bool = False) -> Array:
    """One pass through memory for rows of up to 16,384 values, and one more for each further 7 bits."""
    length = a.shape[-1]
    bits, tables = length.bit_length() - 1, a.size // length
    low = bits if bits <= 14 else min(14, bits - 4)
    rows, columns = (1 << low // 2, 1 << (low + 1) // 2) if low >= 8 else (1, 1 << low)

    def on_tile(source: Any, out: Any) -> None:
        out[pl.program_id(0)] = transformed(source[pl.program_id(0)])

    def on_rows(source: Any, out: Any) -> None:
        block = pl.ds(pl.program_id(0) * SIDE, SIDE)
        out[block] = product(source[block], hadamard(columns, columns), False)

    if rows == 1:
        flat = _padded(a.reshape(tables, columns), SIDE)
        return launch(on_rows, Result(flat.shape, a.dtype), (len(flat) // SIDE,), interpret)(flat)[:tables].reshape(
            a.shape
        )
    out = a.reshape(-1, rows, columns)
    out = launch(on_tile, Result(out.shape, a.dtype), (len(out),), interpret, 8 if low > 12 else 4)(out)
    while low < bits:
        more = bits - low if bits - low <= 7 else min(7, bits - low - 4)
        out, low = _across_tiles(out.reshape(-1, 1 << more, 1 << low), interpret), low + more
    return out.reshape(a.shape)


def _across_tiles(a: Array, interpret: bool) -> Array:
    """The transform of the middle axis."""
    tables, rows, columns = a.shape
    strips = columns // SIDE

    def on_strip(source: Any, out: Any) -> None:
        table, strip = lax.div(pl.program_id(0), strips), pl.ds(lax.rem(pl.program_id(0), strips) * SIDE, SIDE)
        out[table, :, strip] = product(hadamard(rows, rows), source[table, :, strip], True)

    return launch(on_strip, Result(a.shape, a.dtype), (tables * strips,), interpret)(a)
