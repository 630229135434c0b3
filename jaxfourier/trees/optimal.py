"""`optimal_tree`: the exact best tree, from every point."""

from collections import defaultdict
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier.core.bits import every_point
from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.status import Status
from jaxfourier.core.watching import watcher
from jaxfourier.kernels.bits import WORD
from jaxfourier.kernels.subcubes import least_mistakes
from jaxfourier.kernels.subcubes.layers import cost
from jaxfourier.oracles.base import Oracle
from jaxfourier.trees.asking import USUAL_BATCH, Sampler, check_problem, variables_read
from jaxfourier.trees.nested import as_decision_tree, renamed
from jaxfourier.trees.result import OptimalTree, TreeFit, float32_below
from jaxfourier.trees.subcubes import BestTrees

_MOST_SUMS = 10**11
_SUMS_IN_PASSING = 2 * 10**10  # for `fit_tree` and `certify`, which have another way
_MOST_BYTES = 2 << 30
_REPLICATE_ROUNDING = 2e-6  # a table's replicates are drawn with float32 odds, and summed in float32


def optimal_tree(oracle: Oracle, *, t: int) -> OptimalTree:
    """The tree with at most `t` leaves that errs least, exactly: `error` is opt_t. Of several, one of the smallest.

    It asks every point, and its time grows as 3**n. At t = 16 it takes up to 17 inputs, or a circuit's output
    that is wired to so many, and refuses more before asking anything. It cannot be traced.

    Args:
        oracle: Its labels must be +1 and -1, and fixed, or a table's replicates.
        t: The most leaves.

    Returns:
        `.tree`, `.predict(x)` and `.error`.

    >>> from jaxfourier import from_table
    >>> optimal_tree(from_table([1, 1, 1, -1, 1, -1, -1, -1]), t=4)
    OptimalTree(error=0.1250, leaves=4)
    """
    t = check_problem("optimal_tree", oracle, t)
    if oracle.without_noise().random:
        raise ValueError("an oracle with random labels has no exact best tree: use fit_tree, and certify to bound it")
    k = len(variables_read(oracle))
    if not _fits(k, t, _MOST_SUMS, oracle.random):
        most = max(fewer for fewer in range(LARGEST_DENSE_N + 1) if _fits(fewer, t, _MOST_SUMS, oracle.random))
        raise ValueError(
            f"the exact best tree with {t:,} leaves cannot fit: the oracle reads {k:,} inputs, and the limit is "
            f"{most}. Use fit_tree for a good tree, and certify to bound the best one's error"
        )
    best = exact_fit(table_sampler(oracle), oracle, t)
    return OptimalTree(best.tree, best.error)


def is_within_reach(oracle: Oracle, t: int, budget: float) -> bool:
    """Whether the exact answer is known after `budget` queries and a few seconds."""
    k = len(variables_read(oracle))
    return not oracle.without_noise().random and _fits(k, t, _SUMS_IN_PASSING, oracle.random) and 1 << k <= budget


def is_quick(k: int, t: int) -> bool:
    """Whether a table of counts on k variables takes only a few seconds."""
    return _fits(k, t, _SUMS_IN_PASSING, fractions=False)


def table_sampler(oracle: Oracle, confirming: bool = True) -> Sampler:
    """For asking the mean label at every point, once, and with `confirming` a few of a Python function's twice."""
    points = 1 << len(variables_read(oracle))
    bound = 1.0 if oracle.random else None
    sampler = Sampler(jax.random.key(0), oracle.without_noise(), points, bound, oracle.repeats * confirming)
    sampler.batch = max(sampler.batch, min(points, USUAL_BATCH)) if points >= WORD else points
    return sampler


def exact_fit(sampler: Sampler, oracle: Oracle, t: int, spent: int = 0) -> TreeFit:
    """The best tree, from a `table_sampler`. `spent` counts the queries before."""
    means, kept = without_idle_variables(sampler.label(every_point(sampler.k)))
    sampler.confirm()
    best = BestTrees(label_weights(means), t)
    tree = as_decision_tree(renamed(best.tree(t), sampler.variables[kept]), oracle)
    opt = best.mistakes[-1] / len(means)
    error, bound = jnp.asarray(np.float32(opt)), float32_below(opt - _REPLICATE_ROUNDING * oracle.random)
    ending = jnp.int32(Status.CONVERGED), bound, jnp.asarray(np.True_)
    return TreeFit(tree, error, (error, error), QueryCount.of(spent + sampler.queries), *ending)


def least_errors(tables: Sequence[np.ndarray], t: int) -> list[np.ndarray]:
    """For each table of mean labels, opt_1, opt_2, ... up to opt_t, or until a tree can tell all points apart."""
    alike: dict[tuple[int, np.dtype], dict[int, np.ndarray]] = defaultdict(dict)
    for number, table in enumerate(tables):
        weights = label_weights(without_idle_variables(table)[0])
        alike[weights.shape[1], weights.dtype][number] = weights
    errors: dict[int, np.ndarray] = {}
    for (points, _), group in alike.items():
        numbers, size = list(group), 1 + _SUMS_IN_PASSING // cost(points.bit_length() - 1, t).sums
        for some in (numbers[first : first + size] for first in range(0, len(numbers), size)):
            watcher().on_step("finding the best trees")
            mistakes = least_mistakes(np.stack([group[number] for number in some], axis=2), t)
            errors.update(zip(some, mistakes.T / points, strict=True))
    return [errors[number] for number in range(len(tables))]


def label_weights(means: np.ndarray) -> np.ndarray:
    """Each point's chance of the label +1, and of -1. They are whole numbers where the labels are fixed."""
    minus = (means < 0).astype(np.uint8) if (np.abs(means) == 1).all() else (1 - means.astype(float)) / 2
    return np.stack([1 - minus, minus])


def without_idle_variables(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The table on only the variables that it depends on, and those. No tree gains by reading another."""
    kept: list[int] = []
    for variable in range(len(table).bit_length() - 1):
        low, high = table.reshape(-1, 2, 1 << len(kept)).swapaxes(0, 1)
        if np.array_equal(low, high):
            table = low.ravel()
        else:
            kept.append(variable)
    return table, np.array(kept, int)


def _fits(k: int, t: int, sums: int, fractions: bool) -> bool:
    if k > LARGEST_DENSE_N:
        return False
    width = 8 if fractions else 1  # counts are mostly single bytes
    needs = cost(k, t)
    return needs.sums * width <= sums and 2 * needs.cells * width <= _MOST_BYTES
