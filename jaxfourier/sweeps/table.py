"""`results.csv`: its rows as text, and reading them back. Reading changes nothing, and refuses what is not ours."""

import codecs
import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.core.status import Status
from jaxfourier.io.notices import as_cell, some
from jaxfourier.sweeps.columns import EARLIER_HEADERS, FIRST_COLUMNS, MEASURES, PARTS, columns
from jaxfourier.sweeps.grid import Setting
from jaxfourier.sweeps.learners import AGNOSTIC
from jaxfourier.sweeps.results import NO_COUNT, NO_STATUS, ROW, param_names, records

_RESAVED = "It has not been changed: restore it as the sweep wrote it, and edit only copies"


@dataclass(frozen=True)
class Table:
    rows: np.ndarray
    header: tuple[str, ...]  # empty if there is none yet
    length: int  # in bytes, without a last row whose writing was cut short
    ends_line: bool


def as_text(settings: Sequence[Setting], rows: np.ndarray, header: bool) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([columns(param_names(settings))] * header)
    for record in records(settings, rows):
        writer.writerow(_with_cells(record).values())
    return text.getvalue().encode()


def read_table(path: Path, settings: Sequence[Setting]) -> Table:
    data = path.read_bytes() if path.exists() else b""
    current = columns(param_names(settings))
    begun = data.rstrip(b"\0")  # a power cut can leave zeros
    if any(",".join(header).encode().startswith(begun) for header in (current, *EARLIER_HEADERS)):
        return Table(np.zeros(0, ROW), (), 0, True)
    length = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 or len(data)
    lines = csv.reader(io.StringIO(_decoded(path, data[:length]), newline=""))
    parser = _Parser(path, _header(path, lines, current), settings)
    rows, last = list(parser.rows(lines)), data[length:].rstrip(b"\0").decode(errors="ignore")
    # The last column has no shorter spelling, so a row that can be read is whole even without its line end.
    try:
        rows += parser.rows(csv.reader([last]), lines.line_num)
        length = len(data.rstrip(b"\0"))
    except ValueError:
        if not parser.could_begin_a_row(last):
            raise
    return Table(_without_repeats(path, np.array(rows, ROW)), parser.header, length, data[length - 1] in b"\r\n")


def _with_cells(record: dict[str, Any]) -> dict[str, Any]:
    return record | {name: as_cell(record[name]) for name in ("target", "learner", "plan") if record[name]}


def _decoded(path: Path, data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
        raise ValueError(f"{path} was saved again as UTF-16, and a sweep writes UTF-8. {_RESAVED}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} was saved again in another encoding than UTF-8. {_RESAVED}") from None


def _header(path: Path, lines: Iterator[list[str]], current: tuple[str, ...]) -> tuple[str, ...]:
    try:
        header = tuple(next(lines, ()))
    except csv.Error:
        header = ()
    if header in (current, *EARLIER_HEADERS):
        return header
    wanted = min(current, *EARLIER_HEADERS, key=lambda known: len(set(known) ^ set(header)))
    added, missing = [name for name in header if name not in wanted], [name for name in wanted if name not in header]
    if len(missing) == len(wanted):
        signs = {";": "semicolons", "\t": "tabs"}
        used = [word for sign, word in signs.items() if f"{sign}seed{sign}" in "".join(header).replace('"', "")]
        cause = f"has {used[0]} between its cells, and a sweep writes commas" if used else "is not a sweep's header"
    elif added or missing:
        cause = f"has a column that a sweep does not write: {some(added)}" if added else f"lacks {some(missing)}"
    else:
        cause = "has its columns in another order"
    raise ValueError(f"line 1 of {path} {cause}, so the file was edited or saved again. {_RESAVED}")


class _Parser:
    def __init__(self, path: Path, header: tuple[str, ...], settings: Sequence[Setting]) -> None:
        self.path, self.header = path, header
        self.numbers = {Setting(**_with_cells(setting._asdict())): number for number, setting in enumerate(settings)}
        self.params = param_names(settings)
        # Version 1 had one learner and one plan, and bounded nothing.
        self.unsaid = {"learner": AGNOSTIC, "plan": settings[0].plan or "", "lower_bound": "0", "algorithm": "1"}

    def rows(self, lines: Any, after: int = 0) -> Iterable[tuple[Any, ...]]:
        try:
            for cells in filter(any, lines):
                yield self._row(self.unsaid | dict(zip(self.header, cells, strict=True)))
        except (ValueError, KeyError, TypeError, OverflowError, csv.Error):
            raise ValueError(
                f"line {after + lines.line_num} of {self.path} is not as this sweep writes it, so the file was edited "
                "or damaged. It has not been changed: restore it, or delete a damaged row to have its run done again"
            ) from None

    def could_begin_a_row(self, text: str) -> bool:
        cells = next(csv.reader([text]))
        if len(cells) == 1:
            return any(setting.target.startswith(cells[0]) for setting in self.numbers)
        is_short = len(cells) < len(self.header) or (len(cells) == len(self.header) and _is_cut(cells[-1]))
        return is_short and any(setting.target == cells[0] for setting in self.numbers)

    def _row(self, cells: dict[str, str]) -> tuple[Any, ...]:
        budget, eps = int(cells["max_queries"]) if cells["max_queries"] else None, float(cells["eps"])
        setting = cells["target"], int(cells["n"]), float(cells["t"]), eps, cells["mode"] or None, budget
        params = tuple((name, json.loads(cells[name])) for name in self.params)
        number, status = (
            self.numbers[Setting(*setting, cells["learner"], cells["plan"] or None, params)],
            cells["status"],
        )
        row: dict[str, Any] = {name: float(cells.get(name) or "nan") for name in MEASURES}
        row |= {name: int(cells[name]) for name in ("seed", "algorithm")}
        row |= {name: int(cells.get(name) or NO_COUNT) for name in ("queries", "steps", *PARTS)}
        row |= {"setting": number, "status": Status[status.upper()] if status else NO_STATUS}
        row["proved"] = {"true": True, "false": False}[cells.get("proved", str(row["error_high"] <= eps)).lower()]
        is_measured = row["status"] == Status.BAD_ORACLE or 0 <= row["error_low"] <= row["error_high"] <= 1
        if self.header == FIRST_COLUMNS and not (status and cells["queries"]):  # its last cell may have been cut
            raise ValueError
        if not is_measured or math.isnan(row["error"]) != math.isnan(row["error_low"]) or row["error"] > 1:
            raise ValueError
        return tuple(np.array(tuple(row[name] for name in ROW.names or ()), ROW).item())  # which checks the ranges


def _is_cut(last_cell: str) -> bool:
    return any(status.name.lower()[:-1].startswith(last_cell) for status in Status)


def _without_repeats(path: Path, rows: np.ndarray) -> np.ndarray:
    """By setting and seed."""
    rows = rows[np.lexsort((rows["seed"], rows["setting"]))]
    repeats = (np.diff(rows["setting"]) == 0) & (np.diff(rows["seed"]) == 0)
    if repeats.any():
        raise ValueError(
            f"{path} has two rows for one run, with seed {rows['seed'][repeats.argmax()]}, so the file was edited. "
            "It has not been changed: delete one of them"
        )
    return rows
