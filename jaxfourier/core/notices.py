"""Telling the user what was assumed or left out."""

import warnings
from collections.abc import Sequence


class Notice(UserWarning):
    """The data were used, but not quite as they stand."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


def some(items: Sequence[object], most: int = 4) -> str:
    """The first few, for a message."""
    return ", ".join(repr(item)[:60] for item in items[:most]) + (", ..." if len(items) > most else "")
