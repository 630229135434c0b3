"""Quoting what a reader read."""

from jaxfourier.core.notices import Notice, notify, some

__all__ = ["Notice", "as_cell", "as_text", "notify", "some"]


def as_text(name: str) -> str:
    """A name from a file, with anything that a terminal would obey spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in name)


def as_cell(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from reading a name as a formula, a number or a date."""
    return name if name[:1].isalpha() else f"'{name}"
