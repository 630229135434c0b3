"""Following the runs inside a call, for progress, and for keeping their work if the call is cut short."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class Watcher:
    queries: int = 0  # of all runs together
    squares: float = 0.0  # the sum of the squared labels that Python functions gave
    on_step: Callable[[Any], None] = lambda state: None
    best_so_far: Callable[[], Any] | None = None  # the newest run's result, were it to stop now


_current: ContextVar[Watcher] = ContextVar("watcher")


@contextmanager
def watching() -> Iterator[Watcher]:
    token = _current.set(Watcher())
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def watcher() -> Watcher:
    """The one in use, or one that nobody reads."""
    return _current.get(Watcher())
