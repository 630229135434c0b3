"""From the user's arrays to the host, and back."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxfourier.core.checks import check_key
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_concrete
from jaxfourier.fourier.attributions import Terms
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.regression.fitting import FEWEST_POINTS
from jaxfourier.regression.result import Regression


def check_on_host(name: str, *arguments: Any) -> None:
    arrays = [argument for argument in arguments if not isinstance(argument, list)]  # a long list is slow to walk
    # Under jit, even an operation on concrete arrays gives a tracer.
    if not is_concrete([arrays, jax.device_put(np.float32(0))]):
        raise ValueError(f"{name} chooses its terms on the host, so it cannot be traced: call it outside jit and vmap")


def generator_of(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(check_key(key))))


def check_bits(x: Any) -> np.ndarray:
    """Points `[rows, n]` as booleans."""
    x = np.asarray(x)
    if x.ndim != 2 or x.shape[1] == 0:
        raise ValueError(f"x must have shape [rows, n], with at least one input, not {list(x.shape)}")
    if x.dtype == bool:
        return x
    bits = x == -1
    wrong = ~bits & (x != 1)
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), x.shape)
        seen = list(dict.fromkeys(map(str, x[:, column].tolist())))
        if len(seen) > 2:
            raise ValueError(
                f"column {column} of x has {len(seen):,} values ({', '.join(seen[:4])}{', ...' * (len(seen) > 4)}), "
                "and an input must have two, +1 and -1: mend it, split it into two-valued columns, or delete it"
            )
        raise ValueError(
            f"x must hold only +1 and -1, or booleans, but row {row} of column {column} holds {x[row, column]}: "
            "for 0/1 bits b, pass b == 1"
        )
    return bits


def check_values(y: Any, rows: int) -> np.ndarray:
    """One finite number for each row. Booleans are bits, so True is -1."""
    y = np.asarray(y)
    if y.shape != (rows,):
        raise ValueError(f"y must have one value for each of the {rows:,} rows of x, not shape {list(y.shape)}")
    if rows < FEWEST_POINTS:
        raise ValueError(
            f"too few rows to fit and to hold some out: there are {rows}, so give at least {FEWEST_POINTS}"
        )
    if y.dtype == bool:
        return 1.0 - 2 * y
    try:
        y = y if y.dtype.kind == "f" else y.astype(float, casting="same_kind" if y.dtype.kind == "c" else "unsafe")
    except (TypeError, ValueError):
        raise ValueError(f"y must hold real numbers, not values like {y.tolist()[0]!r}: convert them first") from None
    if not np.isfinite(y).all():
        raise ValueError(
            f"y is NaN or infinite in {np.sum(~np.isfinite(y)):,} of its rows, first in row {np.isfinite(y).argmin()}: "
            "leave those rows out"
        )
    size = float(np.abs(y).max())
    if size and not 1e-30 <= size <= 1e30:
        raise ValueError(f"the largest value of y is {size:g}, beyond what float32 can work with: rescale y")
    return y


def result_of(terms: Terms, n: int, names: Sequence[str] | None, r2: float, queries: int) -> Regression:
    return Regression(Polynomial.from_dict(n, terms, names=names), jnp.asarray(np.array(r2)), QueryCount.of(queries))
