"""Label noise."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from jaxfourier import kernels
from jaxfourier.core.checks import check_key, check_number
from jaxfourier.core.pytree import pytree, static
from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import WORD, pack, scramble, unpack, xor_reduce
from jaxfourier.oracles.base import Oracle, check_oracle


@pytree
class NoisyOracle(Oracle):
    inner: Oracle
    salt: UInt32[Array, "2 n+1"]
    rate: Float[Array, ""]
    persistent: bool = static()

    @property
    def n(self) -> int:
        return self.inner.n

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.inner.names

    @property
    def random(self) -> bool:
        return self.inner.random or not self.persistent

    @property
    def traceable(self) -> bool:
        return self.inner.traceable

    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        if self.persistent:
            return _flip(self.inner.label(points, key), _hash_points(self.salt, points), self.rate)
        assert key is not None
        inner_key, draws = _fresh_draws(self.salt, key, points)
        return _flip(self.inner.label(points, inner_key if self.inner.random else None), draws, self.rate)

    def __repr__(self) -> str:
        return f"with_flips({self.inner!r}, rate={self.rate}, persistent={self.persistent})"


def with_flips(key: Array, oracle: Oracle, rate: Any, *, persistent: bool = True) -> Oracle:
    """`oracle` with each label negated with probability `rate`.

    Persistent flips are fixed for each point, so asking again does not help. With `persistent=False` they
    are drawn anew for each query, and the result is called as `f(x, key)`.

    >>> from jaxfourier import from_table
    >>> with_flips(jax.random.key(0), from_table([1, -1]), 1.0)([[1], [-1]]).tolist()
    [-1.0, 1.0]
    """
    check_oracle(oracle)
    check_number("rate", rate, lambda v: 0 <= v <= 1, "a probability from 0 to 1")
    salt = jax.random.bits(check_key(key), (2, oracle.n + 1), jnp.uint32)
    return NoisyOracle(oracle, salt, jnp.asarray(rate, jnp.float32), bool(persistent))


@jax.jit
def _hash_points(salt: Array, points: Points) -> UInt32[Array, " count"]:
    """A random word for each point. Two points share their 64 linear hash bits with probability 2**-64."""
    places = jnp.arange(WORD, dtype=jnp.uint32)[:, None]
    parities = pack(salt[:, None, 1:] >> places & 1 == 1).reshape(2 * WORD, -1)
    bits = unpack(kernels.xor_rows(parities, 2 * WORD, points.words, dense=True), points.count)
    first, second = xor_reduce(bits.reshape(2, WORD, points.count).astype(jnp.uint32) << places, 1) ^ salt[:, :1]
    return scramble(scramble(first) + second)


@jax.jit
def _fresh_draws(salt: Array, key: Array, points: Points) -> tuple[Array, UInt32[Array, " count"]]:
    inner_key, flip_key = jax.random.split(jax.random.fold_in(key, salt[0, 0]))
    return inner_key, jax.random.bits(flip_key, (points.count,), jnp.uint32)


@jax.jit
def _flip(labels: Array, draws: UInt32[Array, " count"], rate: Array) -> Array:
    return jnp.where((draws >> 8).astype(jnp.float32) < rate * 2.0**24, -labels, labels)
