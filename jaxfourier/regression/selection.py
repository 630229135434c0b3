"""The choice among the candidate fits, by their errors on held-out points."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.cube import table_of, terms_of
from jaxfourier.regression.design import Design
from jaxfourier.regression.linear import designed, ridge
from jaxfourier.regression.measurements import FEWEST_POINTS, Measurements, Model, Problem
from jaxfourier.regression.smooth.expansion import tolerance_for, trim
from jaxfourier.regression.smooth.fitting import is_affordable, smooth
from jaxfourier.regression.sparse.growth import grow, is_conclusive
from jaxfourier.regression.sparse.logistic import through_log_odds

_FOLDS = 5
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 400, 10_000
_STEPS, _RESAMPLES = 20, 100  # of the grid of blends; of the held-out points
_LEAST_SHARE = 0.2  # a smaller one would add its terms and little else
_PARSIMONY = 0.01  # the most R2 that is given up for the sake of few terms
_FEWEST_FOR_ODDS, _FAITHFUL = 200, 0.9  # points, to spare a fold; the least R2 of an expansion from log-odds
_LARGEST_TABLE_N = 10
_SPIKE, _LONE_LEVERAGE = 4.0, 0.8  # in standard deviations; the share of a fitted value that is its own measurement
_GLANCE_POINTS, _GLANCE_ROUNDS = 1024, 2
_DOMINANT = 1 / 3  # of the whole variance, in one point


@dataclass(frozen=True)
class Selection:
    """`miss` is the mean squared error at held-out points, weighted as in fitting. It is None where the terms are
    plain least squares, whose own residuals tell the noise."""

    terms: Terms
    r2: float
    miss: float | None


@dataclass(frozen=True)
class _Candidates:
    """The sparse fit, the dense one, and ridge on main effects."""

    terms: list[Terms]
    evidently_sparse: bool


def select(
    rng: np.random.Generator,
    data: Measurements,
    factors: np.ndarray,
    *,
    degree: int | None = None,
    scored: bool = True,
    finish: Callable[[Terms], Terms] = lambda terms: terms,
    report: Callable[[int, int], None] = lambda done, total: None,
    keep: Callable[[Callable[[], Terms]], None] = lambda best: None,
) -> Selection:
    """`factors` is as in `Problem.of`. `finish` is applied to every fit, and `report` is told how many are done.
    `keep` is given a way to the best terms so far, whenever they change.

    Without `scored`, points are held out only where the choice needs it.
    """
    problem = Problem.of(data, factors, degree)
    if np.ptp(data.values) == 0 or problem.design.n == 0:
        constant = float(data.values[0]) if np.ptp(data.values) == 0 else problem.centre
        return Selection(finish({(): constant}), float(not data.scatter.any()) if problem.design.n else np.nan, None)
    folds = _folds(rng, len(data))
    report(0, len(folds) + 1)

    def improved(terms: Terms, of: Problem) -> None:
        keep(lambda: finish(of.restore(terms)))

    if len(data) >= _FEWEST_FOR_ODDS and (odds := through_log_odds(_without(problem, folds[0]), data.rounding)):
        terms = finish(problem.restore(odds))
        errors = Design(data.bits[folds[0]]).evaluate(terms) - data.values[folds[0]]
        if (r2 := _r2(data, folds[0], errors, problem.weights[folds[0]])) > _FAITHFUL:
            return Selection(terms, r2, float(np.mean(errors**2)))
    grown = grow(problem, keep=partial(improved, of=problem))
    settled = grown.terms if is_conclusive(problem, grown) else designed(problem)
    if settled is None and (lone := _lone_spikes(problem, grown.terms) & (data.counts == 1)).any():
        others = data.values[~lone]
        problem = Problem.of(replace(data, values=np.clip(data.values, others.min(), others.max())), factors, degree)
        grown = grow(problem)
    whole = _candidates(problem, grown) if settled is None else _Candidates([settled] * 3, True)
    improved(whole.terms[0 if whole.evidently_sparse else 1], problem)
    folds = folds if scored or settled is None else []

    errors, sparse = np.zeros((3, 0)), []
    for done, fold in enumerate(folds, 1):
        report(done, len(folds) + 1)
        rest, held = _without(problem, fold), Design(data.bits[fold])
        found = _candidates(rest, grow(rest))
        predicted = np.array([held.evaluate(finish(problem.restore(terms))) for terms in found.terms])
        errors = np.hstack([errors, predicted - data.values[fold]])
        sparse += [found.evidently_sparse] * len(fold)
    order = np.concatenate([np.zeros(0, int), *folds])
    # A few very precise rows must not decide alone, since a model's own error is no smaller there.
    weights = np.minimum(problem.weights, np.quantile(problem.weights, 0.75))[order]
    scaled = errors / problem.scale * np.sqrt(weights / np.mean(weights) if folds else 1)
    shares = _shares(rng, scaled, whole.evidently_sparse) if folds else np.array([0.0, 0.0, 1.0])
    terms = _blend(problem, whole.terms, shares, shares @ scaled) if settled is None else settled
    plain = (settled or whole.terms[0]).keys() | {()} if settled or shares[0] == 1 else ()
    terms = finish(problem.restore(terms if settled else _through_replicates(problem, data, terms)))
    if not folds:
        return Selection(terms, np.nan, None)

    # For the score, each part's blend is chosen without it.
    honest = np.zeros(len(order))
    for part in np.array_split(np.arange(len(order)), _FOLDS):
        honest[part] = _shares(rng, np.delete(scaled, part, axis=1), sparse[part[0]]) @ errors[:, part]
    miss = None if len(terms) == len(plain) else float(np.mean(problem.weights[order] * honest**2))
    return Selection(terms, _r2(data, order, honest, weights), miss)


def glance(bits: np.ndarray, y: np.ndarray, factors: np.ndarray, degree: int | None = None) -> Terms:
    """The clearest terms of a few points, at once, for work that is stopped before it has any better."""
    step = -(-len(y) // _GLANCE_POINTS)
    problem = Problem.of(Measurements.of(bits[::step], y[::step]), factors, degree)
    return problem.restore(grow(problem, _GLANCE_ROUNDS).terms if problem.design.n and np.ptp(problem.y) else {})


def _r2(data: Measurements, points: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """Of single measurements, so the scatter of replicates counts."""
    values, scatter = data.values[points] - data.values[points[0]], data.scatter[points]
    missed = np.average(errors**2 + scatter, weights=weights)
    variance = np.average((values - np.average(values, weights=weights)) ** 2 + scatter, weights=weights)
    return float(1 - missed / variance) if variance else float(missed == 0)


def _without(problem: Problem, fold: np.ndarray) -> Problem:
    return problem[np.delete(np.arange(problem.design.rows), fold)]


def _folds(rng: np.random.Generator, points: int) -> list[np.ndarray]:
    """As many of five folds as it takes to hold enough points out."""
    if points < FEWEST_POINTS - 2:
        return []
    folds = np.array_split(rng.permutation(points), max(_FOLDS, points // _MOST_HELD_OUT))
    return folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))]


def _candidates(problem: Problem, grown: Model) -> _Candidates:
    if is_conclusive(problem, grown) or np.ptp(problem.y) == 0:
        return _Candidates([grown.terms] * 3, True)
    additive = ridge(problem, 1)
    if problem.degree is None and is_affordable(problem):
        dense = smooth(problem, grown.terms)
        return _Candidates([grown.terms, dense.terms, additive], grown.length < dense.length)
    dense_terms = additive if problem.degree == 1 else ridge(problem, problem.degree or 2)
    return _Candidates([grown.terms, dense_terms, additive], problem.degree != 1)


def _shares(rng: np.random.Generator, errors: np.ndarray, evidently_sparse: bool) -> np.ndarray:
    """Stacking: the blend of least squared error, averaged over Bayesian bootstrap draws so that luck decides less.

    It falls back towards ridge as far as its gain over ridge is short of two standard errors.
    The sparse fit takes part only with the greater evidence or clearly smaller errors than the dense one. With the
    evidence, it stands alone unless these errors object.
    """
    grid = np.array([(a, b - a, _STEPS - b) for a, b in itertools.combinations_with_replacement(range(_STEPS + 1), 2)])
    contends = evidently_sparse or _significance(errors[1] ** 2 - errors[0] ** 2) > 1
    grid = grid if contends else grid[grid[:, 0] == 0]
    losses = np.square(grid / _STEPS @ errors)
    shares = grid[(losses @ rng.exponential(size=(errors.shape[1], _RESAMPLES))).argmin(0)].mean(0) / _STEPS
    trust = np.clip(_significance(errors[2] ** 2 - (shares @ errors) ** 2) / 2, 0, 1)
    shares = trust * shares + (1 - trust) * np.array([0, 0, 1])
    shares = np.where(shares < _LEAST_SHARE, 0, shares)
    shares /= shares.sum()
    excess = errors[0] ** 2 - (shares @ errors) ** 2
    alone = evidently_sparse and _significance(excess) <= 2 and excess.mean() <= _PARSIMONY
    return np.array([1.0, 0.0, 0.0]) if alone else shares


def _significance(differences: np.ndarray) -> float:
    """Their mean, in standard errors."""
    return float(differences.mean() * np.sqrt(len(differences)) / (differences.std() + 1e-300))


def _blend(problem: Problem, candidates: list[Terms], shares: np.ndarray, errors: np.ndarray) -> Terms:
    blend: Terms = {}
    for terms, share in zip(candidates, shares.tolist(), strict=True):
        for members, c in terms.items() if share else ():
            blend[members] = blend.get(members, 0.0) + share * c
    # Where columns are lopsided, small terms add up, and none can go.
    trimmable = np.count_nonzero(shares) > 1 and not problem.centres.any()
    return trim(blend, tolerance_for(errors), len(blend)) if trimmable else blend


def _lone_spikes(problem: Problem, terms: Terms) -> np.ndarray:
    """Extreme points that nothing else predicts, and that would spill onto unmeasured neighbours.

    The terms either single one out, with a subcube that holds no other point, or miss it though it dominates y.
    A rare value that other points share, as a rare class does, is no spike.
    """
    _, which, counts = np.unique(problem.y, return_inverse=True, return_counts=True)
    lone, sets = (np.abs(problem.y) > _SPIKE) & (counts[which] == 1), list(terms)
    if lone.any():
        spikes = Design(problem.design.bits[lone])
        characters = spikes.matrix(sets)
        solved = np.linalg.solve(problem.design.gram(sets, sets, problem.weights), characters)
        missed = (problem.y[lone] - spikes.evaluate(terms)) ** 2 > _DOMINANT * problem.weights.sum()
        lone[lone] = missed | (problem.weights[lone] * (characters * solved).sum(0) > _LONE_LEVERAGE)
    return lone


def _through_replicates(problem: Problem, data: Measurements, terms: Terms) -> Terms:
    """Where replicates show that the residuals are more than noise, move towards the measured means."""
    n = problem.design.n
    if data.counts.sum() < 1.5 * len(data) or n > _LARGEST_TABLE_N or problem.degree or problem.factors[-1] < n - 1:
        return terms
    table, index = table_of(terms, range(n)), problem.design.table_index(range(n))
    residual, noise = problem.y - table[index], data.noise / problem.scale**2 / data.weights + problem.resolution**2
    if np.mean(residual**2 / noise) < 1 + 3 * np.sqrt(2 / len(data)):
        return terms
    misfit = np.average(residual**2 - noise, weights=1 / noise)
    table[index] += residual * misfit / (misfit + noise)
    return trim(terms_of(table, range(n), len(table)), problem.resolution**2)
