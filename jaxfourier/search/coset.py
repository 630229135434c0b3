"""Cosets: affine subspaces of the cube, on which one transform hashes the whole spectrum into buckets.

A coset is one word for each variable: a column of the hash matrix M in the low 31 bits, and the
variable's bit of the offset d on top. Its point number l is `M^T l + d` over GF(2). The hash of a set is
the XOR of its variables' words, so it holds the bucket `M S` and, on top, the sign `chi_S(d)`. Bucket j of
the transform of a function on the first B points is `sum over S with M S = j (mod B) of P_S chi_S(d)`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32, UInt32

from jaxfourier import kernels
from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.sizes import power_below
from jaxfourier.kernels.bits import (
    WORD,
    parity,
    signs,
    spread,
    unpack,
    words_for,
)
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.sets import Sets

OFFSET = np.uint32(1 << 31)
Coset = UInt32[Array, " n"]

# Row m: the parities of m & l for the 32 points l of one word.
_WITHIN_WORD = np.array([sum(((m & k).bit_count() & 1) << k for k in range(WORD)) for m in range(WORD)], "u4")


def random_coset(key: Array, n: int) -> Coset:
    """M and d uniform: any two sets share a bucket with probability exactly 1 / B."""
    return jax.random.bits(key, (n,), jnp.uint32)


def without_repeats(cosets: UInt32[Array, "*cosets n"]) -> UInt32[Array, "*cosets n"]:
    """Random cosets changed so that their first 2**n points all differ. Sets then collide no more often."""
    # M in echelon form: variable k has bit k as its highest.
    leading = np.array([1 << k if k < 31 else 0 for k in range(cosets.shape[-1])], np.uint32)
    return cosets & (OFFSET | (leading - np.uint32(1))) | leading


def whole_cube(n: int) -> Coset:
    """The coset whose point l is the point with table index l."""
    return jnp.uint32(1) << jnp.arange(n, dtype=jnp.uint32)


def points_at(coset: Coset, starts: UInt32[Array, " words"]) -> UInt32[Array, "n words"]:
    """For each start, a multiple of 32, the word that holds the 32 points from there."""
    return jnp.asarray(_WITHIN_WORD)[coset % WORD, None] ^ spread(parity(coset[:, None] & (starts | OFFSET)))


@jax.jit(static_argnums=2)
def coset_points(coset: Coset, batch: Array, count: int) -> Points:
    """The points numbered from `batch * count` up to `(batch + 1) * count`."""
    starts = batch.astype(jnp.uint32) * count + WORD * jnp.arange(words_for(count), dtype=jnp.uint32)
    return Points(points_at(coset, starts), count)


def batch_size(n: int, count: int) -> int:
    """How many of `count` points, a power of two, to ask at once: a cache's worth, in at most 256 calls."""
    return min(count, max(power_below((1 << 18) / n), count // 256, WORD))


def ask_coset(driver: Driver, ledger: Ledger, coset: Coset, size: int) -> tuple[Float[Array, " size"], Ledger]:
    """The labels of the first `size` points, a power of two."""
    batch = batch_size(len(coset), size)
    return driver.ask_batches(ledger, lambda index: coset_points(coset, index, batch), size // batch, batch)


def hash_sets(cosets: UInt32[Array, "*cosets n"], sets: Sets) -> UInt32[Array, "*cosets terms"]:
    return kernels.xor_rows(sets, len(sets), cosets.reshape(-1, cosets.shape[-1]).T, dense=True).T.reshape(*cosets.shape[:-1], -1)


def bucket(hashes: UInt32[Array, "..."], buckets: Array | int) -> Int32[Array, "..."]:
    return (hashes & jnp.asarray(buckets - 1, jnp.uint32)).astype(jnp.int32)


def sign_at(hashes: UInt32[Array, "..."], point: Array | int) -> Float[Array, "..."]:
    """`chi_S` at a numbered point of the coset, from the hash of S."""
    return signs(parity(hashes & (jnp.asarray(point, jnp.uint32) | OFFSET)))
