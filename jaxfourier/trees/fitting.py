"""`fit_tree`: learn a polynomial, let it guide a search on real labels, prune, and measure."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.checks import check_budget, check_fraction, check_key
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.status import Status
from jaxfourier.learners.plans import DEFAULT_DELTA
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.base import Oracle
from jaxfourier.stats.measuring import most_samples, samples_for_interval
from jaxfourier.trees.asking import Sampler, check_problem, variables_read
from jaxfourier.trees.guide import Guide, learn_guide
from jaxfourier.trees.nested import Nested, as_decision_tree, renamed
from jaxfourier.trees.optimal import is_within_reach, solve_exactly
from jaxfourier.trees.refining import Refiner, variables_at_root
from jaxfourier.trees.result import TreeFit
from jaxfourier.trees.sample import Sample, measure, ones
from jaxfourier.trees.splits import CandidateSplits

_STREAM = 0x7EE5  # keeps these draws apart from any others made with the same key
LEAST_BUDGET = 128
_MOST_FOR_EXACT = 1 << 18  # queries: about what the search would ask
_LEAST_FOR_GUIDE = 1024
_POINTS_PER_LEAF = 2  # times 1 / eps**2
_FEWEST_LEAVES = 16  # a smaller tree needs as many points to tell its variables from the others
_MOST_POINTS, _MOST_BITS = 1 << 22, 1 << 32
_WORTHWHILE = 0.005  # times eps: what a round of the search must gain


def fit_tree(
    key: Array, oracle: Oracle, *, t: int, eps: float, delta: float = DEFAULT_DELTA, max_queries: int | None = None
) -> TreeFit:
    """A decision tree with at most `t` leaves, learned from queries to +1/-1 labels, at any n.

    It aims at error `opt_t + eps` and cannot promise it: `certify` can prove it afterwards. The error is measured
    on fresh points. Where `optimal_tree` takes only seconds, that is the answer. `max_queries` is never exceeded.
    It cannot be traced.

    >>> import jax
    >>> from jaxfourier import from_table
    >>> print(fit_tree(jax.random.key(0), from_table([1, 1, 1, -1]), t=3, eps=0.05).tree)
    x0 = +1 -> +1
    x0 = -1
    |   x1 = +1 -> +1
    |   x1 = -1 -> -1
    """
    t = check_problem("fit_tree", oracle, t, key, eps, delta, max_queries)
    return fit_guided(
        key, oracle, lambda budget: learn_guide(key, oracle, t, float(eps), budget), t, eps, delta, max_queries
    )


def fit_guided(
    key: Array, oracle: Oracle, learn: Callable[[int | None], Fit], t: int, eps: float, delta: float, budget: int | None
) -> TreeFit:
    """`learn(budget)` gives the guiding polynomial, if one is needed. Its queries count."""
    key = check_key(key)
    check_fraction("eps", eps)
    check_fraction("delta", delta)
    eps, delta, k = float(eps), float(delta), len(variables_read(oracle))
    if budget is not None:
        least = min(1 << k, LEAST_BUDGET) if is_within_reach(oracle, t, math.inf) else LEAST_BUDGET
        budget = check_budget(budget, least, "it cannot both fit a tree and measure it")
    if is_within_reach(oracle, t, min(budget or math.inf, _MOST_FOR_EXACT)):
        best, queries = solve_exactly(oracle, t)
        return TreeFit(best.tree, best.error, (best.error,) * 2, QueryCount.of(queries), jnp.int32(Status.CONVERGED))

    needs_guide = t > 2 and k > variables_at_root(t)
    guided = needs_guide and (budget is None or budget // 2 >= _LEAST_FOR_GUIDE)
    fit = learn(budget and budget // 2) if guided else None
    spent = 0 if fit is None else int(fit.queries)

    wanted = math.ceil(_POINTS_PER_LEAF * max(t, _FEWEST_LEAVES) / eps**2)
    points, measuring = min(wanted, _MOST_POINTS, _MOST_BITS // k), most_samples(eps, delta)
    plenty = 2 * (points + measuring) + LEAST_BUDGET
    sampler = Sampler(
        jax.random.fold_in(key, _STREAM), oracle, plenty if budget is None else min(plenty, budget - spent)
    )
    spare = max(
        sampler.left - 3 * points // 2 - 2 * sampler.batch, min(samples_for_interval(eps, delta), sampler.left // 4)
    )
    measuring = -(-min(measuring, spare) // sampler.batch) * sampler.batch
    splits = CandidateSplits(Sample.draw(sampler, min(points, 2 * (sampler.left - measuring) // 3)), t)
    finished = Refiner(splits, Guide(None if fit is None else fit.polynomial, k)).run(
        _WORTHWHILE * eps * splits.sample.size
    )
    tree = _pruned(splits, Sample.draw(sampler, min(math.ceil(points / 2), sampler.left - measuring)))
    measured = measure(sampler, tree, measuring, delta)

    unguided = needs_guide and (fit is None or (budget is not None and fit.status == Status.BUDGET_SPENT))
    if unguided or splits.sample.size < points:
        status = Status.BUDGET_SPENT
    else:
        status = Status.CAPACITY_FULL if points < wanted else Status.CONVERGED if finished else Status.STEP_LIMIT
    fitted = as_decision_tree(renamed(tree, sampler.variables), oracle)
    return TreeFit(
        fitted, measured.error, measured.error_interval, QueryCount.of(spent + sampler.queries), jnp.int32(status)
    )


def _pruned(splits: CandidateSplits, fresh: Sample) -> Nested:
    """Of the best trees of each size, the smallest that new points cannot tell from the best of all."""
    trees = [splits.tree(int(size)) for size in [1, *np.flatnonzero(np.diff(splits.mistakes())) + 2]]
    best = min(map(fresh.errors, trees), key=lambda errors: int(ones(errors)))

    def is_as_good(tree: Nested) -> bool:
        errors = fresh.errors(tree)
        return ones(errors) - ones(best) <= 2 * math.sqrt(ones(errors ^ best))  # two standard errors

    return next(filter(is_as_good, trees))
