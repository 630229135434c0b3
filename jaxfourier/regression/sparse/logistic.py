"""Probabilities whose log-odds have few terms, as those of boosted trees and of logistic regression do.

The probabilities themselves have thousands, which a search would chase one by one. So the log-odds are recovered
exactly, and their logistic function is expanded from the formula, with no more data.
"""

import heapq
import itertools
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.linalg import hadamard
from scipy.special import expit, logit

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.cube import set_at
from jaxfourier.regression.design import Set, influences, largest
from jaxfourier.regression.measurements import Problem
from jaxfourier.regression.smooth.expansion import MOST_TERMS
from jaxfourier.regression.sparse.growth import grow, is_conclusive

_CUBE_VARIABLES, _MOST_PAIRS, _MOST_TABLES = 14, 192, 512
_PROBE_ROUNDS = 1
_PRECISION = 1e-5  # of log-odds; those that rounding has blurred more get less weight
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


def through_log_odds(problem: Problem, rounding: float) -> Terms | None:
    """The terms of the values, if those are probabilities with exactly sparse log-odds."""
    p = problem.centre + problem.scale * problem.y
    inside = (p > 1e-12) & (p < 1 - 1e-12)
    if p.min() < -1e-12 or p.max() > 1 + 1e-12 or inside.mean() < 0.5 or problem.degree or problem.centres.any():
        return None
    odds, blur = logit(p[inside]), rounding / (1 - p[inside]) + 1e-15 / p[inside]
    if (scale := odds.std()) < _PRECISION:
        return None
    weights = 1 / (1 + (blur / _PRECISION) ** 2)
    latent = replace(problem[inside], y=odds / scale, weights=weights / weights.mean())
    latent = replace(latent, resolution=_PRECISION / scale / np.sqrt(weights.mean()))
    if _unexplained(latent) >= _unexplained(problem) or not is_conclusive(latent, grown := grow(latent)):
        return None
    terms = _logistic({members: scale * c for members, c in grown.terms.items()}, problem.design.n)
    terms[()] = terms.get((), 0.0) - problem.centre
    return {members: c / problem.scale for members, c in terms.items()}


def _unexplained(problem: Problem) -> float:
    """The share of the variance that a glance leaves, to tell on which scale the values are simpler."""
    residual = problem.y - problem.design.evaluate(grow(problem, _PROBE_ROUNDS).terms)
    return float(np.average(residual**2, weights=problem.weights) / np.cov(problem.y, aweights=problem.weights, ddof=0))


def _logistic(odds: Terms, n: int) -> Terms:
    """The largest terms of `expit(odds)`: exact in the most influential variables, and of second order in the rest.

    With `odds = m + z` and `z = sum_U h_U * chi_U`, where m and each h_U are tables on those variables and the U are
    sets of the rest, z is taken as Gaussian. Then chi_U has the coefficient `E[expit'] * h_U`, and `chi_U * chi_V`
    has `E[expit''] * h_U * h_V`.
    """
    variables = sorted(largest(influences(odds, n), _CUBE_VARIABLES).tolist())
    bit = {variable: 1 << place for place, variable in enumerate(variables)}
    spectra: dict[Set, np.ndarray] = defaultdict(lambda: np.zeros(1 << len(variables), np.float32))
    for members, c in odds.items():
        spectra[tuple(i for i in members if i not in bit)][sum(bit.get(i, 0) for i in members)] = c
    middle = _transform(spectra.pop((), np.zeros(1 << len(variables), np.float32))[None])[0]
    sizes = {rest: float(spectrum @ spectrum) for rest, spectrum in spectra.items()}
    rests = sorted(sizes, key=lambda rest: -sizes[rest])[:_MOST_TABLES]
    parts = dict(zip(rests, _transform(np.array([spectra[rest] for rest in rests])) if rests else (), strict=True))
    p = expit(middle + _NODES[:, None] * np.sqrt(sum(part**2 for part in parts.values())))
    mean, slope, bend = (np.float32(_WEIGHTS @ f / _WEIGHTS.sum()) for f in (p, p * (1 - p), p * (1 - p) * (1 - 2 * p)))
    tables = {(): mean} | {rest: slope * part for rest, part in parts.items()}
    pairs = itertools.combinations(rests, 2)
    for u, v in heapq.nlargest(_MOST_PAIRS, pairs, key=lambda pair: sizes[pair[0]] * sizes[pair[1]]):
        rest = tuple(sorted({*u} ^ {*v}))
        tables[rest] = tables.get(rest, 0) + bend * parts[u] * parts[v]
    coefficients, rests = _transform(np.array(list(tables.values()))) / len(middle), list(tables)
    magnitudes = np.abs(coefficients).ravel()
    found = np.flatnonzero(magnitudes > 1e-4 * np.std(mean))
    kept = np.divmod(found[largest(magnitudes[found], MOST_TERMS)], len(middle))
    return {
        tuple(sorted(rests[row] + set_at(index, variables))): float(coefficients[row, index])
        for row, index in zip(kept[0].tolist(), kept[1].tolist(), strict=True)
    }


def _transform(tables: np.ndarray) -> np.ndarray:
    """Of many short tables at once, as two matrix products."""
    width = 1 << tables.shape[1].bit_length() // 2
    low, high = (hadamard(size, np.float32) for size in (width, tables.shape[1] // width))
    return (high @ (tables.reshape(-1, width) @ low).reshape(len(tables), -1, width)).reshape(tables.shape)
