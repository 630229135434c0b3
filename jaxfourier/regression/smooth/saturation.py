"""Floors and ceilings. Measurements and model scores saturate, and a Gaussian process overshoots them.

A second process is fitted to the logit of y within its range. It is blended with the first by their leave-one-out
errors, on the cube of the most influential variables, where any function can be turned back into terms.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtri

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.cube import outside, table_of, terms_of
from jaxfourier.regression.design import influences, largest
from jaxfourier.regression.measurements import Problem
from jaxfourier.regression.smooth.expansion import MOST_TERMS, expand, tolerance_for, trim
from jaxfourier.regression.smooth.process import Kernel, Posterior, Process

_CUBE_VARIABLES = 18
_COVERED = 0.8  # the least share of the total influence that they must hold
_HEADROOM = 0.005  # of y's range, between its extremes and the logit's poles
_STEPS = 12
_QUANTILES = ndtri(np.linspace(0.1, 0.9, 5))
_USUAL_SHARE, _SHARE_VARIANCE = 0.9, 0.03  # the prior on the second process's share of the blend
_KNOTS = 7


def saturate(problem: Problem, process: Process, posterior: Posterior, terms: Terms) -> Terms:
    """`terms`, which expand `posterior`, corrected for saturation as far as left-out errors support it."""
    influence = influences(terms, process.x.shape[1])
    variables = sorted(largest(influence, _CUBE_VARIABLES).tolist())
    if problem.centres.any() or np.ptp(process.y) == 0 or influence[variables].sum() < _COVERED * influence.sum():
        return terms
    y = process.y[-len(posterior.variances) :]
    predicted, table = y - posterior.left_out_errors, table_of(terms, variables)
    other_predicted, other_table = _through_logit(problem, process, posterior.kernel, variables)
    share = _share(other_predicted - predicted, _tamed(y - predicted))
    predicted, table = predicted + share * (other_predicted - predicted), table + share * (other_table - table)
    table += _bias(predicted, _tamed(y - predicted), table)
    return trim(terms_of(table, variables, MOST_TERMS) | outside(terms, variables), tolerance_for(y - predicted))


def _through_logit(
    problem: Problem, process: Process, kernel: Kernel, variables: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The second process's leave-one-out predictions of y, and its table."""
    low, width = process.y.min() - _HEADROOM * np.ptp(process.y), (1 + 2 * _HEADROOM) * np.ptp(process.y)
    level = (process.y - low) / width
    centre, scale, slopes = logit(level).mean(), logit(level).std(), level * (1 - level)
    # Near a pole, a little noise in y is much noise in its logit.
    latent = replace(process, y=(logit(level) - centre) / scale, weights=process.weights * slopes / slopes.mean())
    posterior = latent.posterior(latent.tune(kernel, _STEPS)[0])
    terms = expand(posterior, problem)
    terms[()] = terms.get((), 0.0) + float((latent.features @ posterior.dual).sum())
    doubt = np.median(posterior.variances) / 2

    def mean_of_y(mean: np.ndarray, variance: float) -> np.ndarray:
        levels = sum(expit(centre + scale * (mean + np.sqrt(variance) * quantile)) for quantile in _QUANTILES)
        return low + width * levels / len(_QUANTILES)

    averaged_away = sum(c * c for c in outside(terms, variables).values())
    table = mean_of_y(table_of(terms, variables), doubt + averaged_away)
    return mean_of_y(latent.y[-len(posterior.variances) :] - posterior.left_out_errors, doubt), table


def _tamed(errors: np.ndarray) -> np.ndarray:
    """So that one wild measurement decides nothing."""
    limit = 3 * np.quantile(np.abs(errors), 0.95)
    return np.clip(errors, -limit, limit)


def _share(changes: np.ndarray, errors: np.ndarray) -> float:
    """Least squares of the errors on the changes, drawn towards the usual share by its sandwich variance."""
    squares = changes @ changes + 1e-12
    estimate = changes @ errors / squares
    variance = np.sum((changes * (errors - estimate * changes)) ** 2) / squares**2
    return float(np.clip(estimate + (_USUAL_SHARE - estimate) * variance / (variance + _SHARE_VARIANCE), 0, 1))


def _bias(predicted: np.ndarray, errors: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The error to expect at each predicted value: a broken line, shrunk to nothing where chance would explain it."""
    knots = np.linspace(predicted.min(), predicted.max() + 1e-9, _KNOTS)
    hats = np.stack([np.interp(predicted, knots, unit) for unit in np.eye(_KNOTS)])
    heights = np.linalg.solve(hats @ hats.T + np.eye(_KNOTS), hats @ errors)
    explained = heights @ hats @ errors / np.mean(errors**2)
    return np.interp(at, knots, heights) * max(1 - _KNOTS / 2 / max(explained, 1e-9), 0)
