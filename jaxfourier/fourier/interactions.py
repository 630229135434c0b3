"""Interaction indices of a polynomial, from its terms. A coalition is the True bits, where x is -1.

Each index is linear, and treats the players alike. So a term `c * chi_S` gives each of its subsets T the amount
`c * weight(|S|, |T|)`, and nothing to any other set. The weights are exact fractions, since their sums alternate.
"""

from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import combinations
from math import comb

from jaxfourier.core.checks import check_integer
from jaxfourier.fourier.attributions import Terms

MOST_SETS = 1 << 22


def _banzhaf(s: int, t: int, order: int) -> Fraction:
    """The derivative along T is `(-2)**t * chi_(S - T)`, whose mean is 0 unless T is S."""
    return Fraction((-2) ** t * (s == t))


def _shapley(s: int, t: int, order: int) -> Fraction:
    """The same derivative, where each player joins with chance p: the integral of `(-2)**t * (1 - 2p)**(s - t)`."""
    return Fraction((-2) ** t * ((s - t) % 2 == 0), s - t + 1)


def _k_shapley(s: int, t: int, order: int) -> Fraction:
    """The Shapley interactions of T's supersets up to the order, weighted by Bernoulli numbers."""
    if t == 0:
        return Fraction(1)
    above = range(min(order, s) - t + 1)
    return sum((comb(s - t, j) * _bernoulli(j) * _shapley(s, t + j, order) for j in above), Fraction())


def _faithful(s: int, t: int, order: int) -> Fraction:
    """T's Möbius term, and its part of those above the order. A subset of S of size u has the term `(-2)**u`."""
    k = order
    higher = sum(
        Fraction(comb(s - t, u - t) * (-2) ** u * comb(u - 1, k), comb(u + k - 1, k + t)) for u in range(k + 1, s + 1)
    )
    return (-2) ** t + (-1) ** (k - t) * Fraction(t, k + t) * comb(k, t) * higher


@cache
def _bernoulli(j: int) -> Fraction:
    return Fraction(j == 0) - sum((comb(j + 1, i) * _bernoulli(i) for i in range(j)), Fraction()) / (j + 1)


_WEIGHTS: dict[str, Callable[[int, int, int], Fraction]] = {
    "SII": _shapley,
    "k-SII": _k_shapley,
    "FSII": _faithful,
    "BII": _banzhaf,
}


def interaction_terms(terms: Terms, index: str, order: int) -> Terms:
    if not isinstance(index, str) or index not in _WEIGHTS:
        raise ValueError(f"index must be one of {', '.join(map(repr, _WEIGHTS))}, not {index!r}")
    order = check_integer("order", order, 1)
    weight = cache(lambda s, t: float(_WEIGHTS[index](s, t, order)))
    values: Terms = defaultdict(float)
    for members, coefficient in terms.items():
        for size in range(min(order, len(members)) + 1):
            if not (amount := coefficient * weight(len(members), size)):
                continue
            if max(len(values), comb(len(members), size)) > MOST_SETS:
                raise ValueError(f"there are more than {MOST_SETS:,} interactions up to order {order}: lower it")
            for subset in combinations(members, size):
                values[subset] += amount
    return dict(sorted((item for item in values.items() if item[1]), key=lambda item: -abs(item[1])))
