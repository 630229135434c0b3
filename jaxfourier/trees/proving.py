"""`fit_tree(prove=True)`: go on until the tree's error and a lower bound on opt_t are within eps.

Each look bounds opt_t from four times the queries of the last, and measures the tree again if that could close the
gap. The intervals share half of delta, and the bounds the other half.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.sizes import round_up
from jaxfourier.core.status import Status
from jaxfourier.core.watching import watcher
from jaxfourier.learners.plans import DEFAULT_CEILING
from jaxfourier.oracles.base import Oracle
from jaxfourier.proofs.measuring import MOST_SAMPLES, quantile
from jaxfourier.proofs.schedule import share_of_look
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.certify import sampled_bound
from jaxfourier.trees.nested import Nested
from jaxfourier.trees.optimal import exact_fit, is_within_reach, table_sampler
from jaxfourier.trees.result import TreeFit, float32_below, is_proved
from jaxfourier.trees.sample import measure

_GROWTH = 4  # of the queries, which halves the sampling error
_FEWEST_QUERIES = 1 << 16  # with fewer, the pilot cannot rank the variables
_FOR_MEASURING = 4  # one part in so many of a look


def looks(
    key: Array, oracle: Oracle, tree: Nested, fit: TreeFit, t: int, eps: float, delta: float, budget: int
) -> Iterator[TreeFit]:
    """The result after each look, of which the last is final. `fit` is `tree`, with interval number 0."""
    queries, look, intervals = max(math.ceil((t / eps) ** 2 / 2), _FEWEST_QUERIES), 0, 1
    last_gain = 0.0
    while not fit.proved:
        spent, before = int(fit.queries), float(fit.lower_bound)
        last = (1 + _GROWTH // 2) * queries > budget - spent  # or the next could not even double it
        queries = budget - spent if last else queries
        if is_within_reach(oracle, t, queries - oracle.repeats):
            yield exact_fit(table_sampler(oracle), oracle, t, spent)
            return
        watcher().on_step(f"proving: error at most {fit.error_interval[1]:.4f}, best tree's at least {before:.4f}")
        sampler = Sampler(jax.random.fold_in(key, look), oracle, queries - queries // _FOR_MEASURING)
        found = sampled_bound(sampler, t, share_of_look(delta, look))
        fit = replace(fit, lower_bound=float32_below(max(before, found)))
        sampler.budget, (low, high), bound = queries, map(float, fit.error_interval), float(fit.lower_bound)
        if low - bound < eps < high - bound and sampler.left:
            count = _samples(float(fit.error), bound + eps, share_of_look(delta, intervals), sampler)
            measured = measure(sampler, tree, count, share_of_look(delta, intervals))
            fit, intervals = replace(fit, error=measured.error, error_interval=measured.error_interval), intervals + 1

        # The gap will not close if the bound, rising as at the better of two looks, falls short at the ceiling.
        looks_left = math.log(max(budget, DEFAULT_CEILING) / max(queries, 1), _GROWTH)
        stuck = look > 0 and float(fit.error) - bound - max(bound - before, last_gain) * looks_left > eps
        status = jnp.int32(Status.CAPACITY_FULL if stuck else Status.BUDGET_SPENT)
        proved = is_proved(fit.error_interval[1], fit.lower_bound, eps)
        fit = replace(fit, queries=QueryCount.of(spent + sampler.queries), status=status, proved=proved)
        if stuck or last:
            break
        yield fit
        queries, look, last_gain = _GROWTH * queries, look + 1, bound - before
    yield replace(fit, status=jnp.int32(Status.CONVERGED)) if fit.proved else fit


def _samples(error: float, aim: float, delta: float, sampler: Sampler) -> int:
    """For an interval that reaches half of the way from `error` to `aim`, as far as the look can pay."""
    wanted = aim * (1 - aim) * (2 * quantile(delta) / max(aim - error, 1e-9)) ** 2
    return min(round_up(max(wanted, sampler.left / _GROWTH), sampler.batch), sampler.left, MOST_SAMPLES)
