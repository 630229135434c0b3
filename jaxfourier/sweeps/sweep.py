"""`sweep`: do the runs that are missing, and record each chunk as it finishes."""

import os
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.core.status import RUNNING
from jaxfourier.learners.plans import Plan
from jaxfourier.sweeps import hosts
from jaxfourier.sweeps.batching import Runner, make_runner
from jaxfourier.sweeps.grid import Grid, Target, make_grid
from jaxfourier.sweeps.progress import run_counter
from jaxfourier.sweeps.results import Sweep, no_outcomes, records
from jaxfourier.sweeps.store import Store, open_store


def sweep(
    oracle: Target | Mapping[str, Target],
    *,
    seeds: Iterable[int],
    t: Any,
    eps: Any,
    delta: float | None = None,
    mode: Any = None,
    max_queries: Any = None,
    plan: Plan | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Sweep:
    """Run `agnostic_learn` for every target, `mode`, `max_queries`, `t`, `eps` and seed, on every device.

    Those four take one value or a list. Seed s means `jax.random.key(s)`. `oracle` may be a dict of named
    targets, and a target may be a function from that key to an oracle, for a new one with each seed.

    With `out`, records reach `out/results.csv` as they finish, and the same call again, with the same seeds
    or more, does only what is missing. Under `jax.distributed`, every process makes the same call.

    >>> from jaxfourier import from_table
    >>> runs = sweep(from_table([1, 1, 1, -1]), seeds=range(2), t=[1, 2], eps=0.05, mode="dense")
    >>> [(record["t"], record["seed"], record["error"]) for record in runs.to_records()][2:]
    [(2.0, 0, 0.0), (2.0, 1, 0.0)]
    """
    grid = make_grid(oracle, seeds, t, eps, delta, mode, max_queries, plan)
    outcomes = no_outcomes(grid.size)
    with ExitStack() as stack:
        store = None
        if out is not None:
            store = _resume(stack, Path(out), grid, outcomes)
            outcomes = hosts.from_leader(outcomes)
        missing = outcomes["status"] == RUNNING
        count = stack.enter_context(run_counter(grid.size - int(missing.sum()), grid.size))
        for runs, finished in stack.enter_context(closing(_run_chunks(grid, missing))):
            outcomes[runs] = finished
            if store:
                store.append(records(grid, outcomes, runs.tolist()))
            count(len(runs))
    return Sweep(grid, outcomes)


def _resume(stack: ExitStack, folder: Path, grid: Grid, outcomes: np.ndarray) -> Store | None:
    """Only the leader touches the folder. If it is refused, the others stop too rather than wait."""
    store, opened = None, False
    try:
        if hosts.is_leader():
            store = stack.enter_context(open_store(folder, grid))
            store.read_into(outcomes, grid)
        opened = True
    finally:
        opened = bool(hosts.from_leader(np.array([opened], np.uint32))[0])
    if not opened:
        raise ValueError(f"process 0 could not use {folder}: its own error says why")
    return store


def _run_chunks(grid: Grid, missing: np.ndarray) -> Generator[tuple[np.ndarray, np.ndarray], None, None]:
    """Run numbers with their outcomes. Runs stay in order of setting, so that a chunk's runs take about as long."""
    seeds = len(grid.seeds)
    groups = defaultdict(list)
    for index, (setting, plan) in enumerate(zip(grid.settings, grid.plans, strict=True)):
        groups[setting.target, plan].append(index)
    goals = np.array([(s.t, s.eps) for s in grid.settings], np.float32)
    for (name, _), settings in groups.items():
        wanted = np.concatenate([i * seeds + np.flatnonzero(missing[i * seeds : (i + 1) * seeds]) for i in settings])
        if len(wanted) == 0:
            continue
        runner = make_runner(grid.targets[name], grid.plans[settings[0]], len(wanted))
        yield from _in_chunks(runner, wanted, grid.seeds, goals)


def _in_chunks(
    runner: Runner, wanted: np.ndarray, seeds: np.ndarray, goals: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    def run_from(start: int) -> tuple[np.ndarray, np.ndarray]:
        runs = wanted[start : start + runner.chunk]
        setting, seed = np.divmod(np.pad(runs, (0, runner.chunk - len(runs)), "edge"), len(seeds))
        return runs, runner.run(seeds[seed], tuple(goals[setting].T))[: len(runs)]

    starts = range(0, len(wanted), runner.chunk)
    if runner.threads == 1:
        yield from map(run_from, starts)
        return
    yield run_from(0)  # alone, since it compiles
    with ThreadPoolExecutor(runner.threads) as threads:
        window = 32 * runner.threads  # `map` queues all that it is given
        for first in range(1, len(starts), window):
            yield from threads.map(run_from, starts[first : first + window])
