"""A query count that stays exact past 2**31 without 64-bit integers on the device."""

import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32

from jaxfourier.core.pytree import is_readable, pytree


def _on_host(operation: Callable[[Any, Any], Any]) -> Callable[["QueryCount", Any], Any]:
    return lambda self, other: operation(np.asarray(self), np.asarray(other))


@pytree
class QueryCount:
    """An exact count. Read it with `int()` for one run and `np.asarray()` for many; it compares like them."""

    high: UInt32[Array, "*runs"]
    low: UInt32[Array, "*runs"]

    @staticmethod
    def of(count: int) -> "QueryCount":
        return QueryCount(*(jnp.asarray(np.asarray(half, np.uint32)) for half in divmod(min(count, 2**63 - 1), 2**32)))

    def plus(self, count: Array | int) -> "QueryCount":
        low = self.low + jnp.asarray(count).astype(jnp.uint32)
        return QueryCount(self.high + (low < self.low).astype(jnp.uint32), low)

    def short_of(self, limit: "QueryCount", most: int) -> Array:
        """`limit` less this count, which has not passed it, as an int32 of at most `most`."""
        high = limit.high - self.high - (limit.low < self.low).astype(jnp.uint32)
        return jnp.where(high > 0, most, jnp.minimum(limit.low - self.low, most)).astype(jnp.int32)

    def approximate(self) -> Array:
        """The count as a float32, which a traced program can use."""
        return self.high.astype(jnp.float32) * 2.0**32 + self.low.astype(jnp.float32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray((np.asarray(self.high, np.int64) << 32) + np.asarray(self.low, np.int64), dtype)

    def __int__(self) -> int:
        if np.ndim(self.low):
            raise TypeError("these are the query counts of many runs: read them with np.asarray()")
        return int(np.asarray(self))

    __index__ = __int__

    def __float__(self) -> float:
        return float(int(self))

    def __getitem__(self, run: Any) -> "QueryCount":
        return QueryCount(self.high[run], self.low[run])

    def __len__(self) -> int:
        return len(self.low)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __format__(self, spec: str) -> str:
        return format(np.asarray(self), spec)

    def __repr__(self) -> str:
        return str(np.asarray(self)) if is_readable(self.low) else "QueryCount(traced)"

    __eq__ = _on_host(operator.eq)  # type: ignore[assignment]
    __ne__ = _on_host(operator.ne)  # type: ignore[assignment]
    __lt__ = _on_host(operator.lt)
    __le__ = _on_host(operator.le)
    __gt__ = _on_host(operator.gt)
    __ge__ = _on_host(operator.ge)
