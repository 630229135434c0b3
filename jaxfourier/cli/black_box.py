"""FILE as a Python function: finding it, counting its answers, and saying where it fails."""

import importlib
import re
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.cache import Cache
from jaxfourier.oracles.wrappers import from_python

_BLACK_BOX = re.compile(r"(.+\.py|[\w.]+):([A-Za-z_]\w*)")


class Meter:
    """How many points a Python function or its cache has answered, even in a step that never finished."""

    def __init__(self) -> None:
        self.answered = 0
        self.cache: Cache | None = None

    @property
    def queries(self) -> int:
        return self.cache.new + self.cache.reused if self.cache else self.answered


def is_black_box(file: str) -> bool:
    return bool(_BLACK_BOX.fullmatch(file)) and not Path(file).exists()


def files_of(file: str) -> list[Path]:
    """The files that FILE may stand for, found without running the user's code."""
    if not is_black_box(file):
        return [Path(file)]
    where = file.rsplit(":", 1)[0]
    if where.endswith(".py"):
        return [Path(where)]
    stems = [Path(root, *where.split(".")) for root in (".", *sys.path)]
    return [Path(f"{stem}{ending}") for stem in stems for ending in (".py", "/__init__.py")]


def open_black_box(file: str, n: int | None, options: dict[str, Any]) -> tuple[Oracle, Meter | None]:
    """`options` are for `from_python`."""
    where, name = file.rsplit(":", 1)
    # As `python file.py` and `python -m module` do, so that the user's own imports work.
    sys.path.insert(0, str(Path(where).resolve().parent if where.endswith(".py") else Path.cwd()))
    load = runpy.run_path if where.endswith(".py") else lambda module: vars(importlib.import_module(module))
    found = _blaming(f"loading {where}", load, where).get(name)
    if not callable(found):
        raise ValueError(f"{where} has no function named {name!r}: check its spelling")
    if isinstance(found, Oracle):
        if options.get("cache"):
            raise ValueError(f"{file} is already an oracle: give the cache to its from_python, and leave --cache out")
        return found, None
    if n is None:
        raise ValueError(f"say how many inputs {file} takes, with -n")
    meter = Meter()

    def metered(x: np.ndarray) -> Any:
        values = _blaming(f"{file}, on points of shape {list(x.shape)},", found, x)
        meter.answered += len(x)
        return values

    oracle: Any = from_python(metered, n, **options)
    meter.cache = oracle.cache
    return oracle, meter


def _blaming(what: str, function: Callable[[Any], Any], argument: Any) -> Any:
    """Run the user's code. If it fails, say where in one sentence."""
    try:
        return function(argument)
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if Path(frame.filename).is_file()]
        own = [frame for frame in frames if frame.filename not in (__file__, importlib.__file__)]
        place = f" at {own[0].filename}, line {own[0].lineno}" if own else ""
        raise ValueError(f"{what} raised {type(error).__name__}{place}: {error}") from error
