"""Points of the hypercube, bit-sliced: one row for each variable, 32 points to a word.

A gate, a character or a flip is then one word operation for 32 points.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt32

from jaxfourier import kernels
from jaxfourier.core.pytree import is_concrete, pytree, static
from jaxfourier.fourier.sets import Sets
from jaxfourier.kernels.bits import WORD, pack, signs, unpack, words_for


@pytree
class Points:
    words: UInt32[Array, "n words"]
    count: int = static()

    @staticmethod
    @jax.jit(static_argnums=(1, 2))
    def uniform(key: Array, n: int, count: int) -> "Points":
        return Points(jax.random.bits(key, (n, words_for(count)), jnp.uint32), count)

    @staticmethod
    @jax.jit
    def from_array(x: Array) -> "Points":
        """From `[..., n]` values of +1 and -1, or booleans; the leading axes are flattened."""
        bits = (x if x.dtype == jnp.bool else x < 0).reshape(-1, x.shape[-1])
        return Points(pack(bits.T), len(bits))

    @jax.jit
    def bits(self) -> Bool[Array, "count n"]:
        # Turning the words, and not the bits, moves a 32nd as much.
        words = jax.lax.optimization_barrier(self.words.T)[:, None]
        bits = words >> np.arange(WORD, dtype=np.uint32)[:, None] & 1 == 1
        return bits.reshape(WORD * len(words), len(self.words))[: self.count]

    @jax.jit
    def signs(self) -> Float[Array, "count n"]:
        return signs(self.bits())

    def table_index(self) -> Int32[Array, " count"]:
        places = jnp.arange(len(self.words), dtype=jnp.int32)[:, None]
        return (unpack(self.words, self.count).astype(jnp.int32) << places).sum(0, dtype=jnp.int32)

    def characters(self, sets: Sets) -> UInt32[Array, "terms words"]:
        """chi_S on every point, packed like the points. Costs the sets' sizes, not n, in row XORs."""
        return kernels.xor_rows(sets, len(sets), self.words)


def check_points(x: Any, n: int) -> Array:
    """`x` as an array `[..., n]`, refused if it is concrete and holds anything but +1 and -1 (or booleans)."""
    x = x if isinstance(x, jax.Array) else np.asarray(x)
    if x.ndim == 0 or x.shape[-1] != n:
        raise ValueError(f"points must have shape [..., {n}], one value for each input, not {list(x.shape)}")
    if is_concrete(x) and x.dtype != bool:
        values = np.asarray(x)
        wrong = (values != 1) & (values != -1)
        if wrong.any():
            raise ValueError(
                f"points must hold only +1 and -1, but one holds {values.flat[wrong.argmax()]}: "
                "for 0/1 bits b, pass 1 - 2 * b with a signed dtype"
            )
    return jnp.asarray(x)
