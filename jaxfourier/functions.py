"""The standard examples of Boolean analysis, as oracles. True is -1, in inputs and in labels."""

from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.checks import check_integer, check_n
from jaxfourier.fourier.polynomial import check_set
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.wrappers import from_jax

__all__ = ["address", "majority", "parity", "tribes"]

_MOST_ADDRESS_BITS = 20


def parity(n: int, variables: Iterable[int]) -> Oracle:
    """The product of these variables, among n.

    Args:
        n: The number of inputs.
        variables: Those to multiply, counted from 0.

    Returns:
        An oracle.

    >>> parity(3, [0, 2])([[1, 1, -1], [-1, 1, -1]]).tolist()
    [-1.0, 1.0]
    """
    n = check_n(n)
    members = check_set(tuple(variables) if isinstance(variables, Iterable) else variables, n)
    return from_jax(_parity, n, params=np.isin(np.arange(n), members))


def majority(n: int) -> Oracle:
    """The sign of the sum of n inputs, where n is odd.

    Args:
        n: The number of inputs.

    Returns:
        An oracle.

    >>> float(majority(3)([-1, 1, -1]))
    -1.0
    """
    if check_n(n) % 2 == 0:
        raise ValueError(f"a majority of {n} inputs can be tied: take an odd n, such as {n + 1}")
    return from_jax(_majority, n)


def tribes(width: int, count: int) -> Oracle:
    """True where any of `count` tribes, each of `width` consecutive inputs, is all True: an OR of ANDs.

    Args:
        width: The inputs of each AND.
        count: The number of ANDs.

    Returns:
        An oracle.

    >>> tribes(2, 2)([[1, 1, -1, -1], [1, -1, -1, 1]]).tolist()
    [-1.0, 1.0]
    """
    n = check_integer("width", width, 1) * check_integer("count", count, 1)
    return from_jax(_tribes, n, params=np.arange(n, dtype=np.int32).reshape(count, width))


def address(k: int) -> Oracle:
    """The multiplexer on `k + 2**k` inputs: `x[k + a]`, where the first k give `a = sum(bit_i << i)`.

    Args:
        k: The number of inputs that choose.

    Returns:
        An oracle.

    >>> address(1)([[1, 1, -1], [-1, 1, -1]]).tolist()
    [1.0, -1.0]
    """
    if check_integer("k", k, 0) > _MOST_ADDRESS_BITS:
        raise ValueError(f"k = {k} address bits would choose among 2**{k} inputs: take at most {_MOST_ADDRESS_BITS}")
    return from_jax(_address, k + (1 << k), params=np.arange(k, dtype=np.int32))


def _parity(x: Array, is_member: Array) -> Array:
    return jnp.where(is_member, x, 1).prod(1)


def _majority(x: Array) -> Array:
    return jnp.sign(x.sum(1))


def _tribes(x: Array, members: Array) -> Array:
    return (x[:, members] < 0).all(2).any(1)


def _address(x: Array, places: Array) -> Array:
    chosen = ((x[:, places] < 0).astype(jnp.int32) << places).sum(1)
    return x[jnp.arange(len(x)), len(places) + chosen]
