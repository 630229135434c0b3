"""The choice between the two models, and its held-out score."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.cube import table_of, terms_of
from jaxfourier.regression.design import Design
from jaxfourier.regression.expansion import trim
from jaxfourier.regression.growth import grow
from jaxfourier.regression.measurements import Measurements, Problem
from jaxfourier.regression.smooth import smoother

FEWEST_POINTS = 8
_FOLDS = 5
_ENOUGH_HELD_OUT = 400
_MOST_HELD_OUT = 10_000
_LARGEST_TABLE_N = 10
_SPIKE, _LONE_LEVERAGE = 4.0, 0.8  # in standard deviations; the share of a fitted value that is its own measurement
_DOMINANT = 1 / 3  # of the whole variance, in one point


def fit_terms(data: Measurements) -> Terms:
    """The grown polynomial or the smooth one, whichever has the greater evidence."""
    if np.ptp(data.values) == 0:
        return {(): float(data.values[0])}
    problem = Problem.of(data)
    grown = grow(problem)
    if not grown.exact and (lone := _lone_spikes(problem, grown.terms)).any():
        others = data.values[~lone]
        data = replace(data, values=np.clip(data.values, others.min(), others.max()))
        if np.ptp(others) == 0:
            return {(): problem.centre}
        problem = Problem.of(data)
        grown = grow(problem)
    terms = grown.terms if grown.exact else smoother(problem, grown) or grown.terms
    replicated = data.counts.sum() >= 1.5 * len(data) and problem.design.n <= _LARGEST_TABLE_N
    return problem.restore(_through_replicates(problem, data, terms) if replicated else terms)


def held_out_r2(rng: np.random.Generator, data: Measurements, fit: Callable[[Measurements], Terms]) -> float:
    """Cross-validation of all of `fit`, by distinct points, with as many folds as it takes to hold enough out."""
    if len(data) < FEWEST_POINTS - 2:
        return float("nan")
    order, errors = rng.permutation(len(data)), np.zeros(0)
    for fold in np.array_split(order, max(_FOLDS, len(data) // _MOST_HELD_OUT)):
        predicted = Design(data.bits[fold]).evaluate(fit(data[np.delete(np.arange(len(data)), fold)]))
        errors = np.append(errors, predicted - data.values[fold])
        if len(errors) >= _ENOUGH_HELD_OUT:
            break
    held = data[order[: len(errors)]]
    missed = np.mean(errors**2 + held.scatter)
    variance = np.var(held.values - held.values[0]) + held.scatter.mean()
    return float(1 - missed / variance) if variance else float(missed == 0)


def _lone_spikes(problem: Problem, terms: Terms) -> np.ndarray:
    """Extreme points that nothing else predicts, and that would spill onto unmeasured neighbours.

    The terms either single one out, with a subcube that holds no other point, or miss it though it dominates y.
    """
    lone, sets = np.abs(problem.y) > _SPIKE, list(terms)
    if lone.any():
        spikes = Design(problem.design.bits[lone])
        characters = spikes.matrix(sets)
        solved = np.linalg.solve(problem.design.gram(sets, sets, problem.weights), characters)
        missed = (problem.y[lone] - spikes.evaluate(terms)) ** 2 > _DOMINANT * problem.weights.sum()
        lone[lone] = missed | (problem.weights[lone] * (characters * solved).sum(0) > _LONE_LEVERAGE)
    return lone & (problem.weights == 1)


def _through_replicates(problem: Problem, data: Measurements, terms: Terms) -> Terms:
    """Where replicates show that the residuals are more than noise, move towards the measured means."""
    variables = range(problem.design.n)
    table, index = table_of(terms, variables), problem.design.table_index(variables)
    residual, noise = problem.y - table[index], data.noise / problem.scale**2 / data.counts + problem.resolution**2
    if np.mean(residual**2 / noise) < 1 + 3 * np.sqrt(2 / len(data)):
        return terms
    misfit = np.average(residual**2 - noise, weights=1 / noise)
    table[index] += residual * misfit / (misfit + noise)
    return trim(terms_of(table, variables, len(table)), problem.resolution**2)
