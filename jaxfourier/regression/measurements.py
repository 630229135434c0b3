"""Distinct points with their mean values, and the same in the standard form that the models are fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Design, Set, distinct_rows

FEWEST_POINTS = 8
_FINEST = 1e-6  # of y's spread: even float64 values have often been through float32
_HEAVIEST = 16  # a point's weight; more replicates remove noise but not the model's own error
_ABOVE_THE_REST = 4  # likewise, the most that a weight counts above the ninth decile, as a wild type's often is
_LIGHTEST = 1e-6  # of the greatest weight: below this the normal equations lose their digits


@dataclass(frozen=True, eq=False)
class Measurements:
    """For each point: its rows' number, total weight, and weighted mean and variance. `rounding` is the relative
    precision of a value.

    The points are shuffled, so that the first few are a fair sample, in an order that the rows' own does not affect.
    """

    bits: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    scatter: np.ndarray
    rounding: float

    @staticmethod
    def of(bits: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> "Measurements":
        rounding = float(np.finfo(y.dtype if y.dtype.kind == "f" else float).eps)
        first, point = distinct_rows(bits)
        each = np.ones(len(y)) if weights is None else np.maximum(weights / weights.max(), _LIGHTEST)
        totals, y = np.bincount(point, each), y.astype(float)
        means = y[first] + np.bincount(point, each * (y - y[first][point])) / totals  # exact where replicates agree
        scatter = np.bincount(point, each * (y - means[point]) ** 2) / totals
        order = np.random.default_rng(0).permutation(len(first))
        counts = np.bincount(point)[order]
        return Measurements(bits[first[order]], means[order], counts, totals[order], scatter[order], rounding)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def fitting_weights(self) -> np.ndarray:
        if not np.array_equal(self.weights, self.counts):  # the user's own
            capped = np.minimum(self.weights, _ABOVE_THE_REST * np.quantile(self.weights, 0.9))
            return capped / capped.mean()
        return np.minimum(np.round(self.counts / self.counts.min()), _HEAVIEST if self.noise else 1)

    @property
    def noise(self) -> float:
        """The variance of a measurement of weight 1, as the replicates show it."""
        return float(self.scatter @ self.weights / max(self.counts.sum() - len(self), 1))


@dataclass(frozen=True, eq=False)
class Problem:
    """Values of mean 0 and variance 1, on the columns that vary and that repeat no earlier column.

    Columns with the same number in `factors` indicate levels of one factor, so no term holds two of them.
    """

    design: Design
    y: np.ndarray
    weights: np.ndarray
    factors: np.ndarray
    indicators: np.ndarray  # which columns are one of many levels, though the others may have gone as copies
    degree: int | None
    resolution: float  # residuals smaller than this are rounding error
    columns: np.ndarray
    centre: float
    scale: float

    @staticmethod
    def of(data: Measurements, factors: np.ndarray, degree: int | None) -> "Problem":
        """A factor of -1 marks a column that gets no term."""
        usable = np.flatnonzero(factors >= 0)
        changes = np.ascontiguousarray((data.bits ^ data.bits[0]).T[usable])
        distinct = distinct_rows(changes)[0]
        columns = np.sort(usable[distinct[changes[distinct].any(1)]])
        weights = data.fitting_weights
        centre = float(np.average(data.values, weights=weights))
        scale = float(np.sqrt(np.average((data.values - centre) ** 2, weights=weights))) or 1.0
        design = Design(data.bits if len(columns) == len(factors) else data.bits[:, columns])
        y, resolution = (data.values - centre) / scale, resolution_of(centre, scale, data.rounding) / scale
        renumbered = np.unique(factors[columns], return_inverse=True)[1]
        return Problem(
            design=design,
            y=y,
            weights=weights,
            factors=renumbered,
            indicators=_are_indicators(factors)[columns],
            degree=degree,
            resolution=resolution,
            columns=columns,
            centre=centre,
            scale=scale,
        )

    def __getitem__(self, rows: np.ndarray | slice) -> "Problem":
        return replace(self, design=Design(self.design.bits[rows]), y=self.y[rows], weights=self.weights[rows])

    def allows(self, members: Set) -> bool:
        """Within the degree, and with no two columns whose rarer values never meet: on these rows such a product is
        a sum of smaller terms, and it would predict that two changes cancel."""
        apart = self._apart
        return len(members) <= (self.degree or len(members)) and all(apart[i].isdisjoint(members) for i in members)

    @cached_property
    def _apart(self) -> list[set[int]]:
        apart: list[set[int]] = [set() for _ in self.factors]
        lopsided = np.flatnonzero((np.abs(self.design.means) > 0.25) | self.indicators)
        rarer = np.packbits(self.design.bits.T[lopsided] ^ (self.design.means[lopsided, None] < 0), axis=1)
        for i, rows in zip(lopsided.tolist(), rarer, strict=True):
            apart[i].update(lopsided[~(rarer & rows).any(1)].tolist())
        for i, factor in enumerate(self.factors):
            apart[i] = (apart[i] | set(np.flatnonzero(self.factors == factor).tolist())) - {i}
        return apart

    @cached_property
    def centres(self) -> np.ndarray:
        return centres_of(self.design, self.factors)

    def restore(self, terms: Terms) -> Terms:
        """Terms in the user's own columns and units."""
        columns = self.columns.tolist()
        restored = {tuple(columns[i] for i in members): self.scale * c for members, c in terms.items()}
        return restored | {(): self.centre + restored.get((), 0.0)}


def centres_of(design: Design, factors: np.ndarray) -> np.ndarray:
    """The mean of each indicator and of each column that is clearly not balanced, and zero for the others.

    Products of `x_i - centre_i` are then nearly uncorrelated where the data lie, as characters are on a whole cube.
    """
    lopsided = np.abs(design.means) > max(0.25, 3.5 / np.sqrt(design.rows))
    return np.where(_are_indicators(factors) | lopsided, design.means, 0)


def _are_indicators(factors: np.ndarray) -> np.ndarray:
    return np.bincount(factors + 1)[factors + 1] > 1


def resolution_of(centre: float, scale: float, rounding: float) -> float:
    return _FINEST * scale + rounding * abs(centre) / 3


@dataclass(frozen=True)
class Model:
    """Terms, and the nats that it takes to state them and then the data: minus the log of their evidence."""

    terms: Terms
    length: float
    exact: bool = False
