"""What a plan's method must provide to the loop in `run.py`."""

from dataclasses import dataclass
from typing import Any, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.fourier.polynomial import Polynomial


@pytree
class Goal:
    """The numbers of a run. They are traced, so changing them compiles nothing."""

    t: Float[Array, ""]
    eps: Float[Array, ""]
    delta: Float[Array, ""]


@pytree
class Report:
    """What one step tells the loop."""

    status: Int32[Array, ""]  # RUNNING to go on
    loss: Float[Array, ""]  # on the method's own sample
    terms: Int32[Array, ""]


@pytree
class Measured:
    """A hypothesis with its error, the interval around that, and its loss."""

    polynomial: Polynomial
    threshold: Float[Array, ""]
    error: Float[Array, ""]
    error_interval: tuple[Array, Array]
    loss: Float[Array, ""]


@dataclass(frozen=True)
class Measuring:
    """The room that a plan leaves for measuring."""

    batch: int
    most_calls: int

    @property
    def most_samples(self) -> int:
        return self.batch * self.most_calls


def unmeasured(polynomial: Polynomial, threshold: Array, error: Array, loss: Array) -> Measured:
    return Measured(polynomial, threshold, error, (jnp.float32(0), jnp.float32(1)), loss)


class Method(Protocol):
    """A hashable bundle of static sizes, and the parts of a run that use them."""

    @property
    def step_limit(self) -> int: ...

    def start(self, driver: Driver, ledger: Ledger, key: Array, goal: Goal) -> tuple[Any, Ledger]: ...

    def step(
        self, driver: Driver, ledger: Ledger, key: Array, goal: Goal, state: Any
    ) -> tuple[Any, Ledger, Report]: ...

    def best(self, state: Any) -> Measured:
        """The best hypothesis so far, judged on the method's own sample, with the interval (0, 1)."""

    def room_to_measure(self, driver: Driver, ledger: Ledger) -> tuple[Measuring, Array | int] | None:
        """The sizes for measuring and the calls left for it, or None if the method's sample is the whole truth."""
