"""Progress on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    Task,
    TimeElapsedColumn,
)
from rich.text import Text

from jaxfourier.cli.black_box import Meter
from jaxfourier.learners.run import Run

_COUNTING = ContextVar("counting", default=False)  # a terminal has room for one live line


class _Line(ProgressColumn):
    def render(self, task: Task) -> Text:
        meter = task.fields["meter"]
        return Text(task.description + (f", {meter.queries:,} queries" if meter else ""))


@contextmanager
def progress(meter: Meter | None, doing: str | None = None) -> Iterator[Callable[[Run], None]]:
    """A live line, with a meter's count if there is one, and a function to call after each step of a learner."""
    columns = SpinnerColumn(), _Line(), TimeElapsedColumn()
    with _live(*columns) as line:
        task = line.add_task(doing or ("asking" if meter else "compiling and running"), meter=meter)

        def watch(run: Run) -> None:
            step = int(run.steps)
            loss, terms = np.asarray(run.history.loss)[step - 1], np.asarray(run.history.terms)[step - 1]
            queries = "" if meter else f", {run.ledger.queries:,} queries"
            line.update(task, description=f"step {step}: loss {loss:.3f}, {terms:,} terms{queries}", refresh=step < 100)

        yield watch


@contextmanager
def counting(total: int, things: str) -> Iterator[Callable[[], None]]:
    """A bar for many pieces of work, in place of their own lines, and a function to call after each."""
    with _live(BarColumn(), MofNCompleteColumn(), _Line(), TimeElapsedColumn()) as bar:
        task, token = bar.add_task(things, total=total, meter=None), _COUNTING.set(True)
        try:
            yield lambda: bar.advance(task)
        finally:
            _COUNTING.reset(token)


def _live(*columns: ProgressColumn) -> Progress:
    quiet = _COUNTING.get() or not sys.stderr.isatty()
    console = Console(stderr=True, quiet=quiet)  # disabled alone, rich may still print a blank line
    return Progress(*columns, console=console, transient=True, disable=quiet)
