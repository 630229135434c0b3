"""A sparse polynomial by growth: propose sets, add the best by least squares, and prune to the shortest description."""

import math
from collections.abc import Callable

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Set
from jaxfourier.regression.measurements import Model, Problem
from jaxfourier.regression.sparse.prior import naming_costs
from jaxfourier.regression.sparse.proposals import Proposer
from jaxfourier.regression.sparse.stepwise import Support

_MOST_TERMS = 2048
_GRAM_WORK = 1e11  # multiplications, which limit the terms when there are very many rows
_MOST_ROUNDS = 60
_PROGRESS, _PROGRESS_PER_TERM = 1.0, 0.05  # nats that a round must gain: with many terms, rounds are dear
_SCARCE_ROWS = 4096
_OVERSHOOT_ROUNDS, _OVERSHOOT_TERMS = 14, 192


def grow(problem: Problem, rounds: int = _MOST_ROUNDS, keep: Callable[[Terms], None] = lambda terms: None) -> Model:
    """`keep` is given the terms after each round."""
    proposer, best = Proposer(problem.design, problem.degree), Support.of(problem, [()])
    for _ in range(rounds):
        if best.exact or len(best.sets) >= _most_terms(problem):
            break
        better = _step(best, proposer)
        if better is None:
            break
        best = better
        keep(best.terms)
    return Model(best.terms, best.length, best.exact)


def is_conclusive(problem: Problem, grown: Model) -> bool:
    """Whether the terms fit exactly and are shorter to state than the labels. If longer, they only memorise them."""
    if not grown.exact:
        return False
    counts = np.unique(problem.y, return_counts=True)[1]
    labels = counts @ np.log(counts.sum() / counts)
    return bool(naming_costs(list(grown.terms), [], problem.design.n).sum() + len(grown.terms) - 1 <= labels)


def _step(best: Support, proposer: Proposer) -> Support | None:
    """A shorter description, from the cheapest search that gives one."""
    if found := _shorter(_extended(best, _nearby(best, proposer), 1.0), best):
        return found
    distant: list[Set] = []
    for proposed in proposer.distant(best.terms, best.weighted_residual, _shortlist(best)):
        if found := _shorter(_extended(best, proposed, 1.0), best):
            return found
        distant += proposed
    return _overshoot(best, proposer, distant) if best.problem.design.rows <= _SCARCE_ROWS else None


def _overshoot(best: Support, proposer: Proposer, distant: list[Set]) -> Support | None:
    """With few rows, many terms of like size hide each other: none pays alone, but all do together."""
    wide, limit = best, min(best.problem.design.rows // 3, len(best.sets) + _OVERSHOOT_TERMS)
    tried: set[frozenset[Set]] = set()
    for _ in range(_OVERSHOOT_ROUNDS if len(best.sets) < _OVERSHOOT_TERMS else 1):
        before = len(wide.sets)
        wide = _extended(wide, _nearby(wide, proposer) + distant, math.inf)
        if frozenset(wide.sets) in tried:
            break
        tried.add(frozenset(wide.sets))
        drops = max((len(wide.sets) - before) // 3, len(wide.sets) - limit)
        order, shortest = wide.eliminate(drops)
        if _is_better(pruned := wide.without(order[:shortest]), best):
            return pruned
        wide = wide.without(order[:drops])
    return None


def _nearby(support: Support, proposer: Proposer) -> list[Set]:
    if support.problem.degree == 1:
        return [(i,) for i in range(support.problem.design.n)]
    return proposer.nearby(support.terms, support.weighted_residual, 2 * _shortlist(support))


def _extended(support: Support, proposed: list[Set], slack: float) -> Support:
    size, shortlist = len(support.sets), _shortlist(support)
    steps = shortlist if math.isfinite(slack) else 4 + size // 2
    return support.extended(proposed, shortlist, min(steps, _most_terms(support.problem) - size), slack)


def _shorter(wide: Support, best: Support) -> Support | None:
    order, shortest = wide.eliminate(0)
    pruned = wide.without(order[:shortest])
    return pruned if _is_better(pruned, best) else None


def _is_better(new: Support, best: Support) -> bool:
    return new.length < best.length - max(_PROGRESS, _PROGRESS_PER_TERM * len(best.sets))


def _shortlist(support: Support) -> int:
    return min(128 + len(support.sets), 512)


def _most_terms(problem: Problem) -> int:
    rows = problem.design.rows
    return min(rows // 2 + 1, _MOST_TERMS, int(math.sqrt(_GRAM_WORK / rows)))
