"""A file of points, read the way that a model's own table was."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.io.notices import notify, some
from jaxfourier.io.tables.cells import Cells, read_cells
from jaxfourier.io.tables.values import BITS, SIGNS, Levels, canonical, to_signs


def read_points(path: Path, n: int, names: Sequence[str] | None, levels: Sequence[Levels] | None) -> np.ndarray:
    """`[rows, n]` of +1 and -1. Columns are found by name if the header has the inputs' names, else by place."""
    names = names or [f"x{i}" for i in range(n)]
    known = {*BITS, *SIGNS, *(canonical(text) for pair in levels or () for text in pair)}
    cells = _inputs(read_cells(path), names, known)
    if len(cells.lines) == 0:
        raise ValueError("it has a header but no points: add a row for each point")
    # One coding for the whole file: a column that holds only 1 says nothing about its own.
    complaints: list[Any] = []
    readings: list[Any] = []
    for coding in ([levels] if levels else []) + [[BITS] * n, [SIGNS] * n]:
        reading = _read(cells, names, coding)
        (complaints if isinstance(reading, tuple) else readings).append(reading)
        if readings and coding is levels:
            break
    if not readings:
        raise ValueError(max(complaints, key=lambda complaint: complaint[0])[1])
    if len(readings) > 1 and all(text.casefold() not in ("true", "yes") for c in cells.columns for text in c.texts):
        raise ValueError(
            "every value is 1, which may be the bit 1 or the sign +1: write TRUE for the bit, FALSE for +1"
        )
    return readings[0]


def _inputs(cells: Cells, names: Sequence[str], known: set[str]) -> Cells:
    first = cells.row(0)
    places = {cell.casefold(): i for i, cell in enumerate(first)} | {cell: i for i, cell in enumerate(first)}
    found = [places.get(name, places.get(name.casefold())) for name in names]
    missing = [name for name, place in zip(names, found, strict=True) if place is None]
    could_be_a_point = all(canonical(cell) in known for cell in first)
    if not missing and (not could_be_a_point or set(names) <= set(first)):
        if could_be_a_point:
            notify("The first row could be a point, but is taken as the header, since it holds the inputs' names.")
        if repeated := [name for name in names if first.count(name) > 1]:
            raise ValueError(f"two columns are named {repeated[0]!r}: keep one")
        return Cells([cells.columns[place or 0] for place in found], cells.lines, cells.delimiter)[1:]
    has_header = 2 * sum(canonical(cell) not in known for cell in first) > len(first)
    if has_header and len(missing) < len(names):
        raise ValueError(f"the header lacks the model's inputs {some(missing)}: add those columns")
    if len(first) != len(names):
        raise ValueError(
            f"it has {len(first):,} columns, and the model has {len(names):,} inputs: give exactly those, "
            f"or a header with their names ({some(names)})"
        )
    if has_header:
        notify("The header has none of the model's names, so the columns are taken in order.")
    return cells[1:] if has_header else cells


def _read(cells: Cells, names: Sequence[str], coding: Sequence[Levels]) -> np.ndarray | tuple[int, str]:
    """The points, or else how many cells the coding explains and a complaint about one that it does not."""
    columns, explained, complaint = [], 0, ""
    for column, name, pair in zip(cells.columns, names, coding, strict=True):
        spelled = [text if text in pair else canonical(text) for text in column.texts]
        fits = np.array([text in pair for text in spelled], bool)[column.codes]
        explained += int(fits.sum())
        if fits.all():
            columns.append(to_signs(column, spelled, pair))
        elif not complaint:
            row = int(fits.argmin())
            complaint = f"line {cells.lines[row]} has {column.cell(row)[:40]!r} for the input {name!r}: "
            complaint += f"it must be {pair[0]} or {pair[1]}"
    return (explained, complaint) if complaint else np.stack(columns, axis=1)
