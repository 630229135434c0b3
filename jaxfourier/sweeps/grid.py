"""The runs of a sweep: each setting with each seed."""

import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxfourier.core.checks import check_budget, check_fraction, check_t
from jaxfourier.learners.agnostic import choose_plan
from jaxfourier.learners.plans import Plan
from jaxfourier.oracles.base import Oracle, check_oracle

Target = Oracle | Callable[[Array], Oracle]
SOLE_TARGET = "target"


class Setting(NamedTuple):
    target: str
    n: int
    t: float
    eps: float
    mode: str
    max_queries: int | None


@dataclass(frozen=True)
class Grid:
    """Run number r has setting `r // len(seeds)` and seed `seeds[r % len(seeds)]`."""

    targets: Mapping[str, Target]
    settings: tuple[Setting, ...]
    plans: tuple[Plan, ...]  # for each setting, the plan that `agnostic_learn` would use
    seeds: np.ndarray
    given_plan: Plan | None

    @property
    def size(self) -> int:
        return len(self.settings) * len(self.seeds)


def oracle_for(target: Target, key: Array) -> Oracle:
    oracle = target if isinstance(target, Oracle) or not callable(target) else target(key)
    check_oracle(oracle)
    return oracle  # type: ignore[return-value]


def make_grid(
    oracle: Any, seeds: Any, t: Any, eps: Any, delta: float | None, mode: Any, max_queries: Any, plan: Plan | None
) -> Grid:
    """Checks every setting, so that nothing is refused after hours of running."""
    targets = dict(oracle) if isinstance(oracle, Mapping) else {SOLE_TARGET: oracle}
    if not targets:
        raise ValueError("there are no targets: give an oracle, or a dict of named oracles")
    for name in targets:
        if not (isinstance(name, str) and name and name.isprintable()):
            raise ValueError(f"a target's name must be one line of printable text, not {name!r}")
    seed_array = _check_seeds(seeds)
    ts = _values("t", t, check_t, float)
    epss = _values("eps", eps, lambda value: check_fraction("eps", value), float)
    modes = _values("mode", mode, lambda value: None, lambda value: value)
    budgets = _values("max_queries", max_queries, lambda v: v is None or check_budget(v), lambda v: v and int(v))
    plans = {}
    for name, target in targets.items():
        first = oracle_for(target, jax.random.key(int(seed_array[0])))
        for one_mode, budget, one_t, one_eps in itertools.product(modes, budgets, ts, epss):
            chosen = choose_plan(first, one_t, one_eps, delta, one_mode, budget, plan)
            plans[Setting(name, first.n, one_t, one_eps, chosen.mode, budget)] = chosen
    return Grid(targets, tuple(plans), tuple(plans.values()), seed_array, plan)


def _values(name: str, given: Any, check: Callable[[Any], Any], convert: Callable[[Any], Any]) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    values = list(given) if several else [given]
    if not values:
        raise ValueError(f"{name} is an empty list: give at least one value")
    for value in values:
        check(value)
    return [convert(value) for value in values]


def _check_seeds(seeds: Any) -> np.ndarray:
    if isinstance(seeds, numbers.Integral):
        raise ValueError(f"seeds must be a list: range({seeds}) for that many, or [{seeds}] for that one")
    array = np.asarray(seeds if hasattr(seeds, "__len__") or not isinstance(seeds, Iterable) else list(seeds))
    if array.ndim != 1 or len(array) == 0 or array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= 2**32:
        raise ValueError("seeds must be a list of at least one integer, each from 0 to 2**32 - 1, such as range(64)")
    return array[np.sort(np.unique(array, return_index=True)[1])].astype(np.uint32)
