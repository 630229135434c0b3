"""`fit_tree`: search on real labels, guided by a learned polynomial; prune; and measure."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.checks import check_budget, check_eps, check_fraction, check_key, check_leaves
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.sizes import round_up
from jaxfourier.core.status import Status
from jaxfourier.core.watching import watcher
from jaxfourier.learners.plans import DEFAULT_CEILING, DEFAULT_DELTA
from jaxfourier.learners.result import Fit, without_proof
from jaxfourier.oracles.base import Oracle
from jaxfourier.proofs.measuring import MOST_SAMPLES, Measured, most_samples, samples_for_interval
from jaxfourier.proofs.schedule import share_of_look
from jaxfourier.trees.asking import Sampler, check_problem, variables_read
from jaxfourier.trees.guide import learn_guide
from jaxfourier.trees.nested import Nested, as_decision_tree, renamed
from jaxfourier.trees.optimal import exact_fit, is_within_reach, table_sampler
from jaxfourier.trees.proving import looks
from jaxfourier.trees.refining import Refiner, variables_at_root
from jaxfourier.trees.result import TreeFit, sampled_fit
from jaxfourier.trees.sample import Sample, measure, ones
from jaxfourier.trees.splits import CandidateSplits

_STREAM = 0x7EE5  # keeps these draws apart from any others made with the same key
LEAST_BUDGET = 128
_MOST_FOR_EXACT = 1 << 18  # queries: about what the search would ask
_LEAST_FOR_GUIDE = 1024
_NEAR_ENOUGH = 0.5  # times eps: a tree with so small an error needs no guide
_POINTS_PER_LEAF = 2  # times 1 / eps**2
_FEWEST_LEAVES = 16  # a smaller tree needs as many points: with fewer, one weak tree in ten was missed
_MOST_POINTS, _MOST_BITS = 1 << 22, 1 << 32
_WORTHWHILE = 0.005  # times eps: what a round of the search must gain


def fit_tree(
    key: Array,
    oracle: Oracle,
    *,
    t: int,
    eps: float,
    delta: float = DEFAULT_DELTA,
    max_queries: int | None = None,
    prove: bool = False,
) -> TreeFit:
    """A decision tree with at most `t` leaves, learned from queries to +1/-1 labels, at any n.

    It aims at error `opt_t + eps`, and only `prove=True` can promise that. Where `optimal_tree` takes only seconds,
    that is the answer. It cannot be traced.

    Args:
        key: Chooses the points.
        oracle: Its labels must be +1 and -1, and may be random.
        t: The most leaves. It keeps fewer where more would not help.
        eps: How far above the best tree's error to aim.
        delta: The chance that `error_interval` or `lower_bound` is wrong.
        max_queries: Never exceeded. With `prove` it is 10**8 by default.
        prove: Go on until the error is proved to be at most `opt_t + eps`. Then `CONVERGED` means proved.
            Where more queries would not close the gap, it stops early with `CAPACITY_FULL`.

    Returns:
        `.tree` and `.predict(x)`; `.error` and `.error_interval`, from fresh points; `.lower_bound` on opt_t, and
        whether the aim is `.proved`; `.queries` and `.status`.

    >>> import jax
    >>> from jaxfourier import from_table
    >>> print(fit_tree(jax.random.key(0), from_table([1, 1, 1, -1]), t=3, eps=0.05).tree)
    x0 = +1 -> +1
    x0 = -1
    |   x1 = +1 -> +1
    |   x1 = -1 -> -1
    """
    t = check_problem("fit_tree", oracle, t, key, eps, delta, max_queries)
    return fit_guided(key, oracle, None, t, eps, delta, max_queries, bool(prove))


def fit_guided(
    key: Array,
    oracle: Oracle,
    learn: Callable[[int | None], Fit] | None,
    t: int,
    eps: float,
    delta: float,
    budget: int | None,
    prove: bool = False,
) -> TreeFit:
    """`learn(budget)` gives the guiding polynomial in place of a new run, if one is needed. Its queries count."""
    key = check_key(key)
    check_fraction("eps", eps)
    check_fraction("delta", delta)
    eps, delta, k = float(eps), float(delta), len(variables_read(oracle))
    if budget is not None:
        least = min(1 << k, LEAST_BUDGET) if is_within_reach(oracle, t, math.inf) else LEAST_BUDGET
        budget = check_budget(budget, least, "it cannot both fit a tree and measure it")
    run, watch = _Run(oracle, t), watcher()
    before = watch.queries
    try:
        if is_within_reach(oracle, t, min(budget or math.inf, _MOST_FOR_EXACT)):
            confirming = budget is None or (1 << k) + oracle.repeats <= budget
            run.sampler = table_sampler(oracle, confirming)
            exact = exact_fit(run.sampler, oracle, t)
            run.fit = exact if confirming else without_proof(exact, prove)
        elif prove:
            budget = budget or DEFAULT_CEILING
            tree, run.fit = run.search(key, learn, eps, share_of_look(delta, 0), max(budget // 2, LEAST_BUDGET))
            for fit in looks(jax.random.fold_in(key, _STREAM + 1), oracle, tree, run.fit, t, eps, delta, budget):
                run.fit = fit
        else:
            _, run.fit = run.search(key, learn, eps, delta, budget)
        return run.fit
    finally:
        run.queries = watch.queries - before
        watch.best_so_far = (
            run.stopped if run.sampler and (run.fit or run.refiner or run.sampler.first_answers) else None
        )


@dataclass
class _Run:
    """A fit, which keeps what it has so far in case it is stopped."""

    oracle: Oracle
    t: int
    sampler: Sampler | None = None
    refiner: Refiner | None = None
    fit: TreeFit | None = None
    queries: int = 0  # when it was stopped

    def search(
        self, key: Array, learn: Callable[[int | None], Fit] | None, eps: float, delta: float, budget: int | None
    ) -> tuple[Nested, TreeFit]:
        oracle, t, k = self.oracle, self.t, len(variables_read(self.oracle))
        check_eps(eps)
        check_leaves(t)
        wanted = math.ceil(_POINTS_PER_LEAF * max(t, _FEWEST_LEAVES) / eps**2)
        points, measuring = min(wanted, _MOST_POINTS, _MOST_BITS // k), most_samples(eps, delta)
        plenty = 2 * (points + measuring) + LEAST_BUDGET
        certain = plenty if budget is None else min(plenty, budget // 2)  # whatever the guide takes
        self.sampler = sampler = Sampler(jax.random.fold_in(key, _STREAM), oracle, certain)
        watcher().on_step("searching for a tree")
        refiner = self._begin(Sample.draw(sampler, min(points, (budget or 4 * points) // 4)))

        easy = refiner.splits.mistakes()[-1] <= _NEAR_ENOUGH * eps * sampler.queries
        needs_guide, guide = t > 2 and k > variables_at_root(t) and not easy, None
        if needs_guide and (budget is None or budget // 2 >= _LEAST_FOR_GUIDE):
            # A guide need be no finer than the sample.
            learn = learn or functools.partial(learn_guide, key, oracle, t, eps * math.sqrt(wanted / points))
            guide = learn(budget and budget // 2)
        spent = int(guide.queries) if guide else 0
        sampler.budget = plenty if budget is None else min(plenty, budget - spent)

        left, batch = sampler.left + sampler.queries, sampler.batch
        spare = max(left - 3 * points // 2 - 2 * batch, min(samples_for_interval(eps, delta), left // 4))
        measuring = min(round_up(min(measuring, spare), batch), MOST_SAMPLES)
        if (more := min(points, 2 * (left - measuring) // 3) - sampler.queries) > 0:
            samples = refiner.splits.sample, Sample.draw(sampler, more)
            refiner = self._begin(Sample.joined((part.words, part.minus) for part in samples))
        if guide:
            watcher().on_step("searching for a tree")
            refiner.follow(guide.polynomial)
        splits = refiner.splits
        finished = refiner.run(_WORTHWHILE * eps * splits.sample.size)
        tree = _pruned(splits, Sample.draw(sampler, min(math.ceil(points / 2), sampler.left - measuring)))
        measured = measure(sampler, tree, measuring, delta)

        if (needs_guide and not guide) or splits.sample.size < points:
            status = Status.BUDGET_SPENT
        elif points < wanted:
            status = Status.CAPACITY_FULL
        elif guide and guide.status != Status.CONVERGED and measured.error_interval[1] > eps:
            status = Status(int(guide.status))  # it may have missed the variables of a better tree
        else:
            status = Status.CONVERGED if finished else Status.STEP_LIMIT
        fitted = as_decision_tree(renamed(tree, sampler.variables), oracle)
        return tree, sampled_fit(fitted, measured, spent + sampler.queries, status, eps)

    def _begin(self, sample: Sample) -> Refiner:
        self.refiner = Refiner(CandidateSplits(sample, self.t))
        return self.refiner

    def stopped(self) -> TreeFit:
        """The best tree with no more queries."""
        assert self.sampler
        if self.fit:
            return replace(self.fit, queries=QueryCount.of(self.queries), status=jnp.int32(Status.BUDGET_SPENT))
        splits = (self.refiner or self._begin(Sample.joined(self.sampler.first_answers))).splits
        tree = _pruned(splits, splits.sample)
        error = jnp.float32(ones(splits.sample.errors(tree)) / splits.sample.size)
        fitted = as_decision_tree(renamed(tree, self.sampler.variables), self.oracle)
        return sampled_fit(fitted, Measured.unproved(error, 2 * error), self.queries, Status.BUDGET_SPENT)


def _pruned(splits: CandidateSplits, fresh: Sample) -> Nested:
    """Of the best trees of each size, the smallest that new points cannot tell from the best of all."""
    trees = [splits.tree(int(size)) for size in [1, *np.flatnonzero(np.diff(splits.mistakes())) + 2]]
    best = min(map(fresh.errors, trees), key=lambda errors: int(ones(errors)))

    def is_as_good(tree: Nested) -> bool:
        errors = fresh.errors(tree)
        return ones(errors) - ones(best) <= 2 * math.sqrt(ones(errors ^ best))  # two standard errors

    return next(filter(is_as_good, trees))
