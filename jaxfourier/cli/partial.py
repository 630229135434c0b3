"""Keeping the work of a run that Ctrl-C or the user's function cuts short."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar

import typer

from jaxfourier.cli.black_box import Meter
from jaxfourier.cli.progress import progress
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.repeats import AnswersDiffer

INTERRUPTED = 130  # the shell's exit status for Ctrl-C
Result = TypeVar("Result")


@dataclass(frozen=True)
class Stop:
    """Why a result is partial. False if it is whole."""

    error: BaseException | None = None

    def __bool__(self) -> bool:
        return self.error is not None

    def __str__(self) -> str:
        cause = "it was interrupted" if isinstance(self.error, KeyboardInterrupt) else "of the error below"
        return f"partial, because {cause}; this is its best so far"

    def fields(self) -> dict[str, Any]:
        return {"interrupted": bool(self)} | ({"cause": str(self.error) or "Ctrl-C"} if self else {})


@contextmanager
def so_far(
    meter: Meter | None, work: Callable[[], Result], adapt: Callable[[Any], Any] = lambda found: found
) -> Iterator[tuple[Result, Stop]]:
    """The result of `work`, with a live line meanwhile. If it is cut short, `adapt` of the watcher's best so far.

    Show and save it inside the block. After the block, what cut it short is raised again.
    """
    with progress(meter) as watch:
        try:
            result, stop = work(), Stop()
        except (KeyboardInterrupt, Exception) as error:
            if watch.best_so_far is None or isinstance(error, AnswersDiffer):
                raise
            found, stop = watch.best_so_far(), Stop(error)
            result = adapt(replace(found, queries=QueryCount.of(meter.queries)) if meter else found)
    yield result, stop
    if stop.error:
        raise stop.error


def saying_when_stopped(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**values: Any) -> None:
        try:
            command(**values)
        except KeyboardInterrupt:
            print("Stopped by Ctrl-C.", file=sys.stderr)
            raise typer.Exit(INTERRUPTED) from None

    return run
