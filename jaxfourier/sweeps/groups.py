"""The runs that can share programs, and doing a run alone where it cannot be traced."""

import functools
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxfourier.core.asking import BadLabel
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.status import Status
from jaxfourier.core.watching import watcher, watching
from jaxfourier.fourier.points import Points
from jaxfourier.learners.agnostic import goal_of, run_plan
from jaxfourier.learners.method import Method
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.queries import query_learn
from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps.grid import TREE, Grid, Setting, Target, oracle_for
from jaxfourier.sweeps.results import Finished
from jaxfourier.sweeps.scoring import Scorer, clean_samples, numbers_of
from jaxfourier.trees.fitting import fit_tree


@dataclass(frozen=True, eq=False)
class Group:
    grid: Grid
    scorer: Scorer
    runs: np.ndarray
    target: Target
    digest: str | None  # None if the target cannot be traced
    learner: Method | None  # None if the runs cannot go in lanes
    clean_samples: int

    def starts(self, runs: np.ndarray) -> tuple[Any, ...]:
        """The seed, the goal and the budget of each."""
        settings, seeds = self.grid.locate(runs)
        distinct, places = np.unique(settings, return_inverse=True)
        return seeds, *jax.tree.map(lambda *values: np.stack(values)[places], *map(self._start, distinct))

    def _start(self, number: int) -> tuple[Any, QueryCount]:
        setting, plan = self.grid.settings[number], self.grid.plans[number]
        assert plan
        halves: Any = np.array(divmod(min(plan.max_queries, 2**63 - 1), 2**32), np.uint32)
        return goal_of(plan, setting.t, setting.eps), QueryCount(*halves)

    def run_alone(self, run: int) -> Finished:
        number, seed = self.grid.locate(run)
        setting, plan, key = self.grid.settings[number], self.grid.plans[number], jax.random.key(int(seed))
        oracle, on_step = oracle_for(self.target, key), watcher().on_step
        if oracle.n != setting.n:
            raise ValueError(
                f"a target must have the same n for every seed, but has {setting.n} and, for seed {seed}, {oracle.n}"
            )
        with watching() as watch:
            watch.on_step = on_step
            try:
                result = self._learn(key, oracle, setting, plan)
                numbers = numbers_of(result, oracle, key, self.clean_samples)
            except BadLabel:
                result, numbers = None, {"queries": watch.queries, "status": Status.BAD_ORACLE}
        return self.scorer.finished(np.array([run]), numbers, [jax.device_get(result)])

    def _learn(self, key: Array, oracle: Oracle, setting: Setting, plan: Plan | None) -> Any:
        if plan:
            return run_plan(key, oracle, plan, setting.t, setting.eps)
        options: dict[str, Any] = {"eps": setting.eps, "delta": self.grid.delta, "max_queries": setting.max_queries}
        if setting.learner == TREE:
            return fit_tree(key, oracle, t=int(setting.t), prove=self.grid.prove, **options)
        return query_learn(key, oracle, leaves=int(setting.t), **options)


def make_groups(grid: Grid, missing: np.ndarray) -> list[Group]:
    # A Partial is a pytree: its function is static and its arguments are traced.
    targets = {name: f if isinstance(f, Oracle | Partial) else Partial(f) for name, f in grid.targets.items()}
    examine, scorer, grouped = functools.cache(lambda name: _examine(targets[name])), Scorer(grid), defaultdict(list)
    for number, lacking in enumerate(missing.reshape(len(grid.settings), -1)):
        if lacking.any():
            setting, plan = grid.settings[number], grid.plans[number]
            digest, random = examine(setting.target)
            method = plan.method if plan and digest is not None else None
            learner = method.suited_to(random, traced=False) if isinstance(method, Method) else None
            samples = clean_samples(setting.eps, plan.delta if plan else grid.delta)
            grouped[setting.target, digest, learner, samples].append(number * len(lacking) + np.flatnonzero(lacking))
    return [Group(grid, scorer, np.concatenate(runs), targets[key[0]], *key[1:]) for key, runs in grouped.items()]


def _examine(target: Target) -> tuple[str | None, bool]:
    """A digest of what a target's function computes now, or None if it cannot be traced; and whether it is random."""
    if isinstance(target, Oracle):
        return "" if target.traceable else None, target.random
    is_random = []

    def ask(target: Target, key: Array) -> Array | None:
        oracle = oracle_for(target, key)
        is_random.append(oracle.random)
        return oracle.label(Points(jnp.zeros((oracle.n, 1), jnp.uint32), 1), key) if oracle.traceable else None

    try:
        program = jax.make_jaxpr(ask)(target, jax.random.key(0))
    except (TypeError, ValueError):  # it needs the value of its key, or of an argument
        return None, False
    if not program.out_avals:
        return None, False
    digest = hashlib.sha256(str(program).encode())
    for constant in program.consts:
        is_key = jnp.issubdtype(constant.dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return digest.hexdigest(), is_random[0]
