"""Runs in flight on one device. Between segments, the host groups the lanes that want the same work.

A finished run leaves its lane to a new one. A run that outgrows its arrays moves to a store of larger lanes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxfourier.core.programs import program
from jaxfourier.core.run import Run, begin
from jaxfourier.core.sizes import power_below
from jaxfourier.sweeps import segments
from jaxfourier.sweeps.grid import Target
from jaxfourier.sweeps.groups import Group
from jaxfourier.sweeps.learners import Given
from jaxfourier.sweeps.packing import Layout, Row
from jaxfourier.sweeps.recipes import Recipe
from jaxfourier.sweeps.results import Finished
from jaxfourier.sweeps.segments import FINISH, MOST_BATCHES, MOVE, RUN, START, Piece, Shape

MOST_LANES = 4096  # which keep the largest GPUs busy
_CPU_LANES = 16  # enough to hide the host's share of a segment, and few enough that a kill loses little
_UNKNOWN_MEMORY = 2 << 30  # bytes, for a CPU's thread, and for a device that does not say
# A step's working space: a fixed part for scoring guesses, and a multiple of the state. See the H100 model.
_WORKING_BYTES, _WORKING_STATES = 2 << 20, 16
_LADDER = 4  # between the sizes of stores, each of which is compiled apart
_ASKING_FIRST = 2  # lanes that have asked can join the next step. With 1 or 4, a sweep takes 6% more launches
Claim = Callable[[int], np.ndarray]  # takes up to so many new runs


class Lanes:
    """A store, and what the host knows of each lane: its run, the work that it wants, and for how many batches."""

    def __init__(self, shape: Shape, size: int) -> None:
        self.shape, self.store = shape, Row()
        self.runs, self.work, self.batches = np.zeros(size, int), np.full(size, START), np.zeros(size, int)

    def choose(self, may_start: bool) -> tuple[int, np.ndarray] | None:
        """The work that most lanes want, and those lanes."""
        kinds, counts = np.unique(self.work[(self.work != START) | may_start], return_counts=True)
        if not len(kinds):
            return None
        urgency = counts * np.where((kinds >= 0) & (kinds % 2 == 0), _ASKING_FIRST, 1)
        if self.shape.side_by_side and not may_start:  # no run needs their lanes, so those that are ending wait for all
            phases = [*self.shape.learner.phases, "round"]
            ending = (kinds == FINISH) | (kinds >= 2 * phases.index("round"))
            urgency += np.where(ending, 0, urgency.max())
        work = int(kinds[urgency.argmax()])
        return work, np.flatnonzero(self.work == work)

    def call(self, piece: Piece, lanes: np.ndarray, shared: Any = None, own: Any = None) -> Any:
        """Starts one segment, and does not wait. `own` has a row for each of `lanes`, and the reports for all."""
        chosen = np.isin(np.arange(len(self.work)), lanes)
        own = jax.tree.map(lambda a: a[np.cumsum(chosen) - 1], own)
        self.store = self.store or program(segments.blank_store)(piece, shared, own)
        # The row of scalars is rewritten whole, and XLA would copy it first if it had to write over it.
        written = {name: self.store.pop(name) for name in list(self.store) if name.startswith(RUN) and name != RUN}
        # A step does not see the problem, so all targets share its program.
        others = {RUN: self.store[RUN]} if piece.function is segments.step else self.store
        arrays, reports = self.execute(piece, written, others, chosen, shared, own)
        self.store |= arrays
        return reports

    def execute(self, piece: Piece, *arguments: Any) -> tuple[Row, Any]:
        return program(segments.segment, donate=(1,))(piece, *arguments)

    def wait_for(self, reports: Any, lanes: np.ndarray) -> Any:
        return jax.tree.map(lambda a: a[lanes], jax.device_get(reports))

    def advance(self, piece: Piece, lanes: np.ndarray, shared: Any = None, own: Any = None) -> None:
        self.work[lanes], self.batches[lanes] = self.wait_for(self.call(piece, lanes, shared, own), lanes).T

    def ask(self, piece: Piece, lanes: np.ndarray, shared: Any) -> None:
        """Side by side, as many batches as all of them want. The host can tell what they then want, without waiting."""
        if not self.shape.side_by_side:
            self.advance(piece, lanes, shared)
            return
        batches = min(self.batches[lanes].min(), MOST_BATCHES)
        for _ in range(batches):
            self.call(piece, lanes, shared)
        self.batches[lanes] -= batches
        self.work[lanes] += self.batches[lanes] == 0

    def take_out(self, lane: int) -> tuple[Run, Row]:
        self.work[lane] = START
        return program(segments.take_out)(self.shape.layout, self.store, np.int32(lane))

    def put_in(self, lane: int, number: int, run: Run, problem: Row) -> None:
        put = program(segments.put_in, 2, donate=(2,))
        self.store, wants = put(self.shape, len(self.work), self.store, np.int32(lane), run, problem)
        self.runs[lane], (self.work[lane], self.batches[lane]) = number, np.asarray(wants)


class Scheduler:
    """Takes a group's runs through their segments. It yields after each one, with the runs that it finished, if any."""

    def __init__(self, group: Group, size: int, side_by_side: bool, memory: int, kind: type[Lanes] = Lanes) -> None:
        self._group, self._size, self._memory, self._kind = group, size, memory, kind
        self._first = first_shape(group, side_by_side)
        self._shared = group.target, _one_given(group)  # the second is only for its shapes
        self._moving: dict[tuple[Shape, int], list[tuple[int, int, Run, Row]]] = defaultdict(list)

    def run(self, claim: Claim) -> Iterator[Finished | None]:
        lanes = self._kind(self._first, self._size)
        for finished in self._drive(lanes, claim):
            yield finished
            if sum(map(len, self._moving.values())) >= self._size:
                yield from self._run_the_moved()
        lanes.store.clear()
        yield from self._run_the_moved()

    def _drive(self, lanes: Lanes, claim: Claim | None) -> Iterator[Finished | None]:
        group, shape, recipe = self._group, lanes.shape, self._group.way.recipe
        unstarted = len(group.runs)
        while choice := lanes.choose(may_start=claim is not None):
            (work, chosen), finished = choice, None
            if work == START:
                assert claim
                runs = claim(len(chosen))
                chosen, unstarted = chosen[: len(runs)], unstarted - len(runs)
                if len(runs):
                    lanes.runs[chosen] = runs
                    piece = Piece(segments.start, shape, (recipe,))
                    lanes.advance(piece, chosen, group.target, group.given(runs))
                if not len(runs) or not unstarted:
                    claim = None
            elif work == FINISH:
                finished = self._finish(lanes, chosen)
            elif work == MOVE:
                for lane in chosen:
                    run, problem = lanes.take_out(lane)
                    number, count = np.asarray(run.request).tolist()
                    self._moving[shape, number].append((count, int(lanes.runs[lane]), run, problem))
            elif work % 2:
                lanes.advance(Piece(segments.step, shape, (work // 2,)), chosen)
            else:
                lanes.ask(Piece(segments.ask, shape, (recipe, work // 2)), chosen, self._shared)
            yield finished

    def _finish(self, lanes: Lanes, chosen: np.ndarray) -> Finished:
        way = self._group.way
        piece = Piece(segments.finish, lanes.shape, (way.recipe, way.scoring))
        numbers, kept = lanes.wait_for(lanes.call(piece, chosen, self._shared), chosen)
        lanes.work[chosen] = START
        return self._group.scorer.finished_together(lanes.runs[chosen], numbers, kept)

    def _run_the_moved(self) -> Iterator[Finished | None]:
        """To their ends, in waves of one shape. A run is enlarged only when it has a lane, and the newest go first."""
        while self._moving:
            (shape, phase), waiting = next(reversed(self._moving.items()))
            waiting.sort(key=lambda entry: entry[0])
            lanes = None
            while waiting and (lanes is None or START in lanes.work):
                count, number, run, problem = waiting[-1]
                learner, state = shape.learner.make_room(run.state, list(shape.learner.phases)[phase], count)
                run = replace(run, state=state)
                larger = Shape(learner, Layout.of(RUN, run), shape.side_by_side)
                if lanes is None:
                    size = min(choose_lanes(larger, len(waiting), self._memory // 2), self._size)
                    lanes = self._kind(larger, size if shape.side_by_side else 1)
                if larger != lanes.shape:
                    break
                lanes.put_in(int(np.argmax(lanes.work == START)), number, run, problem)
                waiting.pop()
            if not waiting:
                del self._moving[shape, phase]
            assert lanes
            yield from self._drive(lanes, None)


def first_shape(group: Group, side_by_side: bool) -> Shape:
    assert group.way.learner
    run = _begin.eval_shape(group.way.recipe, group.target, _one_given(group))
    return Shape(group.way.learner, Layout.of(RUN, run), side_by_side)


@jax.jit(static_argnums=0)  # only for its shapes, which it remembers
def _begin(recipe: Recipe, target: Target, given: Given) -> Run:
    call = recipe.call(*recipe.problem(target, given), given)
    return begin(call.learner, call.key, call.goal, call.max_queries)


def _one_given(group: Group) -> Given:
    return jax.tree.map(lambda a: a[0], group.given(group.runs[:1]))


def spare_memory(device: Any) -> int:
    """Half of what is free, which leaves room for the runs that move, and for the caller."""
    stats = device.memory_stats() or {}
    return (stats["bytes_limit"] - stats.get("bytes_in_use", 0)) // 2 if "bytes_limit" in stats else _UNKNOWN_MEMORY


def choose_lanes(shape: Shape, runs: int, memory: int) -> int:
    """As many as fit. A store's size is part of its programs, so few sizes are used."""
    fit = power_below(memory / (_WORKING_BYTES + _WORKING_STATES * shape.layout.bytes))
    if not shape.side_by_side:
        return min(fit, _CPU_LANES)
    sizes = (MOST_LANES // _LADDER**rung for rung in range(MOST_LANES.bit_length()))
    return min(fit, min((size for size in sizes if size >= runs), default=MOST_LANES))
