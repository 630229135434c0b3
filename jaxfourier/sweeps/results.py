"""What a sweep returns."""

import hashlib
import json
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier.core.status import RUNNING, Status, status_name
from jaxfourier.io.saved.models import load_model
from jaxfourier.sweeps.grid import Setting

ALGORITHM = 3  # rises when a run with the same key would give another result
_EXACT = "exact_error", "opt"
MEASURES = "error", "error_low", "error_high", "loss", "clean_error", "lower_bound", *_EXACT  # NaN where there is none
_COUNTS = {"setting": "i4", "seed": "u4", "queries": "i8", "steps": "i4", "status": "i1", "algorithm": "i2"}
ROW = np.dtype([*((name, "f4") for name in MEASURES), *_COUNTS.items(), ("proved", "?")])
NO_STEPS = -1
_FIRST = "target n seed t eps mode max_queries error error_low error_high loss queries steps status"
FIRST_COLUMNS = tuple(_FIRST.split())  # all that format version 1 had
KEPT = "kept"  # the folder of results within a sweep's
Record = dict[str, Any]


def columns(exact: bool) -> tuple[str, ...]:
    return *FIRST_COLUMNS, "learner", "plan", "clean_error", "lower_bound", "proved", *_EXACT * exact, "algorithm"


class Finished(NamedTuple):
    """Some runs' numbers in the grid, their rows, and their results if those are wanted."""

    runs: np.ndarray
    rows: np.ndarray
    results: Sequence[Any] = ()


def blank_rows(settings: Any, seeds: Any) -> np.ndarray:
    rows = np.zeros(len(seeds), ROW)
    for name in MEASURES:
        rows[name] = np.nan
    rows["setting"], rows["seed"], rows["algorithm"] = settings, seeds, ALGORITHM
    rows["status"], rows["steps"] = RUNNING, NO_STEPS
    return rows


@dataclass(frozen=True, repr=False, eq=False)
class Sweep:
    """The outcome of every run of a sweep. With `keep=True`, `runs[i]` is the result behind record i."""

    _settings: Sequence[Setting]
    _rows: np.ndarray  # by setting
    _exact: bool
    _folder: Path | None = None
    _results: Mapping[int, Any] = field(default_factory=dict)  # those that are not in the folder

    def to_records(self) -> list[Record]:
        """A dict for each run, by setting and then by seed, ready for `pandas.DataFrame`.

        Returns:
            Dicts with the keys `target n seed t eps mode max_queries error error_low error_high loss queries steps
            status learner plan clean_error lower_bound proved algorithm`, and with `exact=True` also
            `exact_error opt`. What a run does not have is None, such as the errors of one whose status is
            "bad_oracle".
        """
        return list(records(self._settings, self._rows, self._exact))

    def summary(self) -> list[Record]:
        """A dict for each setting.

        Returns:
            The setting; the counts `runs converged bad_oracle proved`; and the `_mean` and `_std` over seeds of
            `error queries clean_error lower_bound`, and with `exact=True` of `exact_error opt`. Runs with a bad
            oracle are counted, but not averaged.
        """
        parts = np.split(self._rows, np.flatnonzero(np.diff(self._rows["setting"])) + 1)
        return [self._summarise(rows) for rows in parts if len(rows)]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[operator.index(index)]
        row = self._rows[index]
        if index in self._results:
            return jax.tree.map(jnp.asarray, self._results[index])
        if self._folder and (path := kept_path(self._folder, self._settings[row["setting"]], row["seed"])).exists():
            return load_model(path).result
        if row["status"] == Status.BAD_ORACLE:
            raise ValueError(f"run {index} met a label that is not +1 or -1, so it has no result")
        if row["algorithm"] != ALGORITHM:
            raise ValueError(f"run {index} was made by an earlier algorithm and not kept: repeat it in a new folder")
        raise ValueError(f"the result of run {index} was not kept: repeat the sweep with keep=True, or --keep")

    def __repr__(self) -> str:
        settings, seeds = (len(np.unique(self._rows[name])) for name in ("setting", "seed"))
        converged = np.sum(self._rows["status"] == Status.CONVERGED)
        return f"Sweep(settings={settings:,}, seeds={seeds:,}, converged={converged:,})"

    def _summarise(self, rows: np.ndarray) -> Record:
        setting, sound = self._settings[rows["setting"][0]]._asdict(), rows[rows["status"] != Status.BAD_ORACLE]

        def spread(*names: str) -> Iterator[tuple[str, float | None]]:
            for name in names:
                values = sound[name][~np.isnan(sound[name])].astype(float)
                yield f"{name}_mean", float(values.mean()) if len(values) else None
                yield f"{name}_std", float(values.std(ddof=1)) if len(values) > 1 else None

        return {
            **{name: value for name, value in setting.items() if name in FIRST_COLUMNS},
            "runs": len(rows),
            "converged": int(np.sum(rows["status"] == Status.CONVERGED)),
            "bad_oracle": len(rows) - len(sound),
            **dict(spread("error", "queries")),
            **setting,
            "proved": int(sound["proved"].sum()),
            **dict(spread("clean_error", "lower_bound", *_EXACT * self._exact)),
        }


def records(settings: Sequence[Setting], rows: np.ndarray, exact: bool) -> Iterator[Record]:
    names = columns(exact)
    for values in rows.tolist():
        row = dict(zip(ROW.names or (), values, strict=True))
        bad = row["status"] == Status.BAD_ORACLE
        row |= {name: None for name in MEASURES if bad or math.isnan(row[name])}
        row |= {"status": status_name(row["status"]), "steps": None if row["steps"] == NO_STEPS else row["steps"]}
        row |= settings[row["setting"]]._asdict()
        yield {name: row[name] for name in names}


def kept_path(folder: Path, setting: Setting, seed: int) -> Path:
    """Named by what was run, so that a run that is done again replaces its own file."""
    return folder / KEPT / f"{hashlib.sha256(json.dumps(setting).encode()).hexdigest()[:16]}-{seed}.json"
