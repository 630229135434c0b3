"""Choosing one output or column."""

import difflib
import numbers
from collections.abc import Sequence


def choose_target(names: Sequence[str | None], target: int | str | None, kind: str = "output") -> int:
    """An integer is an index. Text is a name, in any letter case, or failing that an index."""
    known = [name for name in names if name]
    choices = f"an index from 0 to {len(names) - 1}" + (f", or a name such as {known[-1]!r}" if known else "")
    if target is None:
        if len(names) > 1:
            raise ValueError(f"there are {len(names):,} {kind}s: choose a target, {choices}")
        return 0
    if isinstance(target, str):
        named = [i for i, name in enumerate(names) if name == target]
        named = named or [i for i, name in enumerate(names) if name and name.casefold() == target.strip().casefold()]
        if len(named) > 1:
            raise ValueError(f"{kind}s {named[0]} and {named[1]} are both named {target!r}: give an index")
        if named:
            return named[0]
        if not target.strip().isdecimal():
            close = difflib.get_close_matches(target, known, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise ValueError(f"no {kind} is named {target!r}{hint}: the target must be {choices}")
        target = int(target)
    if isinstance(target, bool) or not isinstance(target, numbers.Integral) or not 0 <= target < len(names):
        raise ValueError(f"there is no {kind} {target!r}: the target must be {choices}")
    return int(target)
