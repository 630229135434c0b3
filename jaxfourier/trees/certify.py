"""`certify`: a lower bound on the error of every tree with t leaves.

A pilot makes every choice: the blocks, the witness, and which bound gets the budget. The bounds then use only new
points, so a bad choice makes them weak and never wrong.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.checks import check_budget, check_fraction, check_key
from jaxfourier.core.counter import QueryCount
from jaxfourier.learners.plans import DEFAULT_DELTA
from jaxfourier.oracles.base import Oracle
from jaxfourier.trees.asking import Asker, check_problem
from jaxfourier.trees.blocks import bound_by_blocks, choose_layout, estimate_influences, try_layouts
from jaxfourier.trees.confidence import rate_at_least
from jaxfourier.trees.duality import bound_by_duality, try_witnesses
from jaxfourier.trees.optimal import is_quick, is_within_reach, solve_exactly
from jaxfourier.trees.result import Certificate
from jaxfourier.trees.sample import WHOLE, Sample
from jaxfourier.trees.subcubes import least_mistakes

DEFAULT_BUDGET = 1_000_000
_STREAM = 0xCE27  # keeps these draws apart from any others made with the same key
_MOST_IN_ONE_TABLE = 20
_PILOT_PER_VARIABLE = 1024
_BATCHES_AT_ONCE = 32
_REPLICATE_ROUNDING = 1e-6  # a table's replicates are drawn with float32 odds


def certify(
    key: Array, oracle: Oracle, *, t: int, delta: float = DEFAULT_DELTA, max_queries: int | None = None
) -> Certificate:
    """A lower bound on opt_t: with probability 1 - delta, no tree with `t` leaves has less error.

    It is exact for about 16 inputs or fewer, or a circuit's output that is wired to so few. Otherwise it samples,
    and is 0 where it can prove nothing. It asks at most `max_queries` points, a million by default, and cannot
    be traced.

    >>> import jax
    >>> from jaxfourier import from_table
    >>> certify(jax.random.key(0), from_table([1, 1, 1, -1]), t=2)
    Certificate(lower_bound=0.2500, queries=4, exact=True)
    """
    t = check_problem("certify", oracle, t, key, delta, max_queries)
    key = check_key(key)
    check_fraction("delta", delta)
    budget = DEFAULT_BUDGET if max_queries is None else check_budget(max_queries)
    if is_within_reach(oracle, t, budget):
        best, queries = solve_exactly(oracle, t)
        return certificate(float(best.error) - _REPLICATE_ROUNDING * oracle.random, queries, exact=True)
    asker = Asker(jax.random.fold_in(key, _STREAM), oracle, budget)
    if asker.left == 0:
        bound = 0.0
    elif t == 1 or (asker.k <= _MOST_IN_ONE_TABLE and is_quick(asker.k, t)):
        bound = bound_by_one_table(asker, t, float(delta))
    else:
        bound = bound_after_pilot(asker, t, float(delta))
    return certificate(bound, asker.queries)


def certificate(bound: float, queries: int, exact: bool = False) -> Certificate:
    nearest = np.float32(max(bound, 0))
    below = nearest if float(nearest) <= bound else np.nextafter(nearest, np.float32(0))
    return Certificate(jnp.asarray(below), QueryCount.of(queries), jnp.asarray(np.bool(exact)))


def bound_by_one_table(asker: Asker, t: int, delta: float) -> float:
    """The best tree makes at least as many mistakes on a uniform sample as the best tree for that sample does."""
    variables = np.arange(asker.k if t > 1 else 0)
    table = np.zeros((2, 1 << len(variables)), np.int64)
    while asker.left:
        table += Sample.draw(asker, min(asker.left, _BATCHES_AT_ONCE * asker.batch)).table(WHOLE, variables)
    return rate_at_least(int(least_mistakes(table[..., None], t)[0]), int(table.sum()), delta)


def bound_after_pilot(asker: Asker, t: int, delta: float) -> float:
    """The larger of the bounds by blocks and by duality, leaving out one that the pilot shows to be hopeless."""
    layouts = try_layouts(asker, t, estimate_influences(asker, min(asker.budget // 8, _PILOT_PER_VARIABLE * asker.k)))
    witnesses = try_witnesses(asker, t, asker.budget // 32)
    bound, share = 0.0, 3 * asker.left // 4
    promised = max((layout.forecast(asker.left, delta) for layout in layouts), default=0.0)
    witness = max(witnesses, key=lambda witness: witness.forecast(t, share, delta / 2), default=None)
    if witness and witness.forecast(t, share, delta / 2) > promised:
        delta /= 2
        bound = bound_by_duality(asker, witness, t, share, delta)
    if layout := choose_layout(asker, layouts, delta, bound):
        bound = max(bound, bound_by_blocks(asker, layout, delta))
    return bound
