"""Confidence bounds in float64. Each is wrong with probability at most `delta`."""

import math

import numpy as np

from jaxfourier.proofs.schedule import half

_STAKES = 0.95 * 0.4 ** np.arange(6)
_BISECTIONS = 40


def rate_at_least(hits: int, trials: int, delta: float) -> float:
    """Clopper and Pearson's bound on the rate of independent trials."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, trials - hits + 1, delta)) if hits else 0.0


def rate_interval(hits: int, trials: int, delta: float) -> tuple[float, float]:
    """Clopper and Pearson's interval for that rate."""
    return rate_at_least(hits, trials, half(delta)), 1 - rate_at_least(trials - hits, trials, half(delta))


def mean_from_sum(total: float, draws: int, delta: float) -> float:
    """A bound on the mean of independent draws from 0 to 1, of which only a lower bound on the sum is known.

    By Bentkus's inequality, their sum reaches a whole number at most e times as often as a binomial's does.
    """
    return rate_at_least(math.floor(total), draws, delta / math.e)


def mean_at_least(values: np.ndarray, delta: float, copies: float = 1) -> float:
    """A bound on the mean of independent draws that are never negative, however their number was decided.

    If the mean were at most mu, the wealth `prod(1 - s + s * value / mu)` from staking a share s on each draw would
    be a supermartingale, and so would its average over several s. By Ville's inequality it ever reaches 1 / delta
    with probability at most delta. So every mu at which it has is ruled out.

    With `copies`, a forecast of the bound from that many times as many draws.
    """
    distinct, counts = np.unique(values, return_counts=True)
    low, high = 0.0, float(values.mean())
    for _ in range(_BISECTIONS if high > 0 else 0):
        mu = (low + high) / 2
        log_wealth = np.log1p(_STAKES[:, None] * (distinct / mu - 1)) @ (copies * counts)
        ruled_out = np.logaddexp.reduce(log_wealth) >= math.log(len(_STAKES)) - math.log(delta)
        low, high = (mu, high) if ruled_out else (low, mu)
    return low
