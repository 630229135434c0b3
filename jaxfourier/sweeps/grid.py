"""The runs of a sweep: each setting with each seed."""

import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxfourier.core.checks import (
    check_budget,
    check_eps,
    check_fraction,
    check_integer,
    check_leaves,
    check_searchable,
    check_t,
)
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.agnostic import choose_plan
from jaxfourier.learners.plans import DEFAULT_DELTA, Plan
from jaxfourier.learners.textbook import Textbook
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.oracles.noise import averaged
from jaxfourier.sweeps.learners import AGNOSTIC, QUERY, TREE, Choice, by_name
from jaxfourier.sweeps.params import check_taken, combinations
from jaxfourier.trees.problem import is_quick
from jaxfourier.trees.search import LEAST_BUDGET

Target = Oracle | Callable[..., Oracle]
Plans = Plan | Mapping[str, Plan | None] | None
SOLE_TARGET = "target"
Params = tuple[tuple[str, int | float], ...]  # by name, in order
_LARGEST_EXACT_N = 20
_MOST_RUNS = 10**7  # their rows are held in memory, and take a few gigabytes as records


class Setting(NamedTuple):
    target: str
    n: int
    t: float
    eps: float
    mode: str | None  # this and `plan` are the agnostic learner's alone
    max_queries: int | None
    learner: str
    plan: str | None
    params: Params = ()

    def as_columns(self) -> dict[str, Any]:
        columns = self._asdict()
        params = dict(columns.pop("params"))
        return params | columns


@dataclass(frozen=True)
class Grid:
    """Run number r has setting `r // len(seeds)` and seed `seeds[r % len(seeds)]`."""

    targets: Mapping[str, Target]
    learners: Mapping[str, Choice]
    settings: tuple[Setting, ...]
    plans: tuple[Plan | None, ...]  # for each setting, the plan that `agnostic_learn` would use
    seeds: np.ndarray
    given_plans: Mapping[str, Plan | None]  # by the names in the settings
    delta: float
    prove: bool
    exact: bool
    keep: bool

    @property
    def size(self) -> int:
        return len(self.settings) * len(self.seeds)

    def locate(self, runs: Any) -> tuple[Any, Any]:
        """The numbers of their settings, and their seeds."""
        return runs // len(self.seeds), self.seeds[runs % len(self.seeds)]


def oracle_for(target: Target, key: Array, params: Mapping[str, Any]) -> Oracle:
    oracle = target if isinstance(target, Oracle) or not callable(target) else target(key, **params)
    check_oracle(oracle)
    return oracle  # type: ignore[return-value]


def kind_of(plan: Plan | None) -> str:
    """What the records call a plan that has no name."""
    if plan is None or not isinstance(plan.method, Textbook):
        return "default"
    return "provable" if plan.method.proven else "textbook"


def make_grid(
    oracle: Any,
    *,
    seeds: Any,
    t: Any,
    eps: Any,
    delta: float | None,
    mode: Any,
    max_queries: Any,
    plan: Plans,
    learner: Any,
    params: Any,
    prove: bool | None,
    exact: bool,
    keep: bool,
) -> Grid:
    """Checks every setting, so that nothing is refused after hours of running."""
    targets, seed_array = _named("target", oracle, SOLE_TARGET), _check_seeds(seeds)
    named_plans = _named("plan", plan, kind_of(plan if isinstance(plan, Plan) else None))
    ts = _values("t", t, check_t, float)
    epss = _values("eps", eps, check_eps, float)
    modes = _values("mode", mode, lambda value: None, lambda value: value)
    learners, axes = _named("learner", by_name(learner), ""), combinations(params, _MOST_RUNS // len(seed_array))
    budgets = _values(
        "max_queries", max_queries, lambda v: v is None or check_integer("max_queries", v, 1), lambda v: v and int(v)
    )
    if AGNOSTIC not in learners.values() and (plan is not None or modes not in ([None], ["sparse"])):
        raise ValueError("mode and plan belong to the agnostic learner: leave them out, or add 'agnostic' to learner")
    if all(map(callable, learners.values())) and (budgets != [None] or prove):
        raise ValueError("a learner of your own gets only t and eps: give it max_queries and prove in its function")
    if delta is not None:
        check_fraction("delta", delta)
    plans: dict[Setting, Plan | None] = {}
    for (name, target), values in itertools.product(targets.items(), axes):
        first = _first_oracle(name, target, values, int(seed_array[0]))
        if exact:
            _check_exact(name, first, int(max(ts)))
        for one, choice in learners.items():
            ways = itertools.product(named_plans, modes) if choice == AGNOSTIC else [(None, None)]
            own_budgets = [None] if callable(choice) else budgets
            for (plan_name, one_mode), budget, one_t, one_eps in itertools.product(ways, own_budgets, ts, epss):
                setting, chosen = Setting(name, first.n, one_t, one_eps, None, budget, one, plan_name, values), None
                if choice == AGNOSTIC:
                    chosen = choose_plan(first, one_t, one_eps, delta, one_mode, budget, named_plans[plan_name], prove)
                elif not callable(choice):
                    _check_other(choice, setting)
                plans[setting._replace(mode=chosen.mode if chosen else None)] = chosen
        _check_runs(len(plans) * len(seed_array))
    if isinstance(plan, Plan):
        delta, prove = plan.delta, plan.prove
    return Grid(
        targets=targets,
        learners=learners,
        settings=tuple(plans),
        plans=tuple(plans.values()),
        seeds=seed_array,
        given_plans=named_plans if AGNOSTIC in learners.values() else {},
        delta=float(delta or DEFAULT_DELTA),
        prove=bool(prove),
        exact=bool(exact),
        keep=bool(keep),
    )


def _first_oracle(name: str, target: Target, params: Params, seed: int) -> Oracle:
    check_taken(name, target, dict(params))
    oracle = oracle_for(target, jax.random.key(seed), dict(params))
    if dict(params).get("n", oracle.n) != oracle.n:
        raise ValueError(
            f"the column n is the number of inputs, which is {oracle.n} for {name!r}: rename the parameter n"
        )
    return oracle


def _named(what: str, given: Any, sole_name: str) -> dict[Any, Any]:
    named = dict(given) if isinstance(given, Mapping) else {sole_name: given}
    if not named:
        raise ValueError(f"there are no {what}s: give one, or a dict of them by name")
    for name in named:
        if not (isinstance(name, str) and name and name.isprintable()):
            raise ValueError(f"a {what}'s name must be one line of printable text, not {name!r}")
    return named


def _check_other(word: str, setting: Setting) -> None:
    if not setting.t.is_integer():
        raise ValueError(f"the {word} learner takes t as a number of leaves: give a whole one, not {setting.t}")
    if word == QUERY:
        check_searchable(setting.n)
    if word == TREE and not is_quick(setting.n, int(setting.t)):
        check_leaves(setting.t)
    if setting.max_queries is not None:
        least = min(LEAST_BUDGET, 1 << setting.n) if word == TREE else 2 * WORD
        check_budget(setting.max_queries, least, f"the {word} learner cannot both fit and measure")


def _check_exact(name: str, oracle: Oracle, t: int) -> None:
    if averaged(oracle).random:
        raise ValueError(f"the mean labels of the random target {name!r} are not known: leave out exact")
    # Fractions take as long as two more inputs do.
    most = max(n for n in range(_LARGEST_EXACT_N + 1) if n == 0 or is_quick(n + 2 * oracle.random, t))
    if oracle.n > most:
        raise ValueError(
            f"exact finds the best tree from all 2**n points, which at t = {t} allows {most} inputs, and the target "
            f"{name!r} has {oracle.n}: leave out exact, and use prove to bound the best tree's error"
        )


def _values(name: str, given: Any, check: Callable[[Any], Any], convert: Callable[[Any], Any]) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    values = list(given) if several else [given]
    if not values:
        raise ValueError(f"{name} is an empty list: give at least one value")
    for value in values:
        check(value)
    return [convert(value) for value in values]


def _check_runs(runs: int) -> None:
    if runs > _MOST_RUNS:
        raise ValueError(
            f"that is more than the {_MOST_RUNS:,} runs that one sweep may have: use fewer seeds, or share them "
            "among several folders"
        )


def _check_seeds(seeds: Any) -> np.ndarray:
    if isinstance(seeds, numbers.Integral):
        raise ValueError(f"seeds must be a list: range({seeds}) for that many, or [{seeds}] for that one")
    if isinstance(seeds, range):
        _check_runs(len(seeds[: _MOST_RUNS + 1]))
    elif isinstance(seeds, Iterable) and not isinstance(seeds, Sized):
        seeds = list(itertools.islice(seeds, _MOST_RUNS + 1))
    array = np.asarray(seeds)
    if array.ndim != 1 or len(array) == 0 or array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= 2**32:
        raise ValueError("seeds must be a list of at least one integer, each from 0 to 2**32 - 1, such as range(64)")
    return array[np.sort(np.unique(array, return_index=True)[1])].astype(np.uint32)
