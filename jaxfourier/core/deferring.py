"""Handing a traced run to someone else to drive. So a sweep can take `km`, inside a user's function, through lanes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from jax import Array
from jax.extend.core import get_opaque_trace_state

from jaxfourier.core.asking import Bound, Source
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.learner import Learner
from jaxfourier.core.programs import is_tracing


class Call(NamedTuple):
    """The arguments of `run`."""

    learner: Learner
    oracle: Source
    key: Array
    goal: Any
    max_queries: QueryCount
    bound: Bound


Taker = Callable[[Call], Any]
_taker: ContextVar[tuple[Any, Taker] | None] = ContextVar("taker", default=None)


@contextmanager
def deferred_to(take: Taker) -> Iterator[None]:
    """Within this, `run` returns `take(call)`. One inside a further `jit` or `vmap` runs as usual."""
    token = _taker.set((get_opaque_trace_state(), take))
    try:
        yield
    finally:
        _taker.reset(token)


def taker() -> Taker | None:
    trace, take = _taker.get() or (None, None)
    return take if take and trace == get_opaque_trace_state() else None


def sizes_are_fixed() -> bool:
    """Whether a run that starts here must keep its first arrays. A host, or a sweep, can give it larger ones."""
    return is_tracing() and not taker()
