"""The step that every plan takes."""

from typing import Any

import optax
from jax import Array

from jaxfourier.fourier.projection import project_l1


def projected_step(
    optimizer: optax.GradientTransformation, memory: Any, coefficients: Array, gradient: Array, t: Array
) -> tuple[Array, Any]:
    """`P <- proj(P - eta * g)`, where `optimizer` turns g into the move and proj is onto the L1 ball of radius t."""
    move, memory = optimizer.update(gradient, memory, coefficients)
    return project_l1(optax.apply_updates(coefficients, move), t), memory
