"""What a sweep returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxfourier.core.status import RUNNING, Status, status_name
from jaxfourier.sweeps.grid import Grid, Setting

MEASURES = ("error", "error_low", "error_high", "loss")
COUNTS = ("queries", "steps", "status")
OUTCOME = np.dtype({"names": MEASURES + COUNTS, "formats": ["f4", "f4", "f4", "f4", "i8", "i4", "i4"]})
FIELDS = ("target", "n", "seed", "t", "eps", "mode", "max_queries", *MEASURES, *COUNTS)
Record = dict[str, Any]


def no_outcomes(runs: int) -> np.ndarray:
    outcomes = np.zeros(runs, OUTCOME)
    outcomes["status"] = RUNNING
    return outcomes


@dataclass(frozen=True, repr=False, eq=False)
class Sweep:
    """The outcome of every run of a sweep, in 32 bytes each until it is asked for as records."""

    _grid: Grid
    _outcomes: np.ndarray

    def to_records(self) -> list[Record]:
        """A dict for each run, by setting and then by seed, ready for `pandas.DataFrame`.

        The keys are `target n seed t eps mode max_queries error error_low error_high loss queries steps status`.
        A run whose oracle gave a bad label has the status "bad_oracle", and None for its error and loss.
        """
        return list(records(self._grid, self._outcomes, range(self._grid.size)))

    def summary(self) -> list[Record]:
        """A dict for each setting: its runs, how many converged, and the mean and spread of error and queries.

        The spread is the standard deviation over seeds. Runs with a bad oracle are counted, but not averaged.
        """
        by_setting = self._outcomes.reshape(len(self._grid.settings), -1)
        return [_summarise(*pair) for pair in zip(self._grid.settings, by_setting, strict=True)]

    def __repr__(self) -> str:
        converged = np.sum(self._outcomes["status"] == Status.CONVERGED)
        return f"Sweep(settings={len(self._grid.settings):,}, seeds={len(self._grid.seeds):,}, converged={converged:,})"


def records(grid: Grid, outcomes: np.ndarray, runs: Iterable[int]) -> Iterator[Record]:
    for run in runs:
        setting, seed = divmod(run, len(grid.seeds))
        outcome = dict(zip(MEASURES + COUNTS, outcomes[run].item(), strict=True))
        if outcome["status"] == Status.BAD_ORACLE:
            outcome |= dict.fromkeys(MEASURES)
        record = grid.settings[setting]._asdict() | outcome
        record |= {"seed": int(grid.seeds[seed]), "status": status_name(outcome["status"])}
        yield {field: record[field] for field in FIELDS}


def _summarise(setting: Setting, outcomes: np.ndarray) -> Record:
    sound = outcomes[outcomes["status"] != Status.BAD_ORACLE]
    summary = setting._asdict() | {
        "runs": len(outcomes),
        "converged": int(np.sum(outcomes["status"] == Status.CONVERGED)),
        "bad_oracle": len(outcomes) - len(sound),
    }
    for name in ("error", "queries"):
        values = sound[name].astype(float)
        summary[f"{name}_mean"] = float(values.mean()) if len(values) else None
        summary[f"{name}_std"] = float(values.std(ddof=1)) if len(values) > 1 else None
    return summary
