"""The largest Fourier terms of a Gaussian process's mean."""

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Set, largest, members_of, signs, uncentred
from jaxfourier.regression.measurements import Problem
from jaxfourier.regression.smooth.process import SCALES, Posterior

MOST_TERMS = 2048
_PARENTS = 512
_TRIMMED = 0.001  # the share of the squared error that dropping small terms may add


def tolerance_for(errors: np.ndarray) -> float:
    return _TRIMMED * float(np.mean(errors**2))


def expand(posterior: Posterior, problem: Problem) -> Terms:
    """Enough terms to predict about as well as the whole mean, where the data lie.

    They are chosen in the basis of products of `(x_i - centre_i) / spread_i`. Near the data of a lopsided column, as
    when each variant has few mutations, small Fourier terms all add up, and cannot be dropped.
    """
    kernel, centres, tolerance = posterior.kernel, problem.centres, tolerance_for(posterior.left_out_errors)
    bits, factors, spreads = problem.design.bits, problem.factors, np.sqrt(np.maximum(1 - centres**2, 1e-6))
    starts = np.flatnonzero(np.diff(factors, prepend=-1))
    # For one scale and point, a factor's part of the kernel is linear in its columns, since at most one is set.
    rates = SCALES[:, None, None] * kernel.relevances
    distances = np.add.reduceat(rates * bits, starts, axis=-1)
    at_reference = np.exp(-distances)
    rises = np.exp(-distances[..., factors] - rates * signs(bits)) - at_reference[..., factors]
    levels = np.maximum(at_reference + np.add.reduceat(rises * (1 - centres) / 2, starts, axis=-1), 1e-9)
    weights = kernel.amplitudes[:, None] * posterior.dual * levels.prod(-1)
    ratios = (-rises / 2 * spreads / levels[..., factors]).reshape(weights.size, -1)
    # A factor of many levels takes as many terms to say what a factor of two says in one.
    room = MOST_TERMS * min(round(len(factors) / len(starts)), 4)
    found = _search(weights.ravel(), ratios, factors, tolerance, room)
    for most in room >> np.arange(room.bit_length()):
        kept = {members: c / spreads[list(members)].prod() for members, c in trim(found, tolerance, most).items()}
        if terms := uncentred(kept, centres, 4 * room):
            return terms
    return {}


def trim(terms: Terms, tolerance: float, most: int = MOST_TERMS) -> Terms:
    """At most `most` terms, and the fewest that leave out at most `tolerance` in squares."""
    ordered = sorted(terms.items(), key=lambda term: -abs(term[1]))
    tails = np.cumsum([c * c for _, c in reversed(ordered)])
    return dict(ordered[: min(int(np.sum(tails > tolerance)), most)])


def _search(weights: np.ndarray, ratios: np.ndarray, factors: np.ndarray, tolerance: float, room: int) -> Terms:
    """The largest of `c_S = sum_k weights[k] * prod_{i in S} ratios[k, i]`, by a beam search over degrees."""
    n = ratios.shape[1]
    columns = np.ascontiguousarray(ratios.T)
    terms: Terms = {(): float(weights.sum())}
    parents: list[Set] = [()]
    least = np.sqrt(tolerance / room) / 4
    for degree in range(1, n + 1):
        members = members_of(parents)[:, : degree - 1]
        products = np.tile(weights, (len(parents), 1))
        for column in members.T:
            products *= columns[column]
        children = products @ ratios
        children[(factors[members][..., None] == factors).any(1)] = 0
        level: Terms = {}
        for parent, i in zip(*np.divmod(largest(np.abs(children), degree * room), n), strict=True):
            if children[parent, i] == 0 or (abs(children[parent, i]) < least and len(level) >= _PARENTS):
                break
            level[tuple(sorted((*parents[parent], int(i))))] = float(children[parent, i])
        if not level or (degree > 2 and abs(next(iter(level.values()))) < least):
            break
        terms |= level
        parents = list(level)[:_PARENTS]
        if len(terms) > room:
            least = max(least, np.sort(np.abs(list(terms.values())))[-room])
    return terms
