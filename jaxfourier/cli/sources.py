"""What FILE names: a data file, or a Python function."""

import importlib
import re
import runpy
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.io.load import Function, load_function
from jaxfourier.io.notices import as_text
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.wrappers import from_python

_BLACK_BOX = re.compile(r"(.+\.py|[\w.]+):([A-Za-z_]\w*)")


@dataclass
class Meter:
    """How many points a Python function has answered, even in a step that never finished."""

    queries: int = 0


@dataclass(frozen=True)
class Source:
    function: Function
    name: str  # short, for records
    title: str
    meter: Meter | None = None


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


def open_source(file: str, target: str | None, n: int | None, **options: Any) -> Source:
    """`options` are for `from_python`."""
    if is_black_box(file):
        if target is not None:
            raise ValueError("--target chooses among a file's outputs, and a function has one: leave it out")
        source = _black_box(file, n, options)
    elif file.endswith(".py"):
        raise ValueError(f"say which function of {file} to ask, as {file}:function")
    else:
        source = _data_file(Path(file), target)
    if n not in (None, source.function.oracle.n):
        raise ValueError(f"-n is {n}, but {file} has {source.function.oracle.n} inputs: leave -n out")
    return source


def _data_file(path: Path, target: str | None) -> Source:
    function = load_function(path, target)
    n, named = function.oracle.n, f" ({function.name})" if function.name else ""
    reach = f"on {n:,}" if function.wired is None else f"wired to {len(function.wired):,} of {n:,}"
    title = f"{'Column' if function.levels else 'Output'} {function.index}{named} of {path.name}, {reach} inputs."
    return Source(function, as_text(f"{path.name.split('.')[0]}/{function.index}"), as_text(title))


def _black_box(file: str, n: int | None, options: dict[str, Any]) -> Source:
    where, name = file.rsplit(":", 1)
    # As `python file.py` and `python -m module` do, so that the user's own imports work.
    sys.path.insert(0, str(Path(where).resolve().parent if where.endswith(".py") else Path.cwd()))
    load = runpy.run_path if where.endswith(".py") else lambda module: vars(importlib.import_module(module))
    found = _blaming(f"loading {where}", load, where).get(name)
    if not callable(found):
        raise ValueError(f"{where} has no function named {name!r}: check its spelling")
    short = as_text(f"{Path(where).name}:{name}")
    if isinstance(found, Oracle):
        return Source(Function(found, 0, name), short, f"{short}, on {found.n:,} inputs.")
    if n is None:
        raise ValueError(f"say how many inputs {file} takes, with -n")
    meter = Meter()

    def metered(x: np.ndarray) -> Any:
        values = _blaming(f"{file}, on points of shape {list(x.shape)},", found, x)
        meter.queries += len(x)
        return values

    oracle = from_python(metered, n, **options)
    return Source(Function(oracle, 0, name), short, f"{short}, on {n:,} inputs.", meter)


def _blaming(what: str, function: Callable[[Any], Any], argument: Any) -> Any:
    """Run the user's code. If it fails, say where in one sentence."""
    try:
        return function(argument)
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if Path(frame.filename).is_file()]
        own = [frame for frame in frames if frame.filename not in (__file__, importlib.__file__)]
        place = f" at {own[0].filename}, line {own[0].lineno}" if own else ""
        raise ValueError(f"{what} raised {type(error).__name__}{place}: {error}") from error
