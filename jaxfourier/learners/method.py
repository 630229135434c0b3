"""What a plan's method must provide to the loop in `run.py`."""

from typing import Any, Protocol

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


class Method(Protocol):
    """A hashable bundle of static sizes, and the three parts of a run that use them."""

    @property
    def step_limit(self) -> int: ...

    def start(self, driver: Driver, ledger: Ledger, key: Array, goal: Goal) -> tuple[Any, Ledger]: ...

    def step(
        self, driver: Driver, ledger: Ledger, key: Array, goal: Goal, state: Any
    ) -> tuple[Any, Ledger, Report]: ...

    def finish(self, driver: Driver, ledger: Ledger, key: Array, goal: Goal, state: Any) -> tuple[Measured, Ledger]: ...
