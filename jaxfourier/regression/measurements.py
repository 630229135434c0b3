"""Distinct points with their mean values, and the same in the standard form that the models are fitted to."""

from dataclasses import dataclass

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Design, distinct_rows

_FINEST = 1e-6  # of y's spread: even float64 values have often been through float32
_HEAVIEST = 16  # a point's weight; more replicates remove noise but not the model's own error


@dataclass(frozen=True, eq=False)
class Measurements:
    """`scatter` is the variance of each point's replicates, and `rounding` the relative precision of a value.

    The points are shuffled, so that the first few are a fair sample, in an order that the rows' own does not affect.
    """

    bits: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    scatter: np.ndarray
    rounding: float

    @staticmethod
    def of(bits: np.ndarray, y: np.ndarray, seed: int = 0) -> "Measurements":
        rounding = float(np.finfo(y.dtype if y.dtype.kind == "f" else float).eps)
        first, point = distinct_rows(bits)
        counts, y = np.bincount(point), y.astype(float)
        means = y[first] + np.bincount(point, y - y[first][point]) / counts  # exact where replicates agree
        scatter = np.bincount(point, (y - means[point]) ** 2) / counts
        order = np.random.default_rng(seed).permutation(len(first))
        return Measurements(bits[first[order]], means[order], counts[order], scatter[order], rounding)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray) -> "Measurements":
        return Measurements(self.bits[rows], self.values[rows], self.counts[rows], self.scatter[rows], self.rounding)

    @property
    def noise(self) -> float:
        """The variance of one measurement, as the replicates show it."""
        return float(self.scatter @ self.counts / max(self.counts.sum() - len(self), 1))


@dataclass(frozen=True, eq=False)
class Problem:
    """Values of mean 0 and variance 1, on the columns that vary and that repeat no earlier column."""

    design: Design
    y: np.ndarray
    weights: np.ndarray
    resolution: float  # residuals smaller than this are rounding error
    columns: np.ndarray
    centre: float
    scale: float

    @staticmethod
    def of(data: Measurements) -> "Problem":
        changes = np.ascontiguousarray((data.bits ^ data.bits[0]).T)
        columns = np.sort(distinct_rows(changes)[0])
        columns = columns[np.flatnonzero(changes[columns].any(1))]
        centre, scale = float(data.values.mean()), float(data.values.std())
        weights = np.minimum(np.round(data.counts / data.counts.min()), _HEAVIEST if data.noise else 1)
        design = Design(data.bits if len(columns) == len(changes) else data.bits[:, columns])
        resolution = resolution_of(centre, scale, data.rounding) / scale
        return Problem(design, (data.values - centre) / scale, weights, resolution, columns, centre, scale)

    def restore(self, terms: Terms) -> Terms:
        """Terms in the user's own columns and units."""
        columns = self.columns.tolist()
        restored = {tuple(columns[i] for i in members): self.scale * c for members, c in terms.items()}
        return restored | {(): self.centre + restored.get((), 0.0)}


def resolution_of(centre: float, scale: float, rounding: float) -> float:
    return _FINEST * scale + rounding * abs(centre) / 3


@dataclass(frozen=True)
class Model:
    """Terms, and the nats that it takes to state them and then the data: minus the log of their evidence."""

    terms: Terms
    length: float
    exact: bool = False
