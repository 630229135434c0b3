"""What an analyst asks of fitted terms: their standard errors, their aliases, and the variance of each order."""

import itertools
import math
from collections import defaultdict

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Design, Set, largest, members_of
from jaxfourier.regression.measurements import Measurements

_MOST_JOINT = 256  # shrunken terms whose errors allow for each other; the rest are too small to matter to them
_MOST_ALIAS_SETS, _MOST_ALIASES, _ALIAS_ORDER = 2_000_000, 16, 3
_FEWEST_CONTRASTS = 7  # for Lenth's method
_TERMS_AT_ONCE = 512
_SINGULAR = 1e-10  # an eigenvalue of a correlation matrix that is only rounding error


def standard_errors(data: Measurements, terms: Terms, centres: np.ndarray, miss: float | None) -> Terms:
    """Of the coefficients of products of `x_i - centres[i]`, as if these terms had been chosen beforehand.

    Without `miss` they are those of least squares. With it the terms are shrunken and may outnumber the rows: each
    error is then that of generalised least squares, with the other terms as random effects of their own size and the
    held-out error as noise.
    """
    design, weights, sets = Design(data.bits), data.fitting_weights, list(terms)
    values = np.array(list(terms.values()))
    spreads = np.append(np.sqrt(1 - centres**2), 1)[members_of(sets)].prod(1)
    joint = largest(np.abs(values) * spreads, len(sets) if miss is None else _MOST_JOINT)
    gram, norms, predicted = np.zeros((len(joint), len(joint))), np.zeros(len(sets)), np.zeros(design.rows)
    for tile in design.tiles():
        products = design.products(sets, centres, tile)
        predicted[tile] = values @ products
        products *= np.sqrt(weights[tile])
        chosen = products[joint]
        gram += chosen @ chosen.T
        norms += np.einsum("ij,ij->i", products, products)
    if miss is None:
        variances = np.zeros(len(sets))
        variances[joint], rank = _estimable_variances(gram)
        contrasts = (values / np.sqrt(variances))[[bool(s) for s in sets] & ~np.isnan(variances)]
        variances *= _noise(data, data.values - predicted, contrasts, rank)
    else:
        variances, sizes = miss / np.maximum(norms, 1e-12), np.abs(values[joint]) / math.sqrt(miss or 1e-300)
        sizes = np.clip(sizes, 1e-6, 1e4)
        information = gram * sizes * sizes[:, None]
        inverse = np.linalg.inv(information + np.eye(len(joint)))
        # The share of its prior variance that the data leave each term; their own information is the rest.
        left, told = np.diag(inverse), np.einsum("ij,ji->i", inverse, information)
        variances[joint] = np.maximum(miss * sizes**2 * left / np.maximum(told, 1e-300), variances[joint])
    return dict(zip(sets, np.sqrt(variances).tolist(), strict=True))


def _estimable_variances(gram: np.ndarray) -> tuple[np.ndarray, int]:
    """The diagonal of the inverse, with NaN for a coefficient that the rows do not determine; and the rank."""
    norms = np.sqrt(np.diag(gram))
    eigenvalues, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
    kept = eigenvalues > _SINGULAR
    variances = vectors[:, kept] ** 2 @ (1 / eigenvalues[kept]) / norms**2
    undetermined = np.square(vectors[:, ~kept]).sum(1) > _SINGULAR
    return np.where(undetermined, np.nan, variances), int(kept.sum())


def _noise(data: Measurements, residual: np.ndarray, standardised: np.ndarray, rank: int) -> float:
    """The variance at weight 1: from the residuals and replicates, or by Lenth's method where they leave none over."""
    weights = data.fitting_weights
    squares = weights @ residual**2 + data.scatter @ weights
    freedom = data.counts.sum() - rank
    # Among few runs of rounded values, a contrast of exactly zero is chance, and no sign that there is no noise.
    by_chance = squares <= 1e-12 * standardised @ standardised and freedom < len(standardised)
    if freedom > 0 and not (by_chance and data.counts.max() == 1):
        return float(squares / freedom)
    sizes = np.append(np.abs(standardised), np.zeros(freedom))
    if len(sizes) < _FEWEST_CONTRASTS:
        return math.nan
    return float(1.5 * np.median(sizes[sizes <= 3.75 * np.median(sizes)])) ** 2


def aliases(bits: np.ndarray, sets: list[Set], factors: np.ndarray) -> dict[Set, tuple[Set, ...]]:
    """For each set that has any, the others of low order whose character is the same on every row, up to its sign."""
    # A random linear hash over GF(2) of each column: a set's hash is then the XOR of its members'.
    tags = np.random.default_rng(0).integers(1 << 63, size=len(bits))
    hashes = np.array([np.bitwise_xor.reduce(tags[column != column[0]]) for column in bits.T] + [0])
    usable = np.flatnonzero((hashes[:-1] != 0) & (factors >= 0)).tolist()
    own = np.bitwise_xor.reduce(hashes[members_of(sets)], axis=1)
    alike = defaultdict(list)
    for order in range(1, _ALIAS_ORDER + 1):
        if order > 1 and math.comb(len(usable), order) > _MOST_ALIAS_SETS:
            break
        every = itertools.chain.from_iterable(itertools.combinations(usable, order))
        members = np.fromiter(every, np.intp).reshape(-1, order)
        members = members[(np.diff(factors[members], axis=1) != 0).all(1)]
        found = np.bitwise_xor.reduce(hashes[members], axis=1)
        hits = np.isin(found, own)
        for tag, other in zip(found[hits].tolist(), members[hits].tolist(), strict=True):
            alike[tag].append(tuple(other))
    others = {s: tuple(t for t in alike[tag] if t != s) for s, tag in zip(sets, own.tolist(), strict=True)}
    return {members: listed[:_MOST_ALIASES] for members, listed in others.items() if listed}


def variance_by_order(terms: Terms, centres: np.ndarray, factors: np.ndarray) -> dict[int, float]:
    """Each order's share of the variance of centred terms, where the factors vary independently about `centres`."""
    sets = list(filter(None, terms))
    members, values, shares = members_of(sets), np.array([terms[s] for s in sets]), (1 - centres) / 2
    variances = values**2 * np.append(1 - centres**2, 1)[members].prod(1)
    blocks = defaultdict(list)
    for at, block in enumerate(np.append(factors, -1)[members].tolist()):
        blocks[tuple(block)].append(at)
    # Indicators of one factor exclude each other, so terms on the same factors are correlated.
    for block in (np.array(block) for block in blocks.values() if len(block) > 1):
        for some in np.array_split(block, -(-len(block) // _TERMS_AT_ONCE)):
            covariance = np.ones((1, 1))
            for column in members.T[: len(sets[block[0]])]:
                left, right = column[some, None], column[block]
                covariance = covariance * 4 * shares[left] * ((left == right) - shares[right])
            variances[some] = values[some] * (covariance @ values[block])
    totals = np.bincount((members >= 0).sum(1), variances)
    return {order: float(total / totals.sum()) for order, total in enumerate(totals) if total > 1e-15 * totals.sum()}
