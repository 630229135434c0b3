"""Reading all 2**n points, and the exact spectrum."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from jaxfourier.core.asking import Asker
from jaxfourier.core.checks import check_dense, check_number
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.learner import Batch, Budget, Learner, Phase, Request
from jaxfourier.core.precision import LARGEST_WHOLE, check_scale, say_if_coarse
from jaxfourier.core.pytree import is_concrete, pytree
from jaxfourier.core.run import run
from jaxfourier.core.sizes import batch_size, power_above
from jaxfourier.core.status import Status
from jaxfourier.fourier.cosets import coset_points, whole_cube
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, from_spectrum
from jaxfourier.fourier.transform import Table, analyse
from jaxfourier.kernels.bits import WORD, words_for
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.oracles.derived import View
from jaxfourier.oracles.inputs import uniform_only

EXACT_SUM = 1 << 24  # labels whose sum float32 holds exactly
_EPS = float(np.finfo(np.float32).eps)
_TINY = float(np.finfo(np.float32).tiny)
_LARGE_MEAN = 4  # times the mean deviation: a smaller one costs the transform two bits at most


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


def read_cube(key: Array, oracle: Oracle, bound: Any, passes: int = 1, wanted: Any = True, repeats: int = 0) -> Cube:
    """`wanted` may be traced, and if it is false nothing is asked."""
    count = passes << oracle.n
    batch = batch_size(oracle.n, power_above(count))
    reader = _Reader(n=oracle.n, batch=batch, grain=math.gcd(batch, count))
    return run(reader, oracle, key, jnp.where(wanted, np.int32(count), 0), count + repeats, bound, repeats)


@uniform_only
def spectrum(oracle: Oracle, tol: Any = None) -> Polynomial:
    """The exact Fourier expansion, `c_S = E[f(x) * prod_{i in S} x_i]`, from all 2**n points (n <= 26).

    Args:
        oracle: The function f, whose values may be real.
        tol: Smaller coefficients become zero. By default it is the rounding error, to which a large mean adds
            nothing if the values are float64.

    Returns:
        A `Polynomial`.

    >>> from jaxfourier import from_table
    >>> spectrum(from_table([1, 1, 1, -1])).to_dict()
    {(): 0.5, (0,): 0.5, (1,): 0.5, (0, 1): -0.5}
    """
    check_oracle(oracle)
    return spectrum_within(oracle, tol, oracle.repeats)


def spectrum_within(oracle: Oracle, tol: Any, repeats: int) -> Polynomial:
    """`spectrum`, where the budget has room to ask `repeats` points twice."""
    check_dense(oracle.n, "the exact spectrum", "use km to find the large coefficients")
    oracle = oracle.without_noise()
    if oracle.random:
        raise ValueError("an oracle with random labels has no exact spectrum: use km to estimate it")
    if tol is not None:
        check_number("tol", tol, lambda v: v >= 0, "zero or more")
    cube, rounded_off = _read_traceable(oracle) if oracle.traceable else _read_python(oracle, repeats)
    coefficients = _coefficients(cube, rounded_off, tol)
    if not is_concrete(coefficients):
        return replace(from_spectrum(coefficients), names=oracle.names, boolean=oracle.boolean)
    live = np.flatnonzero(coefficients)
    padding = (0, power_above(len(live)) - len(live))
    sets, values = np.pad(live, padding).astype(np.uint32), np.pad(np.asarray(coefficients)[live], padding)
    if rounded_off is None and abs(values[0]) > _LARGE_MEAN * abs(values[1:]).max(initial=0):
        say_if_coarse(np.asarray(cube.table))
    return Polynomial(jnp.asarray(sets[:, None]), jnp.asarray(values), oracle.n, oracle.names, oracle.boolean)


def spectrum_of_junta(oracle: Oracle, variables: np.ndarray, repeats: int) -> Polynomial:
    """The exact expansion of an oracle that is known to read only these few variables."""
    variables = variables if len(variables) else np.zeros(1, int)
    small = spectrum_within(View.of(oracle, variables, len(variables)), None, repeats)
    index, sets = np.asarray(small.sets)[:, 0], np.zeros((len(small.sets), words_for(oracle.n)), np.uint32)
    for bit, variable in enumerate(variables.tolist()):
        sets[:, variable // WORD] |= (index >> bit & 1) << variable % WORD
    return replace(small, sets=jnp.asarray(sets), n=oracle.n, names=oracle.names)


def _read_traceable(oracle: Oracle) -> tuple[Cube, Table | None]:
    """The values in float32, and what that rounds off them where they came with more digits."""
    key, rest = jax.random.key(0), oracle.remainder()
    return read_cube(key, oracle, math.inf), None if rest is None else read_cube(key, rest, math.inf).table


def _read_python(oracle: Oracle, repeats: int) -> tuple[Cube, Table | None]:
    """As `_read_traceable`, asking each point once."""
    size = 1 << oracle.n
    batch = batch_size(oracle.n, size)
    asker = Asker(jax.random.key(0), oracle, math.inf, np.float64, repeats)
    batches = (_cube_points(whole_cube(oracle.n), np.int32(first), batch) for first in range(0, size, batch))
    values = np.concatenate([asker.ask(points, min(batch, size)) for points in batches])[:size]
    asker.confirm()
    check_scale(values)
    table = values.astype(np.float32)
    cube = Cube(jnp.asarray(table), QueryCount.of(asker.queries), jnp.int32(Status.CONVERGED))
    return cube, jnp.asarray((values - table).astype(np.float32)) if oracle.precise else None


_cube_points = jax.jit(coset_points, static_argnums=2)


@jax.jit
def _coefficients(cube: Cube, rounded_off: Table | None, tol: Array | None) -> Table:
    # A traced call cannot raise, so it must not pass off a table with a bad value in it as a spectrum.
    table = jnp.where(cube.status == Status.CONVERGED.value, cube.table, jnp.nan)
    mean, whole = table.mean(), (table == jnp.round(table)).all()
    mean += (table - mean).mean()  # what the first sum rounded off
    is_large = jnp.abs(mean) > _LARGE_MEAN * jnp.abs(table - mean).mean()
    offset = jnp.where(is_large, jnp.where(whole, jnp.round(mean), mean), 0)
    centred = table - offset if rounded_off is None else table - offset + rounded_off
    coefficients = analyse(centred)
    if tol is None:
        exact = (centred == jnp.round(centred)).all() & (jnp.abs(centred).sum() <= EXACT_SUM)
        scale = jnp.maximum(jnp.abs(coefficients).max(), _TINY)  # so that no square leaves float32's range
        of_the_sums = jnp.where(exact, 0, 2 * _EPS * scale * jnp.linalg.norm(coefficients / scale))
        if rounded_off is None:  # the values themselves may be off by half of their last place
            of_the_values = jnp.where(whole & (jnp.abs(offset) < LARGEST_WHOLE), 0, _EPS / 2)
        else:
            of_the_values = jnp.float32(_EPS**2)
        tol = of_the_sums + of_the_values * jnp.abs(offset)
    coefficients = coefficients.at[0].add(offset)
    return jnp.where(jnp.abs(coefficients) < tol, 0, coefficients)
