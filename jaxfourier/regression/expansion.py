"""The largest Fourier terms of a Gaussian process's mean."""

import numpy as np

from jaxfourier.fourier.attributions import Terms, shift_variables
from jaxfourier.regression.design import Set, largest, members_of
from jaxfourier.regression.process import SCALES, Posterior

MOST_TERMS = 2048
_PARENTS = 512
_TRIMMED = 0.005  # the share of the squared error that dropping small terms may add


def tolerance_for(errors: np.ndarray) -> float:
    return _TRIMMED * float(np.mean(errors**2))


def lopsided_means(x: np.ndarray) -> np.ndarray:
    """The mean of each column that is clearly not balanced, and zero for the others."""
    means = x.mean(0)
    return np.where(np.abs(means) > max(0.25, 3.5 / np.sqrt(len(x))), means, 0)


def expand(posterior: Posterior, x: np.ndarray) -> Terms:
    """Enough terms to predict about as well as the whole mean, where the data lie.

    They are chosen in the basis of products of `(x_i - mean_i) / spread_i`. Near the data of a lopsided column, as
    when each variant has few mutations, small Fourier terms all add up, and cannot be dropped.
    """
    kernel, means, tolerance = posterior.kernel, lopsided_means(x), tolerance_for(posterior.left_out_errors)
    spreads = np.sqrt(1 - means**2)
    # For one scale, point k and variable i, the kernel's factor is `level + slope * (x_i - mean_i) / spread_i`.
    odd = (1 - np.exp(-SCALES[:, None, None] * kernel.relevances)) / 2
    levels = 1 - odd + odd * means * x
    weights = kernel.amplitudes[:, None] * posterior.dual * levels.prod(-1)
    found = _search(weights.ravel(), (odd * spreads * x / levels).reshape(weights.size, -1), tolerance)
    shifts = {i: -means[i] for i in np.flatnonzero(means).tolist()}
    for most in MOST_TERMS >> np.arange(MOST_TERMS.bit_length()):
        kept = {members: c / spreads[list(members)].prod() for members, c in trim(found, tolerance, most).items()}
        if terms := shift_variables(kept, shifts, 4 * MOST_TERMS):
            return terms
    return {}


def trim(terms: Terms, tolerance: float, most: int = MOST_TERMS) -> Terms:
    """At most `most` terms, and the fewest that leave out at most `tolerance` in squares."""
    ordered = sorted(terms.items(), key=lambda term: -abs(term[1]))
    tails = np.cumsum([c * c for _, c in reversed(ordered)])
    return dict(ordered[: min(int(np.sum(tails > tolerance)), most)])


def _search(weights: np.ndarray, ratios: np.ndarray, tolerance: float) -> Terms:
    """The largest of `c_S = sum_k weights[k] * prod_{i in S} ratios[k, i]`, by a beam search over degrees."""
    n = ratios.shape[1]
    columns = np.ascontiguousarray(ratios.T)
    terms: Terms = {(): float(weights.sum())}
    parents: list[Set] = [()]
    least = np.sqrt(tolerance / MOST_TERMS) / 4
    for degree in range(1, n + 1):
        members = members_of(parents)[:, : degree - 1]
        products = np.tile(weights, (len(parents), 1))
        for column in members.T:
            products *= columns[column]
        children = products @ ratios
        np.put_along_axis(children, members, 0, axis=1)
        level: Terms = {}
        for parent, i in zip(*np.divmod(largest(np.abs(children), degree * MOST_TERMS), n), strict=True):
            if children[parent, i] == 0 or (abs(children[parent, i]) < least and len(level) >= _PARENTS):
                break
            level[tuple(sorted((*parents[parent], int(i))))] = float(children[parent, i])
        if not level or (degree > 2 and abs(next(iter(level.values()))) < least):
            break
        terms |= level
        parents = list(level)[:_PARENTS]
        if len(terms) > MOST_TERMS:
            least = max(least, np.sort(np.abs(list(terms.values())))[-MOST_TERMS])
    return terms
