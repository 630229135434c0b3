"""Lines that start with `#`: comments, or the header as NumPy writes it, or now and then a row."""

import itertools
import re
import statistics
from collections.abc import Callable

from jaxfourier.core.notices import notify
from jaxfourier.tables.coding.columns import is_number
from jaxfourier.tables.values import is_missing

_MARKED = re.compile(r'(?<![^\n\t;,| ])"[^"]*"|^ *#(?P<rest>.*)', re.MULTILINE)  # a quoted cell may hold such a line
_UNMARKED = re.compile(r"^ *[^# \n].*", re.MULTILINE)
_AFTER_A_NUMBER = re.compile(r'(?<=\d) +# [^"\n]*$', re.MULTILINE)
_PEEKED = 200


def without_comments(text: str, delimiter_of: Callable[[list[str]], str]) -> str:
    """Each line keeps its number. A table with no header gets the last comment above it that names every column."""
    if "#" not in text:
        return text
    lines = [match[0] for match in itertools.islice(_UNMARKED.finditer(text), _PEEKED) if match[0].strip()]
    if len(lines) < 2:  # then the marks belong to the rows, as in #1, #2, ...
        return text
    delimiter = delimiter_of(lines)
    if delimiter == " ":
        text = _AFTER_A_NUMBER.sub("", text)
    peeked = {
        match.start(): _cells(match[0], delimiter) for match in itertools.islice(_UNMARKED.finditer(text), _PEEKED)
    }
    width = statistics.median_high(len(cells) for cells in peeked.values() if cells)
    starts = [start for start, cells in peeked.items() if 2 * sum(map(bool, cells)) > width] or list(
        peeked
    )  # no titles
    rows = [peeked[start] for start in starts]
    marked = [match for match in _MARKED.finditer(text) if match["rest"] is not None]
    above = [match for match in marked if match.start() < starts[0]]
    firsts = {cell for row in rows[1:] for cell in row[:1]}
    written = dict.fromkeys(above, "")
    written |= {match: "" for match in marked[len(above) :] if not _is_row(_cells(match[0], delimiter), width, firsts)}
    if _starts_with_data(rows):
        for match in reversed(above):
            if header := _as_header(match, delimiter, width):
                written[match] = header
                break
    if skipped := [match for match, line in written.items() if not line]:
        first = text.count("\n", 0, skipped[0].start()) + 1
        notify(f"Lines that start with # are comments, and skipped: {len(skipped):,}, the first on line {first}.")
    pieces, done = [], 0
    for match, line in written.items():
        pieces += [text[done : match.start()], line]
        done = match.end()
    return "".join([*pieces, text[done:]])


def _cells(line: str, delimiter: str) -> list[str]:
    line = re.sub(r'"[^"]*"', lambda quoted: quoted[0].replace(delimiter, "_"), line)
    return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]


def _is_row(cells: list[str], width: int, firsts: set[str]) -> bool:
    """Whether the mark starts a value, as in #N/A or #ff0000, and does not strike out a row that starts like others."""
    rest = cells[0][1:]
    is_struck_out = rest in firsts or (is_number(rest) and any(map(is_number, firsts)))
    return len(cells) == width and rest[:1].isalnum() and not is_struck_out


def _starts_with_data(rows: list[list[str]]) -> bool:
    """Whether the first row is like the others, and so is no header."""
    below = list(itertools.zip_longest(*rows[1:], fillvalue=""))
    pairs = list(zip(rows[0], below, strict=False))
    has_a_name = any(is_number(column[0]) and not (is_number(cell) or is_missing(cell)) for cell, column in pairs)
    return not has_a_name and any(cell and (is_number(cell) or cell in column) for cell, column in pairs)


def _as_header(marked: re.Match[str], delimiter: str, width: int) -> str | None:
    """The mark stands before the first name, or is itself a name. NumPy takes any text, with any separators."""
    rest = marked["rest"].lstrip("#")
    spaced = delimiter.join(re.split(r"[\s,;]+", rest.strip()))
    for line in rest.strip(" "), rest.strip(), marked[0], spaced:
        names = _cells(line, delimiter)
        words = [any(map(str.isalpha, name)) and not is_number(name) for name in names if name]
        if len(names) == width and 2 * sum(words) > len(words):
            return line
    return None
