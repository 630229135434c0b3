"""`fit_tree(prove=True)`: go on until the tree's error and a lower bound on opt_t are within eps.

Each look bounds opt_t from four times the queries of the last, and measures the tree again if that could close the
gap. The intervals share half of delta, and the bounds the other half.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.sizes import round_up
from jaxfourier.core.status import Status
from jaxfourier.core.watching import Purpose, asking_for, watcher
from jaxfourier.learners.plans import DEFAULT_CEILING
from jaxfourier.proofs.measuring import MOST_SAMPLES, quantile
from jaxfourier.proofs.schedule import share_of_look
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.certify import sampled_bound
from jaxfourier.trees.problem import Problem
from jaxfourier.trees.result import TreeFit, float32_below, is_proved
from jaxfourier.trees.sample import measure_all

_GROWTH = 4  # of the queries, which halves the sampling error
_FEWEST_QUERIES = 1 << 16  # with fewer, the pilot cannot rank the variables
_FOR_MEASURING = 4  # one part in so many of a look


def looks(
    key: Array, problem: Problem, fit: TreeFit, eps: float, delta: float, budget: int, listed: Callable[[int], TreeFit]
) -> Iterator[TreeFit]:
    """The result after each look, of which the last is final. `fit` has interval number 0.

    `listed(queries so far)` reads the problem's table, and fits a tree to that.
    """
    queries, look, intervals = max(math.ceil((problem.t / eps) ** 2 / 2), _FEWEST_QUERIES), 0, 1
    last_gain = 0.0
    spent = int(fit.queries)  # with what is looked up in a table, which takes time too
    while not fit.proved:
        before = float(fit.lower_bound)
        last = (1 + _GROWTH // 2) * queries > budget - spent  # or the next could not even double it
        queries = budget - spent if last else queries
        is_small = problem.table is None and problem.is_within_reach(queries - problem.oracle.repeats)
        if is_small or problem.is_worth_listing(min(spent + queries, budget - spent)):
            fit = listed(spent)
            if not fit.proved:
                kept = float32_below(before)
                fit = replace(fit, lower_bound=kept, proved=is_proved(fit.error, kept, eps))
            continue
        watcher().on_step(f"proving: error at most {fit.error_interval[1]:.4f}, best tree's at least {before:.4f}")
        sampler = problem.sampler(jax.random.fold_in(key, look), queries - queries // _FOR_MEASURING)
        with asking_for(Purpose.PROVING):
            bound = max(before, sampled_bound(sampler, problem.t, share_of_look(delta, look)))
        fit = replace(fit, lower_bound=float32_below(bound))
        sampler.budget, (low, high), bound = queries, map(float, fit.error_interval), float(fit.lower_bound)
        if low - bound < eps < high - bound and sampler.left:
            assert fit._frontier
            count = _samples(float(fit.error), bound + eps, share_of_look(delta, intervals), sampler)
            frontier, measured = measure_all(sampler, fit._frontier, count, share_of_look(delta, intervals))
            fit = replace(fit, error=measured.error, error_interval=measured.error_interval, _frontier=frontier)
            intervals += 1
        spent += sampler.queries

        # The gap will not close if the bound, rising as at the better of two looks, falls short at the ceiling.
        looks_left = math.log(max(budget, DEFAULT_CEILING) / max(queries, 1), _GROWTH)
        stuck = look > 0 and float(fit.error) - bound - max(bound - before, last_gain) * looks_left > eps
        status = jnp.int32(Status.CAPACITY_FULL if stuck else Status.BUDGET_SPENT)
        proved = is_proved(fit.error_interval[1], fit.lower_bound, eps)
        fit = replace(fit, queries=QueryCount.of(int(fit.queries) + sampler.asked), status=status, proved=proved)
        if stuck or last:
            break
        yield fit
        queries, look, last_gain = _GROWTH * queries, look + 1, bound - before
    yield replace(fit, status=jnp.int32(Status.CONVERGED)) if fit.proved else fit


def _samples(error: float, aim: float, delta: float, sampler: Sampler) -> int:
    """For an interval that reaches half of the way from `error` to `aim`, as far as the look can pay."""
    wanted = aim * (1 - aim) * (2 * quantile(delta) / max(aim - error, 1e-9)) ** 2
    return min(round_up(max(wanted, sampler.left / _GROWTH), sampler.batch), sampler.left, MOST_SAMPLES)
