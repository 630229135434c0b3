"""Progress on standard error, when that is a terminal or a notebook and the work turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxfourier.core.watching import Watcher, watcher

_PATIENCE = 1.0  # seconds


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A function that shows what is being done, on one line that is wiped at the end."""
    if watcher().on_step is not Watcher.on_step:  # a command has a live line of its own
        yield watcher().on_step
        return
    watched, start, shown = sys.stderr.isatty() or "ipykernel" in sys.modules, time.monotonic(), [""]

    def write(line: str) -> None:
        print(f"\r{' ' * len(shown[0])}\r{line}", end="", file=sys.stderr, flush=True)
        shown[0] = line

    def show(doing: str) -> None:
        if watched and (spent := time.monotonic() - start) >= _PATIENCE:
            write(f"{doing} ({spent:.0f} s so far)")

    try:
        yield show
    finally:
        if shown[0]:
            write("")
