"""A sparse polynomial by growth: propose sets, add the best by least squares, and prune to the shortest description."""

import math

from jaxfourier.regression.design import Set
from jaxfourier.regression.measurements import Model, Problem
from jaxfourier.regression.proposals import Proposer
from jaxfourier.regression.stepwise import Support

_MOST_TERMS = 2048
_GRAM_WORK = 1e11  # multiplications, which limit the terms when there are very many rows
_MOST_ROUNDS = 60
_PROGRESS = 1.0  # nats
_SCARCE_ROWS = 4096
_OVERSHOOT_ROUNDS, _OVERSHOOT_TERMS = 14, 192


def grow(problem: Problem) -> Model:
    proposer, best = Proposer(problem.design), Support.of(problem, [()])
    for _ in range(_MOST_ROUNDS):
        if best.exact or len(best.sets) >= _most_terms(problem):
            break
        better = _step(best, proposer)
        if better is None:
            break
        best = better
    return Model(best.terms, best.length, best.exact)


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
    for _ in range(_OVERSHOOT_ROUNDS):
        before = len(wide.sets)
        wide = _extended(wide, _nearby(wide, proposer) + distant, math.inf)
        drops = max((len(wide.sets) - before) // 3, len(wide.sets) - limit)
        order, shortest = wide.eliminate(drops)
        if (pruned := wide.without(order[:shortest])).length < best.length - _PROGRESS:
            return pruned
        wide = wide.without(order[:drops])
    return None


def _nearby(support: Support, proposer: Proposer) -> list[Set]:
    return proposer.nearby(support.terms, support.weighted_residual, 2 * _shortlist(support))


def _extended(support: Support, proposed: list[Set], slack: float) -> Support:
    size, shortlist = len(support.sets), _shortlist(support)
    steps = shortlist if math.isfinite(slack) else 4 + size // 2
    return support.extended(proposed, shortlist, min(steps, _most_terms(support.problem) - size), slack)


def _shorter(wide: Support, best: Support) -> Support | None:
    order, shortest = wide.eliminate(0)
    pruned = wide.without(order[:shortest])
    return pruned if pruned.length < best.length - _PROGRESS else None


def _shortlist(support: Support) -> int:
    return min(128 + len(support.sets), 512)


def _most_terms(problem: Problem) -> int:
    rows = problem.design.rows
    return min(rows // 2 + 1, _MOST_TERMS, int(math.sqrt(_GRAM_WORK / rows)))
