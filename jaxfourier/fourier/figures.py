"""What a function's coefficients, all of them or only the large ones, show about the whole function."""

import numpy as np

from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.fourier.sets import sizes

Figures = dict[str, float | None]
UNKNOWN: Figures = dict.fromkeys(
    ["degree", "l1", "l2", "total_influence", "degree_at_least", "l1_at_least", "total_influence_at_least"]
)


def totals(whole: Polynomial) -> Figures:
    """The figures of a function, from all of its coefficients."""
    return {
        "degree": int(whole.degree()),
        "l1": float(whole.l1()),
        "l2": float(whole.l2()),
        "total_influence": float(whole.influences().sum()),
    }


def lower_bounds(found: Polynomial, theta: float) -> Figures:
    """What follows if each of these coefficients is within theta of a true one that is at least theta / 2 in size."""
    coefficients = np.asarray(found.coefficients, float)
    least = np.where(coefficients != 0, np.maximum(abs(coefficients) - theta, theta / 2), 0)
    return {
        "degree_at_least": int(found.degree()),
        "l1_at_least": float(least.sum()),
        "total_influence_at_least": float(least**2 @ np.asarray(sizes(found.sets))),
    }


def weight_of(p: Polynomial) -> float:
    """The sum of the squared coefficients, which is the mean of the squared values."""
    return float(np.square(np.asarray(p.coefficients, float)).sum())
