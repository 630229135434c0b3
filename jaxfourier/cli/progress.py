"""Progress on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from jaxfourier.learners.run import Run


@contextmanager
def learning_progress() -> Iterator[Callable[[Run], None] | None]:
    """A function to call after each step, or None if nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("compiling")

        def watch(run: Run) -> None:
            step = int(run.steps)
            loss, terms = np.asarray(run.history.loss)[step - 1], np.asarray(run.history.terms)[step - 1]
            line = f"step {step}: loss {loss:.3f}, {terms:,} terms, {run.ledger.queries:,} queries"
            progress.update(task, description=line, refresh=step < 100)

        yield watch
