"""Progress on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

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
from jaxfourier.core.watching import Watcher, watching
from jaxfourier.learners.method import State

_COUNTING = ContextVar("counting", default=False)  # a terminal has room for one live line


class _Line(ProgressColumn):
    def render(self, task: Task) -> Text:
        counter = task.fields["counter"]
        return Text(task.description + (f", {counter.queries:,} queries" if counter and counter.queries else ""))


@contextmanager
def progress(meter: Meter | None, doing: str = "compiling and running") -> Iterator[Watcher]:
    """A live line that follows the runs inside. A meter counts more finely than they do."""
    with watching() as watch, _live(SpinnerColumn(), _Line(), TimeElapsedColumn()) as line:
        task = line.add_task(doing, counter=meter or watch)

        def show(state: Any) -> None:
            if isinstance(state, str):
                line.update(task, description=state)
            elif isinstance(state, State) and (step := int(state.steps)):
                line.update(task, description=_in_words(state, step), refresh=step < 100)

        if not line.disable:
            watch.on_step = show
        yield watch


def _in_words(state: State, step: int) -> str:
    high, bound = float(state.measured.error_interval[1]), float(state.lower_bound)
    if state.proof is not None and high < 1:
        return f"proving: error at most {high:.4f}, best tree's at least {bound:.4f}, gap {high - bound:.4f}"
    loss, terms = np.asarray(state.history.loss)[step - 1], np.asarray(state.history.terms)[step - 1]
    return f"step {step}: loss {loss:.3f}, {terms:,} terms"


@contextmanager
def counting(total: int, things: str) -> Iterator[Callable[[], None]]:
    """A bar for many pieces of work, in place of their own lines, and a function to call after each."""
    with _live(BarColumn(), MofNCompleteColumn(), _Line(), TimeElapsedColumn()) as bar:
        task, token = bar.add_task(things, total=total, counter=None), _COUNTING.set(True)
        try:
            yield lambda: bar.advance(task)
        finally:
            _COUNTING.reset(token)


def _live(*columns: ProgressColumn) -> Progress:
    quiet = _COUNTING.get() or not sys.stderr.isatty()
    console = Console(stderr=True, quiet=quiet)  # disabled alone, rich may still print a blank line
    return Progress(*columns, console=console, transient=True, disable=quiet)
