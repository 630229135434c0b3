"""What a sweep would cost on an H100. Every figure here is modelled, and none is measured.

The scheduler runs a real sweep on the CPU, with an accelerator's segments, and each lane counts the turns of its loops.
Each segment is also compiled for an H100, at its width. It costs its kernels, times the turns of its slowest lane.
"""

import collections
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from experiments.benchmarks.h100 import compile_for_h100
from experiments.benchmarks.traffic import Cost, Program
from experiments.benchmarks.turns import counted
from experiments.tables import Row
from experiments.targets import EPS, noisy_tree
from jaxfourier.core.programs import program
from jaxfourier.sweeps import segments
from jaxfourier.sweeps.grid import make_grid
from jaxfourier.sweeps.groups import make_groups
from jaxfourier.sweeps.lanes import Lanes, Scheduler
from jaxfourier.sweeps.segments import Piece

_MEMORY = 30 << 30  # half of what JAX takes of an H100's


def _counting(piece: Piece, store: Any, *arguments: Any) -> Any:
    def work(*lane: Any) -> Any:
        (changed, report), turns = counted(piece)(*lane)
        return changed, (report, turns)

    return segments.over_lanes(work, False, store, *arguments)


def _on_h100(piece: Piece, store: Any, *arguments: Any) -> Any:
    return segments.over_lanes(lambda *lane: counted(piece)(*lane)[0], True, store, *arguments)


class Ledger:
    def __init__(self) -> None:
        self.costs: dict[tuple[str, str], Cost] = collections.defaultdict(Cost)  # by piece and source
        self.taken, self.needed = collections.Counter[Any](), collections.Counter[Any]()  # by piece and loop
        self.calls, self.memory = collections.Counter[str](), 0
        self._programs: dict[tuple[Piece, int, int], Program] = {}

    def idling(self, inner: bool) -> float:
        """Steps taken over steps needed: in the segments, or in the loops within them."""
        taken, needed = (
            sum(n for key, n in steps.items() if bool(key[1]) == inner) for steps in (self.taken, self.needed)
        )
        return taken / needed

    def execute(self, piece: Piece, store: Any, lanes: np.ndarray, count: Any, shared: Any, own: Any) -> Any:
        size, width = len(next(iter(store.values()))), len(lanes)
        if (piece, size, width) not in self._programs:
            compiled = compile_for_h100(
                functools.partial(_on_h100, piece), store, lanes, count, shared, own, donate=(0,)
            )
            use = compiled.memory_analysis()
            self.memory = max(self.memory, use.argument_size_in_bytes + use.temp_size_in_bytes)
            self._programs[piece, size, width] = Program(compiled.as_text())
        # On the CPU one program serves every width.
        lanes, own = jax.tree.map(lambda a: a[np.minimum(np.arange(size), width - 1)], (lanes, own))
        store, (reports, turns) = program(_counting, donate=(1,))(piece, store, lanes, count, shared, own)
        turns, name = {loop: np.asarray(counts)[:count] for loop, counts in turns.items()}, _name(piece)
        compiled = self._programs[piece, size, width]
        for source, cost in compiled.costs({loop: int(counts.max()) for loop, counts in turns.items()}):
            self.costs[name, source] += cost
        self.costs[name, "host"] += Cost(waits=1)
        self.calls[name] += 1
        # XLA drops some loops, and knows the length of others.
        for loop, counts in {"": np.ones(count, int), **{loop: turns[loop] for loop in compiled.counted_loops}}.items():
            self.taken[name, loop] += width * int(counts.max())
            self.needed[name, loop] += int(counts.sum())
        return store, reports


def _name(piece: Piece) -> str:
    phases = list(piece.shape.learner.phases)
    in_phase = piece.function in (segments.ask, segments.step)
    return piece.function.__name__ + (f" {phases[piece.settings[-1]]}" if in_phase else "")


def model_sweep(runs: int) -> Ledger:
    """`flips`, with all its runs in flight at once."""
    unset = dict.fromkeys(["delta", "mode", "max_queries", "plan", "prove", "exact", "keep"])
    grid = make_grid(noisy_tree(64, 16, 0.1), seeds=range(runs), t=16, eps=EPS, learner="agnostic", **unset)
    (group,), ledger, claims = make_groups(grid, np.ones(runs, bool)), Ledger(), iter(range(runs))
    modelled = type("Modelled", (Lanes,), {"execute": staticmethod(ledger.execute)})
    segments_run = Scheduler(group, runs, True, _MEMORY, modelled).run(
        lambda most: np.fromiter(itertools.islice(claims, most), int)
    )
    assert sum(len(finished.runs) for finished in segments_run if finished) == runs
    return ledger


def against_marks(runs: int = 4096) -> Iterator[Row]:
    ledger = model_sweep(runs)
    total = sum(ledger.costs.values(), Cost())
    for figure, value, mark in [
        ("memory traffic for each run, GB", total.bytes / runs / 1e9, 0.6),
        ("kernel launches", round(total.launches), 10_000),
        ("waits", round(total.waits), 500),
        ("segments that lanes take, over those that they need", ledger.idling(inner=False), 1.25),
        ("the same for the turns of inner loops", ledger.idling(inner=True), 1.25),
    ]:
        yield {"figure": figure, "modelled": value, "mark": mark, "met": value <= mark}
    rate = 60 * runs / total.seconds
    yield {"figure": "runs a minute", "modelled": rate, "mark": 200_000, "met": rate >= 200_000}
    yield {"figure": "peak memory, GB", "modelled": ledger.memory / 1e9, "mark": "", "met": ""}
    for name, calls in ledger.calls.items():
        megabytes = sum(cost.bytes for (piece, _), cost in ledger.costs.items() if piece == name) / runs / 1e6
        yield {"figure": f"{name}, in {calls} segments: MB for each run", "modelled": megabytes, "mark": "", "met": ""}
