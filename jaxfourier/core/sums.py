"""Sums of very many float32 terms."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfourier.core.pytree import pytree


@pytree
class Sum:
    """A running total that keeps what float32 rounds away (Kahan's sum), so its error does not grow with the count."""

    total: Float[Array, " entries"]
    lost: Float[Array, " entries"]

    @staticmethod
    def zeros(entries: int) -> "Sum":
        return Sum(total=jnp.zeros(entries, jnp.float32), lost=jnp.zeros(entries, jnp.float32))

    def plus(self, terms: Array) -> "Sum":
        owed = terms + self.lost
        total = self.total + owed
        return Sum(total=total, lost=owed - (total - self.total))
