"""The bound of `proofs/cosets.py`, asked from the host. It suits functions that depend weakly on many variables."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.programs import program
from jaxfourier.core.sizes import power_below
from jaxfourier.fourier.cosets import coset_points
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.coset_sizes import LARGEST_COSET, choose_cosets, overfit
from jaxfourier.proofs.cosets import Solver, bound_from
from jaxfourier.trees.asking import Sampler

_LARGEST_PILOT = 1 << 17  # points, which take about a second to solve
_points = jax.jit(coset_points, static_argnums=2)


@dataclass(frozen=True)
class Cosets:
    t: int
    smallest: int
    pilot: float  # the least error on one coset
    pilot_size: int

    def forecast(self, queries: int, delta: float) -> float:
        return float(self._plan(queries, delta)[2])

    def bound(self, sampler: Sampler, delta: float) -> float:
        assert sampler.p is None
        count, size, _ = self._plan(sampler.left, delta)
        least = 0.5
        for _ in range(int(count)):
            least = _least_error(sampler, self.t, int(size), least)
        return float(program(bound_from, 0)(np.float32(least), count, size, np.float32(delta))) if count else 0.0

    def _plan(self, queries: int, delta: float) -> tuple[Array, Array, Array]:
        return program(_plan)(self.smallest, *map(np.float32, (self.t, self.pilot, self.pilot_size, queries, delta)))


def try_cosets(sampler: Sampler, t: int, queries: int) -> list[Cosets]:
    """Nothing where the pilot is fitted with no error, as it is whenever the labels' L1 norm is small.

    Nothing under biased inputs either: a coset's points are uniform, and the uniform opt_t can be the larger.
    """
    if sampler.p is not None:
        return []
    size = power_below(min(queries, _LARGEST_PILOT))
    pilot = _least_error(sampler, t, size, 0.5) if sampler.batch <= size <= sampler.left else 0
    return [Cosets(t, sampler.batch, pilot, size)] if pilot else []


def _plan(smallest: int, t: Array, pilot: Array, seen: Array, queries: Array, delta: Array) -> tuple[Array, ...]:
    """How many cosets, their size, and the bound to expect."""
    error = jnp.minimum(pilot + overfit(t, pilot, seen), 0.5)
    count, size = choose_cosets(t, error, jnp.float32(0), delta, queries, smallest, LARGEST_COSET)
    least = error - overfit(t, error, size.astype(jnp.float32))
    return count, size, jnp.where(count > 0, bound_from(least, count, size, delta), 0)


def _least_error(sampler: Sampler, t: int, size: int, enough: float) -> float:
    """At most `enough`, and at most the error of any tree on a new uniform coset."""
    coset = sampler.draw(WORD)[:, 0]
    batches = (_points(coset, np.int32(first), sampler.batch).words for first in range(0, size, sampler.batch))
    solver = program(Solver.of, 0)(np.concatenate([sampler.label(np.asarray(words)) for words in batches]))
    tolerance, done = np.float32(0.25 / math.sqrt(size)), False  # half a standard error
    while not done and float(solver.least_error) < enough:
        solver, done = program(Solver.step, 0)(solver, np.float32(t), tolerance)
    return min(float(solver.least_error), enough)
