"""One algorithm, two drivers.

Code that asks an oracle is written once, with a driver's `ask`, `loop`, `repeat` and `when`. For a JAX
oracle these trace into one compiled program. For a Python oracle they are plain Python, and the jitted
functions called between them are the compiled pieces. Neither uses a host callback.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxfourier.core.ledger import Ledger

State = TypeVar("State")


class Source(Protocol):
    """What a driver needs of an oracle."""

    @property
    def n(self) -> int: ...
    @property
    def random(self) -> bool: ...
    @property
    def traceable(self) -> bool: ...
    def label(self, points: Any, key: Array | None) -> Array: ...


@dataclass(frozen=True)
class Driver:
    oracle: Source

    def ask(self, ledger: Ledger, points: Any) -> tuple[Array, Ledger]:
        """The labels of `points`, checked and counted."""
        key = ledger.next_key() if self.oracle.random else None
        labels, ledger = ledger.record(self.oracle.label(points, key))
        if not self.oracle.traceable:
            ledger.raise_if_bad()  # at once: further queries may be expensive
        return labels, ledger

    def ask_batches(
        self, ledger: Ledger, points: Callable[[Array], Any], batches: int, batch: int
    ) -> tuple[Array, Ledger]:
        """The labels of `points(0)`, `points(1)` and so on, each `batch` long, end to end."""

        def ask_one(index: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
            labels, ledger = self.ask(state[1], points(index))
            return state[0].at[index].set(labels), ledger

        labels, ledger = self.repeat(batches, ask_one, (jnp.zeros((batches, batch), jnp.float32), ledger))
        return labels.ravel(), ledger

    def loop(self, going: Callable[[State], Any], step: Callable[[State], State], state: State) -> State:
        if self.oracle.traceable:
            return jax.lax.while_loop(going, step, state)
        while going(state):
            state = step(state)
        return state

    def repeat(self, count: Array | int, step: Callable[[Array, State], State], state: State) -> State:
        """`step(i, state)` for i = 0 ... count - 1."""
        _, state = self.loop(
            lambda carry: carry[0] < count,
            lambda carry: (carry[0] + 1, step(*carry)),
            (jnp.int32(0), state),
        )
        return state

    def when(self, condition: Array, step: Callable[[State], State], state: State) -> State:
        # A loop of at most one turn: under vmap it is skipped if no run needs it, which `cond` never is.
        return self.repeat(condition.astype(jnp.int32), lambda _, state: step(state), state)


def only_if(condition: Array, step: Callable[[State], State], state: State) -> State:
    """`Driver.when`, for compiled code that asks nothing."""
    return jax.lax.fori_loop(jnp.int32(0), condition.astype(jnp.int32), lambda _, state: step(state), state)


def driven(function: Callable[..., State]) -> Callable[..., State]:
    """Turn `function(sizes, driver, *arrays)` into `(sizes, oracle, *arrays)`, compiled if the oracle allows.

    `sizes` is hashable and static.
    """

    def run(sizes: Any, oracle: Source, *arrays: Any) -> State:
        return function(sizes, Driver(oracle), *arrays)

    run.__name__ = function.__name__
    compiled = jax.jit(run, static_argnums=0)
    return lambda sizes, oracle, *arrays: (compiled if oracle.traceable else run)(sizes, oracle, *arrays)
