"""Runs that are each one traced function, from the target to the row: the paper's loop, or a learner of one's own."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxfourier.learners.textbook import Textbook, run_traced
from jaxfourier.sweeps import segments
from jaxfourier.sweeps.grid import Target
from jaxfourier.sweeps.groups import Group
from jaxfourier.sweeps.lanes import Claim
from jaxfourier.sweeps.learners import ByMethod, Given
from jaxfourier.sweeps.packing import Row
from jaxfourier.sweeps.recipes import Recipe
from jaxfourier.sweeps.results import Finished
from jaxfourier.sweeps.scoring import Scoring

_SIZES = 1, 4, 16, 64, 256  # few, since each is compiled apart. A function's needs are unknown, so not thousands
_CPU_SIZE = 64
_PATIENCE = 0.25  # seconds. On a CPU, calls take more runs until they last this long, which Ctrl-C has to wait


@dataclass(frozen=True)
class _Whole:
    recipe: Recipe
    scoring: Scoring

    def __call__(self, active: Any, row: Row, target: Target, given: Given) -> tuple[Row, Any]:
        key, oracle = self.recipe.problem(target, given)
        learn, measuring = self.recipe.learn, 0
        if isinstance(learn, ByMethod) and isinstance(learn.method, Textbook):
            result, measuring = run_traced(learn.method, oracle, key, given.goal)
        else:
            result = learn(key, oracle, given)
        return {}, self.scoring.score(result, (measuring, 0), oracle, key)


def batch_size_for(runs: int, side_by_side: bool) -> int:
    return next((size for size in _SIZES if size >= runs), _SIZES[-1]) if side_by_side else _CPU_SIZE


def in_batches(group: Group, size: int, side_by_side: bool, claim: Claim) -> Iterator[Finished]:
    assert group.way.recipe
    over_runs = segments.side_by_side if side_by_side else segments.one_by_one
    whole, count = _Whole(group.way.recipe, group.way.scoring), size if side_by_side else 1
    while len(runs := claim(count)):
        began, given = time.perf_counter(), group.given(np.resize(runs, size))
        report = jax.device_get(_run(over_runs, whole, np.arange(size) < len(runs), group.target, given))
        count = min(2 * count, size) if time.perf_counter() - began < _PATIENCE else count
        yield group.scorer.finished_together(runs, *jax.tree.map(lambda a, runs=runs: a[: len(runs)], report))


@jax.jit(static_argnums=(0, 1))  # with XLA's full optimiser, since the work may be a user's and not in kernels
def _run(over_runs: Any, whole: _Whole, chosen: Any, target: Target, given: Given) -> Any:
    return over_runs(whole, {}, chosen, target, given)[1]
