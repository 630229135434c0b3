"""Where a command's words go: its result to standard output, and everything else to standard error."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from jaxfourier import plot
from jaxfourier.io.load import Function
from jaxfourier.io.notices import Notice, as_text
from jaxfourier.io.saved.fields import Result
from jaxfourier.io.saved.models import Model, save_model
from jaxfourier.io.tables.values import BITS, Levels
from jaxfourier.plot.trees import draw_tree
from jaxfourier.trees.result import TreeFit


@dataclass(frozen=True)
class Output:
    stream: TextIO
    as_json: bool
    notices: list[str] = field(default_factory=list)

    def show(self, fields: dict[str, Any], text: str) -> None:
        print(json.dumps(fields | {"notices": self.notices}) if self.as_json else text, file=self.stream, flush=True)


@contextmanager
def output(as_json: bool) -> Iterator[Output]:
    """While a command runs, warnings become notes, and what a user's function prints goes to standard error."""
    out = Output(sys.stdout, as_json)

    def note(message: Warning | str, *_: Any, **__: Any) -> None:
        out.notices.append(str(message))
        print(f"Note: {as_text(str(message))}", file=sys.stderr)

    with warnings.catch_warnings(), redirect_stdout(sys.stderr):
        warnings.simplefilter("always", Notice)
        warnings.showwarning = note  # type: ignore[assignment]
        yield out


@contextmanager
def keeping(result: Result, function: Function, save: Path | None, picture: Path | None) -> Iterator[None]:
    """Save and draw after printing, even if that fails, as it does when the output is piped into `head`."""
    try:
        yield
    finally:
        if save:
            save_model(save, Model(result, function.levels, function.label_levels))
        if picture and isinstance(result, TreeFit):
            draw_tree(result.tree, *words_of(function)).savefig(picture)
        elif picture:
            plot.overview(result).savefig(picture)


def words_of(function: Function) -> tuple[tuple[Levels, ...] | None, Levels | None]:
    """What the file calls each input's two values, and the label's. A circuit's are all bits."""
    in_bits = (BITS,) * function.oracle.n if function.label_levels == BITS else None
    return function.levels or in_bits, function.label_levels
