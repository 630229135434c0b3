"""Least squares on a changing list of sets, from their Gram matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Set, largest
from jaxfourier.regression.measurements import Problem
from jaxfourier.regression.sparse.prior import naming_costs

_COLLINEAR = 1e-7  # the share of a character that must lie outside the span of the others
_HOPELESS = 40.0  # nats above the shortest length, at which pruning stops


@dataclass(frozen=True, eq=False)
class Support:
    """Sets, of which the first is the empty one, with the weighted products of their characters and of y."""

    problem: Problem
    sets: list[Set]
    gram: np.ndarray
    moments: np.ndarray

    @staticmethod
    def of(problem: Problem, sets: list[Set]) -> "Support":
        design, weights = problem.design, problem.weights
        return Support(problem, sets, design.gram(sets, sets, weights), design.correlate(sets, weights * problem.y))

    @cached_property
    def _factor(self) -> np.ndarray:
        return cholesky(self.gram, lower=True, check_finite=False)

    @cached_property
    def coefficients(self) -> np.ndarray:
        return cho_solve((self._factor, True), self.moments, check_finite=False)

    @cached_property
    def terms(self) -> Terms:
        return dict(zip(self.sets, self.coefficients.tolist(), strict=True))

    @cached_property
    def weighted_residual(self) -> np.ndarray:
        return self.problem.weights * (self.problem.y - self.problem.design.evaluate(self.terms))

    @cached_property
    def _squares(self) -> float:
        return float(self.problem.weights @ self.problem.y**2 - self.moments @ self.coefficients)

    @property
    def exact(self) -> bool:
        return self._squares <= self.problem.resolution**2 * self.problem.weights.sum()

    @cached_property
    def length(self) -> float:
        names = naming_costs(self.sets, [], self.problem.design.n).sum()
        return self._length(self._squares, self.coefficients, 2 * np.log(np.diag(self._factor)).sum(), names)

    def extended(self, proposed: Sequence[Set], shortlist: int, steps: int, slack: float) -> "Support":
        """With up to `steps` more sets, each the best given those before it, and at most `slack` nats from paying."""
        design, weights, size = self.problem.design, self.problem.weights, len(self.sets)
        new = [
            members for members in dict.fromkeys(proposed) if members not in self.terms and self.problem.allows(members)
        ]
        if not new or steps < 1:
            return self
        costs, overlap = naming_costs(self.sets, new, design.n)[size:], design.correlate(new, self.weighted_residual)
        squares = self._squares
        if len(new) > shortlist:
            spread = weights.sum() - design.correlate(new, weights) ** 2 / weights.sum()
            listed = largest(overlap**2 / (2 * self._noise(squares, size) * (spread + 1)) - costs, shortlist)
            new, costs, overlap = [new[at] for at in listed], costs[listed], overlap[listed]
        products = design.gram(self.sets + new, new, weights)
        inside = solve_triangular(self._factor, products[:size], lower=True, check_finite=False)
        outside = products[size:] - inside.T @ inside
        norms, directions = np.diag(outside).copy(), np.zeros((steps, len(new)))
        taken: list[int] = []
        for step in range(steps):
            free = norms > _COLLINEAR * weights.sum()
            gains = overlap**2 / np.where(free, norms, np.inf)
            profits = np.where(free, gains / (2 * self._noise(squares, size + step)) - costs, -np.inf)
            at = int(profits.argmax())
            if profits[at] <= -slack or squares <= self.problem.resolution**2 * weights.sum():
                break
            directions[step] = (outside[at] - directions[:step, at] @ directions[:step]) / np.sqrt(norms[at])
            overlap = overlap - directions[step] * overlap[at] / np.sqrt(norms[at])
            norms, squares = norms - directions[step] ** 2, squares - gains[at]
            taken.append(at)
        if not taken:
            return self
        cross, added = products[:size, taken], [new[at] for at in taken]
        gram = np.block([[self.gram, cross], [cross.T, products[size:][np.ix_(taken, taken)]]])
        moments = np.append(self.moments, design.correlate(added, weights * self.problem.y))
        return Support(self.problem, self.sets + added, gram, moments)

    def eliminate(self, fewest: int) -> tuple[list[int], int]:
        """Places of sets in the order of dropping them, at least `fewest`, and how many drops give the least length."""
        size = len(self.sets)
        inverse = cho_solve((self._factor, True), np.eye(size), check_finite=False)
        costs = naming_costs(self.sets, [], self.problem.design.n)
        variances, coefficients, squares = np.diag(inverse).copy(), self.coefficients, self._squares
        log_determinant, directions = 2 * np.log(np.diag(self._factor)).sum(), np.zeros((size, size))
        kept, lengths = np.ones(size, bool), [self.length]
        order: list[int] = []
        for step in range(size - 1):
            if step >= fewest and lengths[-1] > min(lengths) + _HOPELESS:
                break
            losses = coefficients**2 / np.where(kept, variances, 1)
            worth = np.where(kept, losses / (2 * self._noise(squares, size - step)) - costs, np.inf)
            at = 1 + int(worth[1:].argmin())
            directions[step] = (inverse[at] - directions[:step, at] @ directions[:step]) / np.sqrt(variances[at])
            coefficients = coefficients - directions[step] * coefficients[at] / np.sqrt(variances[at])
            squares, log_determinant = squares + losses[at], log_determinant + np.log(variances[at])
            variances, kept[at] = variances - directions[step] ** 2, False
            order.append(at)
            lengths.append(self._length(squares, coefficients[kept], log_determinant, costs[kept].sum()))
        return order, int(np.argmin(lengths))

    def without(self, places: Sequence[int]) -> "Support":
        if not places:
            return self
        kept = np.delete(np.arange(len(self.sets)), places)
        return Support(self.problem, [self.sets[at] for at in kept], self.gram[np.ix_(kept, kept)], self.moments[kept])

    def _noise(self, squares: float, size: int) -> float:
        return max(squares / max(self.problem.design.rows - size, 1), self.problem.resolution**2)

    def _length(self, squares: float, coefficients: np.ndarray, log_determinant: float, names: float) -> float:
        """Minus the log evidence, with Gaussian noise and a Laplace prior on the coefficients, both of fitted size."""
        size = len(coefficients)
        fit = (self.problem.design.rows - size) * (np.log(self._noise(squares, size)) + 1) + log_determinant
        typical = np.abs(coefficients[1:]).sum() / max(size - 1, 1) + self.problem.resolution
        return float(fit / 2 + (size - 1) * (np.log(typical * np.sqrt(2 / np.pi)) + 2) + names)
