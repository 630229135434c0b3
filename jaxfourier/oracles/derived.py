"""Oracles that are made from another."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from jaxfourier.core.pytree import pytree, static
from jaxfourier.fourier.points import Points
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.ports import Ports


@pytree
class DerivedOracle(Oracle):
    """It has the inputs of `inner`, and is as random and as traceable."""

    inner: Oracle

    @property
    def n(self) -> int:
        return self.inner.n

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.inner.names

    @property
    def random(self) -> bool:
        return self.inner.random

    @property
    def traceable(self) -> bool:
        return self.inner.traceable

    @property
    def boolean(self) -> bool:
        return self.inner.boolean

    @property
    def ports(self) -> Ports:
        return self.inner.ports

    @property
    def repeats(self) -> int:
        parts = [part for part in vars(self).values() if isinstance(part, Oracle)]
        return 0 if self.random else max(part.repeats for part in parts)


@pytree
class Rewired(DerivedOracle):
    """It changes the points that `inner` is asked, and passes its answers on as they are."""

    @property
    def precise(self) -> bool:
        return self.inner.precise

    def remainder(self) -> Oracle | None:
        rest = self.inner.remainder()
        return rest and replace(self, inner=rest)

    def without_noise(self) -> Oracle:
        return replace(self, inner=self.inner.without_noise())


@pytree
class View(Rewired):
    """The inputs that an oracle may read, numbered from 0, and then idle ones."""

    places: Int32[Array, " n"]  # for each of the oracle's inputs, which of these it takes; any if it is not read
    inputs: int = static()

    @staticmethod
    def of(oracle: Oracle, variables: np.ndarray, inputs: int) -> "View":
        places = np.zeros(oracle.n, np.int32)
        places[variables] = np.arange(len(variables))
        return View(oracle, jnp.asarray(places), inputs)

    @property
    def n(self) -> int:
        return self.inputs

    @property
    def names(self) -> None:
        return None

    def label(self, points: Points, key: Array | None) -> Array:
        if self.traceable:
            return self.inner.label(Points(points.words[self.places], points.count), key)
        words = np.asarray(points.words)[np.asarray(self.places)]
        return self.inner.label(Points(jnp.asarray(words), points.count), key)
