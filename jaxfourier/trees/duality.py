"""A lower bound from the spectrum, for functions that depend weakly on many variables.

For any g(x, y) with |g| <= 1 and any tree T, `2 err(T) >= E[g (y - T)] >= E[g y] - L1(T) * Linf(g)`, and a tree with t
leaves has L1 at most 2t/3. Here g is y where a hypothesis errs, and `weight * y` where it is right.
"""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from jaxfourier.core.sizes import power_below
from jaxfourier.fourier.transform import fwht
from jaxfourier.kernels.bits import WORD
from jaxfourier.search.coset import coset_points
from jaxfourier.trees.asking import Asker, pack, unpack
from jaxfourier.trees.atlas import Atlas
from jaxfourier.trees.confidence import rate_at_least, rate_at_most
from jaxfourier.trees.nested import Nested, says_minus
from jaxfourier.trees.sample import Sample, count_errors

_LARGEST_COSET = 1 << 24  # sums of so many signs are exact in float32
_LARGEST_PILOT = 1 << 16
_MOST_LEAVES = 64  # of the hypothesis
_MOST_COSETS = 16
_WEIGHTS_TRIED = 5


@dataclass(frozen=True)
class Witness:
    hypothesis: Nested
    weight: float
    error: float  # of the hypothesis, on the pilot
    peak: float  # what the pilot saw of Linf(g), above its own noise

    def forecast(self, t: int, queries: int, delta: float) -> float:
        size, _, slack = _cosets_for(queries, delta)
        return self.bound(t, self.error, self.peak + (_noise_ceiling(size) + slack) * self.noise(self.error, size))

    def bound(self, t: int, error: float, largest_coefficient: float) -> float:
        return (self.weight + (1 - self.weight) * error - max(2 * t / 3, 1) * largest_coefficient) / 2

    def noise(self, error: float, size: int) -> float:
        """At least the standard deviation of a coefficient of g, as estimated on pairwise independent points."""
        return math.sqrt((self.weight**2 + (1 - self.weight**2) * error) / size)


def try_witnesses(asker: Asker, t: int, queries: int) -> list[Witness]:
    """From a greedy tree's centred residual, whose weight is p / (1 - p) at error p, to g = y."""
    size = power_below(min(queries // 2, _LARGEST_PILOT))
    if size < asker.batch or 2 * size > asker.left:
        return []
    atlas = Atlas(Sample.draw(asker, size), min(t, _MOST_LEAVES))
    atlas.add_greedy()
    hypothesis = atlas.tree(atlas.t)
    right, wrong, error = _buckets(asker, hypothesis, size)
    witnesses = []
    for weight in np.linspace(error / max(1 - error, 0.5), 1, _WEIGHTS_TRIED).clip(0, 1).tolist():
        by_chance = _noise_ceiling(size) * Witness(hypothesis, weight, error, 0).noise(error, size)
        witnesses.append(Witness(hypothesis, weight, error, max(np.abs(weight * right + wrong).max() - by_chance, 0)))
    return witnesses


def bound_by_duality(asker: Asker, witness: Witness, t: int, queries: int, delta: float) -> float:
    """From fresh points. Half of delta goes to the cosets, and a quarter to each end of the hypothesis's error."""
    size, cosets, slack = _cosets_for(queries, delta)
    trials = (queries - size * cosets) // asker.batch * asker.batch
    if size < asker.batch or trials <= 0:
        return 0.0
    errors = count_errors(asker, witness.hypothesis, trials)
    low, high = rate_at_least(errors, trials, delta / 4), rate_at_most(errors, trials, delta / 4)
    spectra = (_buckets(asker, witness.hypothesis, size) for _ in range(cosets))
    largest = max(float(np.abs(witness.weight * right + wrong).max()) for right, wrong, _ in spectra)
    return max(witness.bound(t, low, largest + slack * witness.noise(high, size)), 0.0)


def _cosets_for(queries: int, delta: float) -> tuple[int, int, float]:
    """Their size and number, and by how many standard deviations the largest bucket may fall short of Linf(g).

    The bucket of g's largest set falls c short with probability at most 1 / (1 + c**2), by Cantelli's inequality.
    """
    options = [
        (power_below(min(0.95 * queries / count, _LARGEST_COSET)), count, math.sqrt((delta / 2) ** (-1 / count) - 1))
        for count in range(1, _MOST_COSETS + 1)
    ]
    return min(options, key=lambda option: (_noise_ceiling(option[0] * option[1]) + option[2]) / math.sqrt(option[0]))


def _noise_ceiling(buckets: int) -> float:
    return math.sqrt(2 * math.log(2 * buckets))


def _buckets(asker: Asker, hypothesis: Nested, size: int) -> tuple[np.ndarray, np.ndarray, float]:
    """On a new uniform coset: the transforms of y where the hypothesis is right and where it errs, and its error."""
    coset = jnp.asarray(asker.uniform(WORD)[:, 0])
    labels, errs = np.zeros(size, np.float32), np.zeros(size, np.uint8)
    for at in range(0, size, asker.batch):
        words = np.asarray(coset_points(coset, at, asker.batch).words)
        labels[at : at + asker.batch] = answers = asker.ask(words)
        errs[at : at + asker.batch] = unpack(says_minus(hypothesis, words) ^ pack(answers < 0))
    right, wrong = np.asarray(fwht(np.stack([labels * (1 - errs), labels * errs])), float) / size
    return right, wrong, float(errs.mean())
