"""A sweep's folder: `manifest.json`, and `results.csv`, to which rows are only ever appended.

A row counts once its line end is on disk. Whatever follows the last line end is a write that was cut
short; it is dropped, and that run is done again.
"""

import csv
import io
import json
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from jaxfourier.core.status import Status
from jaxfourier.io.atomic import write_atomically
from jaxfourier.io.notices import as_cell
from jaxfourier.sweeps import manifest
from jaxfourier.sweeps.grid import Grid, Setting
from jaxfourier.sweeps.results import FIELDS, MEASURES, Record


class Store:
    def __init__(self, path: Path, file: io.FileIO) -> None:
        self._path, self._file = path, file

    def read_into(self, outcomes: np.ndarray, grid: Grid) -> None:
        """Fill in the runs that are done. Rows for seeds that are not in the grid stay on disk, unread."""
        settings = {s._replace(target=as_cell(s.target)): index for index, s in enumerate(grid.settings)}
        by_value = np.argsort(grid.seeds)
        seeds = grid.seeds[by_value]
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = csv.reader(file)
            try:
                if next(rows) != list(FIELDS):
                    raise ValueError
                for row in filter(None, rows):
                    setting, seed, outcome = _parse(dict(zip(FIELDS, row, strict=True)))
                    first_run, place = settings[setting] * len(seeds), seeds.searchsorted(np.uint32(seed))
                    if place < len(seeds) and seeds[place] == seed:
                        outcomes[first_run + by_value[place]] = outcome
            except (ValueError, KeyError, OverflowError, csv.Error):
                raise ValueError(
                    f"line {rows.line_num} of {self._path} is not as this sweep writes it, so the file was edited or "
                    "damaged: restore it, or delete a damaged row to have its run done again"
                ) from None

    def append(self, records: Iterable[Record]) -> None:
        self._write((record | {"target": as_cell(record["target"])}).values() for record in records)

    def mend(self) -> None:
        """Drop a torn last row, and start an empty file with its header."""
        whole = 0
        if self._file.seek(0, os.SEEK_END):
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                whole = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
        self._file.truncate(whole)
        if not whole:
            self._write([FIELDS])

    def _write(self, rows: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        data, before = text.getvalue().encode(), self._file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[self._file.write(data) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(before)
            advice = "The rows before are safe: make room, and run the same sweep again"
            raise OSError(error.errno, f"{error.strerror}. {advice}", str(self._path)) from None


@contextmanager
def open_store(folder: Path, grid: Grid) -> Iterator[Store]:
    """Holds the folder's lock, which the system releases however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another sweep is writing to {folder}: wait for it, or choose another folder") from None
    with lock:
        described, results, wanted = folder / "manifest.json", folder / "results.csv", manifest.describe(grid)
        if described.exists():
            manifest.check_same(described, wanted)
        elif results.exists():
            raise ValueError(
                f"{results} has no manifest.json to say what it holds: restore that, or choose another folder"
            )
        else:
            write_atomically(described, json.dumps(wanted, indent=2) + "\n")
        with io.FileIO(results, "a+") as file:
            store = Store(results, file)
            store.mend()
            yield store


def _parse(row: dict[str, str]) -> tuple[Setting, int, tuple[Any, ...]]:
    budget = int(row["max_queries"]) if row["max_queries"] else None
    setting = Setting(row["target"], int(row["n"]), float(row["t"]), float(row["eps"]), row["mode"], budget)
    status = Status[row["status"].upper()]
    measures = (0.0 if status == Status.BAD_ORACLE else float(row[name]) for name in MEASURES)
    return setting, int(row["seed"]), (*measures, int(row["queries"]), int(row["steps"]), status)
