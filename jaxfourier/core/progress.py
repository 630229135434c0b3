"""The one display of progress: a line on standard error, when that is a terminal or a notebook, wiped at the end."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxfourier.core.watching import Watcher, watcher

_PATIENCE = 1.0  # seconds that a library call works before it says so
_ESTIMATE_PERIOD = 600  # seconds of the past from which the time left is judged, since runs end in bursts
_LINE = threading.Lock()  # a terminal has room for one live line, and the outermost display holds it


class _Words:
    """Text that is made when it is drawn, so that a count moves without being told."""

    def __init__(self, doing: str, queries: Callable[[], int]) -> None:
        self.doing = doing
        self._queries = queries

    def __str__(self) -> str:
        queries = self._queries()
        return self.doing + f", {queries:,} queries" * (queries > 0)


class Display:
    """It does nothing unless it `is_shown`."""

    def __init__(self, words: _Words, line: Any, patience: float) -> None:
        self._words = words
        self._line = line
        self._due = time.monotonic() + patience

    @property
    def is_shown(self) -> bool:
        return self._line is not None

    def show(self, doing: str, at_once: bool = True) -> None:
        """Say what is being done. Unless it is `at_once`, that waits for the next tick."""
        self._words.doing = doing
        if self._line and time.monotonic() >= self._due:
            self._line.start()
            if at_once:
                self._line.refresh()

    def advance(self, count: int = 1) -> None:
        if self._line:
            self._line.advance(self._line.task_ids[0], count)


@contextmanager
def display(
    doing: str = "",
    *,
    total: int | None = None,
    done: int = 0,
    queries: Callable[[], int] = lambda: 0,
    patience: float = 0,
    wanted: bool = True,
) -> Iterator[Display]:
    """A line that says what is being done. With a `total` it is a bar, and `doing` names what it counts."""
    words, line = _Words(doing, queries), None
    in_notebook = "ipykernel" in sys.modules
    with ExitStack() as stack:
        if wanted and (in_notebook or sys.stderr.isatty()) and _LINE.acquire(blocking=False):
            stack.callback(_LINE.release)
            line = _new_line(in_notebook, is_bar=total is not None)
            line.add_task("", total=total, completed=done, words=words)
            stack.callback(line.live.stop)
        shown = Display(words, line, patience)
        shown.show(doing)
        yield shown


@contextmanager
def long_work() -> Iterator[Callable[[str], None]]:
    """For a library call: a function that says what it is doing, to a command that watches it or on its own line."""
    if watcher().on_step is not Watcher.on_step:
        yield watcher().on_step
        return
    with display(patience=_PATIENCE) as shown:
        yield shown.show


def _new_line(in_notebook: bool, is_bar: bool) -> Any:
    from rich import console, progress  # which is slow to load

    words = progress.TextColumn("{task.fields[words]}", markup=False)
    columns: list[Any] = [words, progress.TimeElapsedColumn()]
    if is_bar:
        time_left = "so far,", progress.TimeRemainingColumn(), "left"
        columns = [progress.BarColumn(), progress.MofNCompleteColumn(), *columns, *time_left]
    return progress.Progress(
        progress.SpinnerColumn(),
        *columns,
        # A notebook draws plain lines well, and rich's own way there needs a widget package.
        console=console.Console(stderr=True, force_jupyter=False, force_terminal=in_notebook or None),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=_ESTIMATE_PERIOD,
    )
