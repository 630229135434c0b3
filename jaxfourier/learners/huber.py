"""Fitting the held sets to the pool, on a smoothed absolute loss.

The Huber loss of width w has gradient `g = clip((P - y) / w, -1, 1)`, which becomes the subgradient
`sgn(P - y)` of `E|P - y|` as w shrinks.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxfourier.core.pytree import pytree
from jaxfourier.learners.update import projected_step
from jaxfourier.search.pool import Hashes, Pool, Spectra, Tile

_MOMENTUM = 0.6


@pytree
class Survey:
    """The gradient g of a polynomial on the pool."""

    spectra: Spectra
    spread: Float[Array, ""]  # root mean square of g
    curvature: Float[Array, ""]  # mean second derivative of the smoothed loss
    smooth_loss: Float[Array, ""]
    loss: Float[Array, ""]


def gradient(values: Array, labels: Array, width: Array) -> Array:
    """g at each point, and 0 where there is no label."""
    return jnp.clip((values - labels) * (1 / width), -1, 1) * jnp.abs(labels)


def descend(
    pool: Pool, hashes: Hashes, coefficients: Array, live: Array, width: Array, t: Array, steps: Array | int
) -> Array:
    """Projected gradient steps on the first `live` coefficients. Momentum starts afresh, as slots change sets."""
    # The characters are nearly orthonormal on the pool; this is about the top of their Gram spectrum.
    stiffness = (1.1 + jnp.sqrt(live.astype(jnp.float32) / pool.samples)) ** 2
    optimizer = optax.sgd(width / stiffness, momentum=_MOMENTUM, nesterov=True)
    held = jnp.arange(len(coefficients)) < live

    def add_tile(total: Array, start: Array, values: Tile, labels: Tile) -> Array:
        return total + pool.correlate(hashes, start, gradient(values, labels, width))

    def step(_: Array, state: tuple[Array, Any]) -> tuple[Array, Any]:
        coefficients, memory = state
        slope = pool.fold(hashes, coefficients, add_tile, jnp.zeros_like(coefficients))
        return projected_step(optimizer, memory, coefficients, jnp.where(held, slope, 0), t)

    return jax.lax.fori_loop(0, steps, step, (coefficients, optimizer.init(coefficients)))[0]


def survey(pool: Pool, hashes: Hashes, coefficients: Array, width: Array) -> Survey:
    def add_tile(state: tuple[Array, Array], start: Array, values: Tile, labels: Tile) -> tuple[Array, Array]:
        tiles, sums = state
        g = gradient(values, labels, width)
        miss = jnp.abs(values - labels) * jnp.abs(labels)
        more = jnp.stack([(g * g).sum(), (miss >= width).sum(dtype=jnp.float32), (miss * jnp.abs(g)).sum(), miss.sum()])
        return pool.add_to_spectra(tiles, start, g), sums + more

    start = jnp.zeros(pool.labels.shape, jnp.float32), jnp.zeros(4, jnp.float32)
    tiles, sums = pool.fold(hashes, coefficients, add_tile, start)
    energy, saturated, work, loss = sums / pool.samples
    return Survey(pool.spectra(tiles), jnp.sqrt(energy), (1 - saturated) / width, work - width * energy / 2, loss)
