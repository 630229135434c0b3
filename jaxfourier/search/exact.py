"""Reading all 2**n points, and the exact spectrum."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxfourier.core.checks import check_dense, check_number
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.learner import Batch, Budget, Learner, Phase, Request
from jaxfourier.core.pytree import is_concrete, pytree
from jaxfourier.core.run import run
from jaxfourier.core.sizes import power_above, power_below
from jaxfourier.core.status import Status
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, from_spectrum
from jaxfourier.fourier.transform import analyse
from jaxfourier.kernels.bits import WORD, words_for
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.oracles.wrappers import from_jax
from jaxfourier.search.coset import coset_points, whole_cube

EXACT_SUM = 1 << 24  # labels whose sum float32 holds exactly
Table = Float[Array, " length"]


def batch_size(n: int, count: int) -> int:
    """How many of `count` points, a power of two, to ask at once: a cache's worth, in at most 256 calls."""
    return max(min(count, power_below((1 << 18) / n)), count // 256, WORD)


def cube_points(learner: Learner, _: Any, first: Array) -> Points:
    """The cube in table order, over and over."""
    return coset_points(whole_cube(learner.n), first, learner.batch)


def add_to_table(_: Any, __: Any, table: Table, batch: Batch) -> Table:
    """The sum of the labels at each place, where points go round and round the table."""
    labels = batch.labels.reshape(-1, min(len(table), len(batch.labels))).sum(0)
    start = batch.first % len(table)
    return jax.lax.dynamic_update_slice(table, jax.lax.dynamic_slice(table, (start,), labels.shape) + labels, (start,))


@pytree
class Cube:
    table: Table  # the sum of each point's labels, in table order
    queries: QueryCount
    status: Int32[Array, ""]


@dataclass(frozen=True, kw_only=True)
class _Reader(Learner):
    def start(self, key: Array, count: Array) -> tuple[Cube, Request]:
        blank = Cube(jnp.zeros(1 << self.n, jnp.float32), QueryCount.of(0), jnp.int32(Status.CONVERGED))
        return blank, self.request("cube", count)

    def _end(self, state: Cube, budget: Budget) -> tuple[Cube, Request]:
        return state, self.request(None)

    def finish(self, state: Cube, queries: QueryCount, n: int, names: Any) -> Cube:
        return replace(state, queries=queries)

    phases: ClassVar = {"cube": Phase(_end, cube_points, add_to_table, "table")}


def read_cube(key: Array, oracle: Oracle, bound: Any, passes: int = 1, wanted: Any = True) -> Cube:
    """`wanted` may be traced, and if it is false nothing is asked."""
    count = passes << oracle.n
    batch = batch_size(oracle.n, power_above(count))
    reader = _Reader(n=oracle.n, batch=batch, grain=math.gcd(batch, count))
    return run(reader, oracle, key, jnp.where(wanted, np.int32(count), 0), count, bound)


def spectrum(oracle: Oracle, tol: Any = None) -> Polynomial:
    """The exact Fourier expansion, `c_S = E[f(x) * prod_{i in S} x_i]`, from all 2**n points (n <= 26).

    Args:
        oracle: The function f, whose values may be real.
        tol: Smaller coefficients become zero. By default it is float32's rounding error.

    Returns:
        A `Polynomial`.

    >>> from jaxfourier import from_table
    >>> spectrum(from_table([1, 1, 1, -1])).to_dict()
    {(): 0.5, (0,): 0.5, (1,): 0.5, (0, 1): -0.5}
    """
    check_oracle(oracle)
    check_dense(oracle.n, "the exact spectrum", "use km to find the large coefficients")
    oracle = oracle.without_noise()
    if oracle.random:
        raise ValueError("an oracle with random labels has no exact spectrum: use km to estimate it")
    if tol is not None:
        check_number("tol", tol, lambda v: v >= 0, "zero or more")
    coefficients = _coefficients(read_cube(jax.random.key(0), oracle, float("inf")), tol)
    if not is_concrete(coefficients):
        return replace(from_spectrum(coefficients), names=oracle.names)
    live = np.flatnonzero(coefficients)
    padding = (0, power_above(len(live)) - len(live))
    sets, values = np.pad(live, padding).astype(np.uint32), np.pad(np.asarray(coefficients)[live], padding)
    return Polynomial(jnp.asarray(sets[:, None]), jnp.asarray(values), oracle.n, oracle.names)


def spectrum_of_junta(oracle: Oracle, variables: np.ndarray) -> Polynomial:
    """The exact expansion of an oracle that is known to read only these few variables."""
    variables = variables if len(variables) else np.zeros(1, int)
    small = spectrum(from_jax(_padded, len(variables), params=(oracle, variables)))
    index, sets = np.asarray(small.sets)[:, 0], np.zeros((len(small.sets), words_for(oracle.n)), np.uint32)
    for bit, variable in enumerate(variables.tolist()):
        sets[:, variable // WORD] |= (index >> bit & 1) << variable % WORD
    return Polynomial(jnp.asarray(sets), small.coefficients, oracle.n, oracle.names)


def _padded(x: Array, params: tuple[Oracle, Array]) -> Array:
    oracle, variables = params
    few = Points.from_array(x)
    words = jnp.zeros((oracle.n, few.words.shape[1]), jnp.uint32).at[variables].set(few.words)
    return oracle.label(Points(words, few.count), None)


@jax.jit
def _coefficients(cube: Cube, tol: Array | None) -> Table:
    # A traced call cannot raise, so it must not pass off a table with a bad value in it as a spectrum.
    table = jnp.where(cube.status == Status.CONVERGED.value, cube.table, jnp.nan)
    coefficients = analyse(table)
    if tol is None:
        exact = (table == jnp.round(table)).all() & (jnp.abs(table).sum() <= 2**24)
        tol = jnp.where(exact, 0, 2 * jnp.finfo(jnp.float32).eps * jnp.linalg.norm(coefficients))
    return jnp.where(jnp.abs(coefficients) < tol, 0, coefficients)
