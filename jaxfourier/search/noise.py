"""How large noise alone can make an estimate, which the searches compare their finds with."""

import jax.numpy as jnp
from jax import Array


def noise_ceiling(estimates: Array | float) -> Array:
    """How many standard errors the largest of that many estimates of zero reaches."""
    return jnp.sqrt(2 * jnp.log(jnp.maximum(jnp.asarray(estimates, jnp.float32), 16)))
