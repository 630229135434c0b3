"""A bar with the time remaining, on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxfourier.sweeps import hosts


@contextmanager
def run_counter(done: int, total: int) -> Iterator[Callable[[int], None]]:
    """A function to call with each number of runs that finish."""
    if not (sys.stderr.isatty() and hosts.is_leader()):
        yield lambda count: None
        return
    from rich import console, progress

    columns = (
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "runs,",
        progress.TimeElapsedColumn(),
        "so far,",
        progress.TimeRemainingColumn(),
        "left",
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda count: bar.advance(task, count)
