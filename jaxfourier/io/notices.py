"""Telling the user what a reader assumed or left out, and quoting what it read."""

import warnings
from collections.abc import Sequence


class Notice(UserWarning):
    """A file was read, but not quite as it stands."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


def some(items: Sequence[object], most: int = 4) -> str:
    """The first few, for a message."""
    return ", ".join(repr(item)[:60] for item in items[:most]) + (", ..." if len(items) > most else "")


def as_text(name: str) -> str:
    """A name from a file, with anything that a terminal would obey spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in name)


def as_cell(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from reading a name as a formula, a number or a date."""
    return name if name[:1].isalpha() else f"'{name}"
