"""The axes that a user adds to a sweep: numbers that a target's function gets by keyword."""

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps.columns import is_taken


def combinations(params: Any, most: int) -> list[tuple[tuple[str, int | float], ...]]:
    """Each value of each parameter with those of the others, and within one, the names in order."""
    if params is None:
        return [()]
    if not isinstance(params, Mapping):
        raise ValueError(f'params must be a dict of lists by name, such as {{"rate": [0.1, 0.2]}}, not {params!r}')
    axes = [[(name, value) for value in _values(name, given)] for name, given in params.items()]
    if (count := math.prod(map(len, axes))) > most:
        raise ValueError(f"params has {count:,} combinations, which with these seeds is more than a sweep may have")
    return [tuple(sorted(combination)) for combination in itertools.product(*axes)]


def check_taken(name: str, target: Any, params: Mapping[str, Any]) -> None:
    if not params:
        return
    wanted = f"a function (key, {', '.join(params)}) that returns an oracle"
    if isinstance(target, Oracle) or not callable(target):
        raise ValueError(f"with params, a target must be {wanted}, and {name!r} is not a function")
    try:
        inspect.signature(target).bind("key", **params)
    except TypeError as error:
        raise ValueError(f"with params, a target must be {wanted}. For {name!r}: {error}") from None


def _values(name: Any, given: Any) -> list[int | float]:
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"a parameter's name must be one that a function can take, such as 'rate', not {name!r}")
    if is_taken(name):
        raise ValueError(f"the records have a column {name!r} already: give the parameter another name")
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    values = [np.asarray(value) for value in (given if several else [given])]
    if not values or not all(a.ndim == 0 and a.dtype.kind in "iuf" and np.isfinite(a) for a in values):
        raise ValueError(
            f"the parameter {name!r} must have one or more finite numbers, not {given!r}: for other choices, "
            "give a dict of targets by name"
        )
    kind = int if all(a.dtype.kind in "iu" for a in values) else float
    return list(dict.fromkeys(kind(str(a)) for a in values))  # by its digits, so that a float32's 0.1 is 0.1
