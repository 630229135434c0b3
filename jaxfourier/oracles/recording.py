"""Remembering a paid function's labels, so that a cube that was asked once can be read again for nothing."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfourier.core.bits import table_index, unpack
from jaxfourier.core.pytree import pytree, static
from jaxfourier.fourier.points import Points
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.derived import DerivedOracle


@pytree
class RecordingOracle(DerivedOracle):
    """For an untraceable oracle with fixed +1/-1 labels, which reads few inputs."""

    table: np.ndarray = static()  # over the inputs that it reads; 0 where it was not asked
    replays: bool = static(default=False)

    @staticmethod
    def of(oracle: Oracle) -> "RecordingOracle":
        return RecordingOracle(oracle, np.zeros(1 << len(oracle.reads()), np.int8))

    def reads(self) -> np.ndarray:
        return self.inner.reads()

    def replay(self) -> Oracle | None:
        """The same function with no queries, once every point has been asked."""
        return RecordingOracle(self.inner, self.table, True) if self.table.all() else None

    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        index = table_index(unpack(np.asarray(points.words)[self.reads()], points.count))
        if self.replays:
            return jnp.asarray(self.table[index].astype(np.float32))
        labels = self.inner.label(points, key)
        self.table[index] = np.where(np.asarray(labels) < 0, -1, 1)
        return labels
