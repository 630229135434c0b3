"""Oracles made from the user's own functions."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfourier.core.checks import check_integer, check_n, check_names
from jaxfourier.core.pytree import is_concrete, pytree, static
from jaxfourier.fourier.points import Points
from jaxfourier.oracles.base import Oracle, as_values


@pytree
class JaxOracle(Oracle):
    params: Any
    function: Callable[..., Any] = static()
    n: int = static()
    names: tuple[str, ...] | None = static()
    takes_key: bool = static()

    @property
    def random(self) -> bool:
        return self.takes_key

    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        extras = [extra for extra in (self.params, key if self.takes_key else None) if extra is not None]
        try:
            values = self.function(points.signs(), *extras)
        except jax.errors.JAXTypeError as error:
            raise ValueError(
                "JAX cannot trace the function given to from_jax: write it with jax.numpy, "
                "or wrap it with from_python instead"
            ) from error
        _check_shape(values, points.count, self.n)
        return as_values(values)


@pytree
class PythonOracle(Oracle):
    function: Callable[[np.ndarray], Any] = static()
    n: int = static()
    names: tuple[str, ...] | None = static()
    bits: bool = static()
    batch_size: int = static()
    varies: bool = static()

    @property
    def random(self) -> bool:
        return self.varies

    @property
    def traceable(self) -> bool:
        return False

    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        if not is_concrete(points):
            raise ValueError(
                "a from_python oracle cannot run under jit or vmap: call it outside them, "
                "or write it with jax.numpy and use from_jax"
            )
        x = np.array(points.bits() if self.bits else points.signs())  # a copy, which the function may change
        answers = [self._answer(x[at : at + self.batch_size]) for at in range(0, len(x), self.batch_size)]
        return as_values(np.concatenate(answers) if answers else np.zeros(0))

    def _answer(self, x: np.ndarray) -> np.ndarray:
        values = np.array(self.function(x))  # a copy, since the function may reuse its buffer
        _check_shape(values, len(x), self.n)
        if values.dtype.kind not in "biuf":
            raise ValueError(f"the oracle must return numbers or booleans, not values like {values[0]!r}")
        return values


def from_jax(
    fn: Callable[..., Any],
    n: int,
    *,
    params: Any = None,
    random: bool = False,
    names: Iterable[str] | None = None,
) -> Oracle:
    """An oracle from a function that JAX can trace, so that learners compile it into their loop.

    It is called as `fn(x[, params][, key])` on float32 `[m, n]` of +1 and -1, and returns `[m]`. Put arrays
    in `params`, not in a closure: they are traced and open to `vmap`. With `random=True` it gets a key.

    >>> f = from_jax(lambda x: x[:, 0] * x[:, 2], 3)
    >>> float(f([1, 1, -1]))
    -1.0
    """
    _check_function(fn)
    n = check_n(n)
    try:
        params = jax.tree.map(jnp.asarray, params)  # a NumPy array cannot be indexed by a traced one
    except TypeError as error:
        raise ValueError("params must be a pytree of numbers and arrays: put anything else in a closure") from error
    return JaxOracle(params, fn, n, check_names(names, n), bool(random))


def from_python(
    fn: Callable[[np.ndarray], Any],
    n: int,
    *,
    bits: bool = False,
    batch_size: int = 1024,
    random: bool = False,
    names: Iterable[str] | None = None,
) -> Oracle:
    """An oracle from any program, model or service. Learners call it from the host, never under `jit`.

    `fn` gets at most `batch_size` points as NumPy float32 `[m, n]` of +1 and -1, or as booleans with
    `bits=True` (True is -1), and returns `[m]`. Whatever it raises reaches the caller unchanged.
    Pass `random=True` if it can answer one point in two ways, so that no result rests on a single answer.

    >>> f = from_python(lambda b: b[:, 0] & b[:, 1], 2, bits=True)
    >>> f([[-1, -1], [1, -1]]).tolist()
    [-1.0, 1.0]
    """
    _check_function(fn)
    n = check_n(n)
    return PythonOracle(
        fn, n, check_names(names, n), bool(bits), check_integer("batch_size", batch_size, 1), bool(random)
    )


def _check_function(fn: Any) -> None:
    if not callable(fn):
        raise ValueError(f"fn must be a function, not {type(fn).__name__}: for an array use from_table")


def _check_shape(values: Any, count: int, n: int) -> None:
    if np.shape(values) != (count,):
        raise ValueError(
            f"the oracle returned shape {list(np.shape(values))} for points of shape [{count}, {n}]: "
            f"it must return one value for each row, shape [{count}]"
        )
