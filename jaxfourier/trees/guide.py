"""A learned polynomial, and what it says about a subcube at no cost in queries."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.sizes import power_above
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, largest_terms
from jaxfourier.learners.agnostic import agnostic_learn
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.base import Oracle
from jaxfourier.trees.asking import variables_read, widened
from jaxfourier.trees.sample import Cube

_MOST_TERMS = 4096
_RADII, _FINEST_EPS = (16, 64), 0.01  # it only ranks variables, so a larger plan would be wasted
_PADDED = 64, 256


def learn_guide(key: Array, oracle: Oracle, t: int, eps: float, budget: int | None) -> Fit:
    """A polynomial on the variables that the oracle may read, numbered from 0."""
    variables = variables_read(oracle)
    k = len(variables)
    view = _View(oracle, variables, power_above(max(k, _PADDED[0])) if k < _PADDED[1] else k)
    return agnostic_learn(key, view, t=float(np.clip(t, *_RADII)), eps=max(eps, _FINEST_EPS), max_queries=budget)


@dataclass(frozen=True, eq=False)
class _View(Oracle):
    """Some inputs of an oracle, then idle ones. It is asked from the host, so that the learner compiles once for
    all oracles of about this size, and not again for each circuit."""

    inner: Oracle
    variables: np.ndarray
    n: int
    names: None = None

    @property
    def random(self) -> bool:
        return self.inner.random

    @property
    def traceable(self) -> bool:
        return False

    def label(self, points: Points, key: Array | None) -> Array:
        words = widened(np.asarray(points.words)[: len(self.variables)], self.variables, self.inner.n)
        return self.inner.label(Points(jnp.asarray(words), points.count), key)


class Guide:
    """A polynomial's terms on the first k variables. None stands for a polynomial of 0."""

    def __init__(self, polynomial: Polynomial | None, k: int) -> None:
        terms = [] if polynomial is None else largest_terms(polynomial, _MOST_TERMS)
        terms = [(members, c) for members, c in terms if max(members, default=0) < k]
        pairs = [(term, variable) for term, (members, _) in enumerate(terms) for variable in members]
        self._term, self._variable = np.array(pairs, int).reshape(-1, 2).T
        self._coefficients = np.array([c for _, c in terms])
        self._tags = np.random.default_rng(0).integers(1 << 62, size=k)  # their XOR names a set

    def influences(self, cube: Cube, leaves: int) -> np.ndarray:
        """Each variable's influence inside the cube. A term counts for the share of it that `leaves` can compute."""
        signs = np.zeros(len(self._tags))
        for variable, bit in cube:
            signs[variable] = 1 - 2 * bit
        free = signs[self._variable] == 0
        term, variable = self._term[free], self._variable[free]
        coefficients, names = self._coefficients.copy(), np.zeros(len(self._coefficients), int)
        np.multiply.at(coefficients, self._term[~free], signs[self._variable[~free]])
        np.bitwise_xor.at(names, term, self._tags[variable])
        _, merged, copies = np.unique(names, return_inverse=True, return_counts=True)
        share = np.minimum(leaves * 0.5 ** np.bincount(term, minlength=len(names)), 1)
        weights = share * (np.bincount(merged, coefficients) ** 2 / copies)[merged]
        return np.bincount(variable, weights[term], minlength=len(signs))
