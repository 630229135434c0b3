"""Fits that search for no terms: ridge regression, and least squares on a designed experiment."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy.linalg import cho_solve

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.cholesky import lower_factor
from jaxfourier.regression.design import Set, uncentred
from jaxfourier.regression.measurements import Problem

_MOST_FEATURES, _MOST_WORK = 4096, 2e11  # time is cubic in the features, or rows times their square
_DECAY = 1 / 3  # the prior variance of each order, all told, over that of the order below
_POWERS, _FINEST_STEP = (-8.0, -6.0, -4.0, -2.0, 0.0, 2.0, 4.0), 0.1  # of ten: the penalty over the mean eigenvalue
_BLOCKS = 8  # of one long product, so that Ctrl-C is heard between them
_MOST_RUNS = 63  # from here on there are runs enough to hold some out, and to shrink what is noise
_MOST_TRIED = 5000


def ridge(problem: Problem, degree: int) -> Terms:
    """Every term up to `degree` that can be afforded, with the penalty that has the greatest evidence."""
    design, weights, centres = problem.design, problem.weights, problem.design.means
    orders = _affordable_orders(problem, degree)
    mean = float(np.average(problem.y, weights=weights))
    if not orders:
        return {(): mean}
    sets = list(itertools.chain(*orders))
    variances = 1 - centres**2 + 1e-9
    totals = [sum(variances[list(members)].prod() for members in order) for order in orders]
    spreads = np.repeat(np.sqrt(_DECAY ** np.arange(len(orders)) / totals), [len(order) for order in orders])
    means = sum(design.products(sets, centres, tile) @ weights[tile] for tile in design.tiles()) / weights.sum()
    y = (problem.y - mean) * np.sqrt(weights)

    def features(tile: slice) -> np.ndarray:
        return spreads[:, None] * (design.products(sets, centres, tile) - means[:, None]) * np.sqrt(weights[tile])

    if len(sets) > design.rows:
        matrix = features(slice(0, design.rows))
        gram = np.vstack([block @ matrix for block in np.array_split(matrix.T, _BLOCKS)])
        coefficients = spreads * (matrix @ _penalised(gram, y, design.rows, lambda penalty, fitted: penalty * fitted))
    else:
        gram, moments = np.zeros((len(sets), len(sets))), np.zeros(len(sets))
        for tile in design.tiles():
            matrix = features(tile)
            gram += matrix @ matrix.T
            moments += matrix @ y[tile]
        coefficients = spreads * _penalised(gram, moments, design.rows, lambda penalty, fitted: y @ y - fitted)
    terms = dict(zip(sets, coefficients.tolist(), strict=True))
    return uncentred({(): mean - float(coefficients @ means)} | terms, centres)


def _penalised(gram: np.ndarray, right: np.ndarray, rows: int, squares: Callable[[float, float], float]) -> np.ndarray:
    """The solution of `(gram + penalty) z = right` at the penalty of greatest evidence, by a coarse search and then a
    fine one. `squares(penalty, right @ z)` is the penalised sum of squares."""
    scale = float(np.trace(gram)) / len(gram)
    if scale < 1e-11:
        return np.zeros(len(right))

    @cache
    def solved(power: float) -> tuple[float, np.ndarray]:
        penalty, shifted = scale * 10**power, gram.copy()
        shifted[np.diag_indices(len(gram))] += penalty
        factor = lower_factor(shifted)
        z = cho_solve((factor, True), right, check_finite=False)
        volume = np.log(np.diag(factor) ** 2 / penalty).sum()
        return (rows - 1) * math.log(max(squares(penalty, right @ z), 1e-12)) + volume, z

    best, step = min(_POWERS, key=lambda power: solved(power)[0]), _POWERS[1] - _POWERS[0]
    while (step := step / 2) > _FINEST_STEP:
        best = min(best, max(best - step, _POWERS[0]), best + step, key=lambda power: solved(power)[0])
    return solved(best)[1]


def _affordable_orders(problem: Problem, degree: int) -> list[list[Set]]:
    rows = problem.design.rows
    orders: list[list[Set]] = [[(i,) for i in range(problem.design.n)]]
    most = min(_MOST_FEATURES, int(math.sqrt(_MOST_WORK / rows)))
    if min(rows, problem.design.n) > _MOST_FEATURES:
        return []
    for order in range(2, degree + 1):
        room = max(most - sum(map(len, orders)), 0)
        blocks = (_block(problem, chosen) for chosen in itertools.combinations(range(problem.factors.max() + 1), order))
        sets = list(itertools.islice(itertools.chain.from_iterable(blocks), room + 1))
        if not 0 < len(sets) <= room:
            break
        orders.append(sets)
    return orders


def _block(problem: Problem, factors: Set) -> Iterator[Set]:
    """The sets that take one column of each of these factors."""
    return itertools.product(*(np.flatnonzero(problem.factors == factor).tolist() for factor in factors))


def designed(problem: Problem) -> Terms | None:
    """Least squares, if the rows were planned so that each of them is needed, and none can be held out."""
    return _contrasts(problem) or _one_at_a_time(problem)


def _one_at_a_time(problem: Problem) -> Terms | None:
    """If each point changes one input of a base run, as in a library of single mutants, the changes that they make."""
    design = problem.design
    if design.rows > design.n + 1:
        return None
    base = design.means < 0
    changed = design.bits ^ base
    if (changed.sum(0) != 1).any() or changed.sum(1).max() > 1:
        return None
    # If the base run itself is missing, the median run stands for it.
    origin = int(np.lexsort([np.abs(problem.y - np.median(problem.y)), changed.any(1)])[0])
    rows, signs = changed.argmax(0), 1 - 2.0 * base
    slopes = (problem.y[origin] - problem.y[rows]) / 2 * signs
    terms: Terms = {(i,): slope for i, slope in enumerate(slopes.tolist()) if slope}
    return {(): float(problem.y[origin] - slopes @ signs)} | terms


def _contrasts(problem: Problem) -> Terms | None:
    """If the rows are a small orthogonal design, least squares on every effect that it estimates independently.

    Such a design is made so that no choice of terms can change an estimate, and holding a run out would spoil that.
    Of interactions that are aliases, it takes the one of lowest order whose factors have the largest main effects.
    """
    design, count = problem.design, problem.factors.max() + 1
    if design.rows > _MOST_RUNS or design.n >= design.rows:
        return None
    everywhere, centres = slice(0, design.rows), design.means
    if np.abs(centres - problem.centres).max() > 1e-9:  # a two-level factor is not balanced
        return None
    basis, sizes = np.ones((1, design.rows)), np.zeros(count)
    sets: list[Set] = [()]
    for order in range(1, min(problem.degree or count, count) + 1):
        if len(sets) == design.rows or math.comb(count, order) > _MOST_TRIED:
            break
        for chosen in sorted(itertools.combinations(range(count), order), key=lambda at: -sizes[list(at)].prod()):
            block = list(_block(problem, chosen))
            matrix = design.products(block, centres, everywhere)
            if np.abs(basis @ matrix.T).max() < 1e-9 and np.linalg.matrix_rank(matrix) == len(block):
                basis, sets = np.vstack([basis, matrix]), sets + block
                if order == 1:
                    sizes[chosen] = np.linalg.norm(matrix @ problem.y) + 1e-6
            elif order == 1:
                return None
    roots = np.sqrt(problem.weights)
    coefficients = np.linalg.lstsq((basis * roots).T, problem.y * roots)[0]
    terms = uncentred(dict(zip(sets, coefficients.tolist(), strict=True)), centres)
    return {members: c for members, c in terms.items() if abs(c) > problem.resolution}
