"""An oracle that is made from another."""

from jaxfourier.core.pytree import pytree
from jaxfourier.oracles.base import Oracle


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
