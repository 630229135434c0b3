"""A function's answers, kept in SQLite as they come."""

import math
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from jaxfourier.core.repeats import REPEATS, WAY_OUT, AnswersDiffer, across, difference

APPLICATION, VERSION = int.from_bytes(b"jxfr"), 1
_PATIENCE = 60  # seconds to wait for another process's write
_POINTS_PER_LOOKUP = 900  # older SQLite takes at most 999 parameters
_CHANGED = (
    "the cache {path} does not match the function, which gave {found}. If the function has changed, name a new cache "
    "or delete this one. If its answers are random, leave the cache out and pass random=True (--random)"
)
_VARIES = "the function answers one point in two ways: {found}. " + WAY_OUT + ". Either way, delete the cache {path}"
_MAKE_ROOM = "make room on its disk, and run again with the same cache, whose answers are safe"
_WAYS_OUT = {
    "SQLITE_FULL": _MAKE_ROOM,
    "SQLITE_IOERR_WRITE": _MAKE_ROOM,  # as past a quota
    "SQLITE_BUSY": "let the process that holds it finish, and run again with the same cache",
}
_NAME_ANOTHER = "name a cache, or a new file in a writable folder"


class Cache:
    """`len(cache)` answers are in the file at `path`. Of this oracle's queries, `new` were not there yet."""

    def __init__(self, path: str | os.PathLike[str], n: int) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"cache must be the path of a file, such as 'answers.sqlite', not {path!r}")
        self.path, self.new, self.reused = Path(path).expanduser().absolute(), 0, 0
        self._confirmed = False
        self._refusal: str | None = None
        with self._connection("rwc") as database, database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                _create(database, n)
            self._check(database, n)

    def answers(
        self, bits: np.ndarray, ask: Callable[[np.ndarray], np.ndarray], batch_size: int
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Rows of `bits [m, n]` and their values: the stored ones, then each batch that `ask` gives, once stored."""
        rows_of: dict[bytes, list[int]] = {}
        for row, packed in enumerate(np.packbits(bits, axis=1, bitorder="little")):
            rows_of.setdefault(packed.tobytes(), []).append(row)

        def spread(values: dict[bytes, float], new: int) -> tuple[list[int], np.ndarray]:
            rows = [row for point in values for row in rows_of[point]]
            self.new, self.reused = self.new + new, self.reused + len(rows) - new
            return rows, np.array([value for point, value in values.items() for _ in rows_of[point]], float)

        self._confirm(ask, bits.shape[1], batch_size, _CHANGED)
        with self._connection() as database:
            known = _look_up(database, list(rows_of))
        yield spread(known, 0)
        missing = [point for point in rows_of if point not in known]
        for start in range(0, len(missing), batch_size):
            points = missing[start : start + batch_size]
            batch = dict(zip(points, ask(bits[[rows_of[point][0] for point in points]]).tolist(), strict=True))
            with self._connection() as database, database:  # NaN is a failure to answer, and is asked again
                finite = (pair for pair in batch.items() if math.isfinite(pair[1]))
                database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?)", finite)
            yield spread(batch, len(batch))
        self._confirm(ask, bits.shape[1], batch_size, _VARIES)

    def _confirm(self, ask: Callable[[np.ndarray], np.ndarray], n: int, batch_size: int, refusal: str) -> None:
        """Once, as soon as there are stored answers: ask some again, and refuse from then on if one differs."""
        if not self._confirmed and not self._refusal and (stored := self._some_stored(n)):
            bits, before = stored
            again = np.concatenate([ask(bits[at : at + batch_size]) for at in range(0, len(bits), batch_size)])
            answered = np.isfinite(again) | ~np.isfinite(again).any()  # a few failures to answer are no difference
            found = difference(bits[answered], before[answered], again[answered])
            self._refusal = found and refusal.format(path=self.path, found=found)
            self._confirmed = not found
        if self._refusal:
            raise AnswersDiffer(self._refusal)

    def _some_stored(self, n: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The bits of some stored points, chosen across the stored values, and those values."""
        with self._connection() as database:
            database.execute("BEGIN")  # so that another process's writes do not move the rows
            values = np.fromiter(
                (row[0] for row in database.execute("SELECT value FROM answers ORDER BY point")), float
            )
            if not len(values):
                return None
            rows = across(values, REPEATS)
            query = "SELECT point FROM answers ORDER BY point LIMIT 1 OFFSET ?"
            points = b"".join(database.execute(query, (row,)).fetchone()[0] for row in rows.tolist())
        packed = np.frombuffer(points, np.uint8).reshape(len(rows), -1)
        return np.unpackbits(packed, axis=1, count=n, bitorder="little").astype(bool), values[rows]

    def __len__(self) -> int:
        with self._connection() as database:
            return database.execute("SELECT count(*) FROM answers").fetchone()[0]

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Cache({str(self.path)!r}, answers={len(self):,}, new={self.new:,})"

    @contextmanager
    def _connection(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        """One for each use, so that threads share none, and none is left open."""
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode={mode}", timeout=_PATIENCE, uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            way_out = _WAYS_OUT.get(getattr(error, "sqlite_errorname", ""), _NAME_ANOTHER)
            raise ValueError(f"the cache {self.path} cannot be used ({error}): {way_out}") from None

    def _check(self, database: sqlite3.Connection, n: int) -> None:
        application, version = (
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application != APPLICATION:
            raise ValueError(f"{self.path} is a database, but not a jaxfourier cache: name another file")
        if version > VERSION:
            raise ValueError(
                f"the cache {self.path} has format version {version}, newer than this release's {VERSION}: "
                "upgrade jaxfourier"
            )
        if (stored := database.execute("SELECT max(n) FROM function").fetchone()[0]) != n:
            raise ValueError(f"the cache {self.path} was made for n = {stored}, not {n}: give each function its own")


def _create(database: sqlite3.Connection, n: int) -> None:
    database.execute(f"PRAGMA application_id = {APPLICATION}")
    database.execute(f"PRAGMA user_version = {VERSION}")
    database.execute("CREATE TABLE function (n INTEGER NOT NULL)")
    database.execute("CREATE TABLE answers (point BLOB PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID")
    database.execute("INSERT INTO function VALUES (?)", (n,))


def _look_up(database: sqlite3.Connection, points: list[bytes]) -> dict[bytes, float]:
    known: dict[bytes, float] = {}
    for start in range(0, len(points), _POINTS_PER_LOOKUP):
        some = points[start : start + _POINTS_PER_LOOKUP]
        known.update(database.execute(f"SELECT * FROM answers WHERE point IN ({','.join('?' * len(some))})", some))
    return known
