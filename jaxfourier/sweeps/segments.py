"""The compiled pieces of a sweep. Each takes the lanes that want one kind of work through that work.

A store has a row for each lane: its run, and its problem: what it was given, and the arrays of its own oracle.
After each piece, a lane says what it wants next, and how many batches of points.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxfourier.core.asking import ALL_GOOD, Bound, answer
from jaxfourier.core.deferring import deferred_to
from jaxfourier.core.learner import END, Learner
from jaxfourier.core.run import Run, ask_batch, begin, conclude, take_step
from jaxfourier.core.status import Status
from jaxfourier.kernels.idling import unless_idle
from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps.grid import Target
from jaxfourier.sweeps.learners import Given
from jaxfourier.sweeps.packing import Layout, Row
from jaxfourier.sweeps.recipes import Recipe
from jaxfourier.sweeps.scoring import Scoring

# Kinds of work. Phase p has two more: 2p asks its points, and 2p + 1 is its step.
FINISH, MOVE, START = -1, -2, -3
RUN, PROBLEM = "run", "problem"
MOST_BATCHES = 64  # between two waits of the host, so that Ctrl-C never waits long
_KEPT = 1 << 14  # elements. A larger array of an oracle's is made again in each segment
Active = Array | None  # None where lanes go one by one, and only the chosen ones are visited


@dataclass(frozen=True)
class Shape:
    """What runs must share to share a store and its programs."""

    learner: Learner
    layout: Layout
    side_by_side: bool  # under `vmap`. A CPU has no idle width to fill, and takes its lanes one after another


@dataclass(frozen=True)
class Piece:
    """`function(shape, *settings, active, row, shared, own)` gives the arrays of a row that change, and a report.

    For a lane that is not `active`, it gives them as they were.
    """

    function: Callable[..., tuple[Row, Any]]
    shape: Shape
    settings: tuple[Any, ...]

    def __call__(self, active: Active, row: Row, shared: Any, own: Any) -> tuple[Row, Any]:
        return self.function(self.shape, *self.settings, active, row, shared, own)


def segment(piece: Piece, written: Row, others: Row, chosen: Bool[Array, " lanes"], shared: Any, own: Any) -> Any:
    """On the chosen lanes, where they lie in the store. `own` and the reports have a row for every lane.

    The store comes in two parts, so that the first can be given up to be written over.
    """
    over_lanes = side_by_side if piece.shape.side_by_side else one_by_one
    store, reports = over_lanes(piece, written | others, chosen, shared, own)
    return {name: array for name, array in store.items() if name in written or array is not others[name]}, reports


def side_by_side(piece: Callable[..., Any], store: Row, chosen: Array, shared: Any, own: Any) -> tuple[Row, Any]:
    def on_lane(active: Array, row: Row, own: Any) -> tuple[Row, Any]:
        return unless_idle(active, piece, active, row, shared, own)

    changed, reports = jax.vmap(on_lane)(chosen, store, own)
    return store | changed, reports


def one_by_one(piece: Callable[..., Any], store: Row, chosen: Array, shared: Any, own: Any) -> tuple[Row, Any]:
    work = jax.jit(functools.partial(piece, None))  # so that it is traced once

    def next_from(lane: Any) -> Array:
        lanes = jnp.arange(len(chosen), dtype=jnp.int32)
        return jnp.where(chosen & (lanes >= lane), lanes, len(chosen)).min()

    def read(arrays: Any, lane: Array) -> Any:
        return jax.tree.map(lambda a: jax.lax.dynamic_index_in_dim(a, lane, keepdims=False), arrays)

    def write(arrays: Any, lane: Array, rows: Any) -> Any:
        return jax.tree.map(lambda a, row: jax.lax.dynamic_update_index_in_dim(a, row, lane, 0), arrays, rows)

    def take_lane(carry: tuple[Array, Row, Row, Any]) -> tuple[Array, Row, Row, Any]:
        lane, arrays, row, reports = carry
        changed, report = work(row, shared, read(own, lane))
        arrays = arrays | write({name: arrays[name] for name in changed}, lane, changed)
        # A row is read a turn ahead. Were reading it fused with the work, XLA would copy the whole store to write.
        following = next_from(lane + 1)
        return following, arrays, read(arrays, following), write(reports, lane, report)

    first = next_from(0)
    row = read(store, first)
    reports = _blank(work.eval_shape(row, shared, read(own, first))[1], len(chosen))
    _, store, _, reports = jax.lax.while_loop(
        lambda carry: carry[0] < len(chosen), take_lane, (first, store, row, reports)
    )
    return store, reports


def start(shape: Shape, recipe: Recipe, active: Active, row: Row, target: Target, given: Given) -> tuple[Row, Array]:
    key, oracle = recipe.problem(target, given)
    call, kept = recipe.call(key, oracle, given), (given, _own_arrays(target, oracle))
    run = begin(shape.learner, call.key, call.goal, call.max_queries)
    changed = shape.layout.pack(run) | Layout.of(PROBLEM, kept).pack(kept)
    return _if_active(active, changed, row), _wants(shape.learner, run)


def ask(shape: Shape, recipe: Recipe, number: int, active: Active, row: Row, shared: Any, _: None) -> tuple[Row, Any]:
    """One batch side by side, where a loop would wait for the host at each turn. Otherwise up to `MOST_BATCHES`."""
    learner, old = shape.learner, shape.layout.unpack(row)
    call = recipe.call(*_problem(recipe, row, *shared))
    if shape.side_by_side:
        run = old if active is None else replace(old, asked=jnp.where(active, old.asked, old.request[1]))
        run = ask_batch(learner, number, functools.partial(_answer_all, learner, call.oracle, call.bound), run)
    else:
        label = functools.partial(answer, learner.grain, call.oracle, bound=call.bound)
        run, _turns = jax.lax.while_loop(
            lambda carry: (carry[1] < MOST_BATCHES) & (carry[0].asked < carry[0].request[1]) & ~carry[0].bad,
            lambda carry: (ask_batch(learner, number, label, carry[0]), carry[1] + 1),
            (old, jnp.int32(0)),
        )
    changed = shape.layout.pack(run, old)
    # An idle lane has been told an empty batch. Where that is harmless, its large arrays need not be read again.
    in_place = list(learner.phases.values())[number].in_place
    small = {name: array for name, array in changed.items() if not in_place or name == RUN}
    return changed | _if_active(active, small, row), None if shape.side_by_side else _wants(learner, run)


def step(shape: Shape, number: int, active: Active, row: Row, *_: None) -> tuple[Row, Array]:
    old = shape.layout.unpack(row)
    run = take_step(shape.learner, number, old, several=not shape.side_by_side)
    return _if_active(active, shape.layout.pack(run, old), row), _wants(shape.learner, run)


def finish(shape: Shape, recipe: Recipe, scoring: Scoring, active: Active, row: Row, shared: Any, _: None) -> Any:
    run, (key, oracle, given) = shape.layout.unpack(row), _problem(recipe, row, *shared)
    with deferred_to(lambda call: conclude(shape.learner, call.oracle, run)):
        result = recipe.learn(key, oracle, given)
    numbers, kept = scoring.score(result, (run.measuring, run.proving), oracle, key)
    return {}, (numbers | {"status": jnp.where(run.bad, np.int32(Status.BAD_ORACLE), numbers["status"])}, kept)


def take_out(layout: Layout, store: Row, lane: Array) -> tuple[Run, Row]:
    row = {name: array[lane] for name, array in store.items()}
    return layout.unpack(row), {name: array for name, array in row.items() if name.startswith(PROBLEM)}


def put_in(shape: Shape, size: int, store: Row, lane: Array, run: Run, problem: Row) -> tuple[Row, Array]:
    row = shape.layout.pack(run) | problem
    store = store or _blank(row, size)
    return {name: store[name].at[lane].set(array) for name, array in row.items()}, _wants(shape.learner, run)


def blank_store(piece: Piece, shared: Any, own: Any) -> Row:
    """For rows like the one that this piece starts."""
    row, _ = jax.eval_shape(piece, None, {}, shared, jax.tree.map(lambda a: a[0], own))
    return _blank(row, len(own.seed))


def _blank(row: Any, size: int) -> Any:
    return jax.tree.map(lambda a: jnp.zeros((size, *a.shape), a.dtype), row)


def _if_active(active: Active, changed: Row, row: Row) -> Row:
    return changed if active is None else {name: jnp.where(active, a, row[name]) for name, a in changed.items()}


def _wants(learner: Learner, run: Run) -> Array:
    number, count = run.request[0], run.request[1] - run.asked
    work = 2 * number + (count == 0)
    for index, phase in enumerate(learner.phases):
        work = jnp.where((number == index) & (run.asked == 0) & learner.lacks_room(run.state, phase, count), MOVE, work)
    batches = -(-count // learner.batch)
    return jnp.stack([jnp.where((number == END) | run.bad, FINISH, work), batches]).astype(jnp.int32)


def _answer_all(learner: Learner, oracle: Any, bound: Bound, points: Any, count: Array, key: Array, call: Array) -> Any:
    """As `answer`, with no loop whose length differs between lanes. Labels beyond `count` are dropped unseen."""
    grain = learner.grain if oracle.random else learner.batch  # random labels have a key for each grain
    labels, place = answer(grain, oracle, points, learner.batch, key, call, bound)
    return jnp.where(jnp.arange(len(labels), dtype=jnp.int32) < count, labels, 0), jnp.where(
        place < count, place, ALL_GOOD
    )


def _own_arrays(target: Target, oracle: Oracle) -> dict[int, Array]:
    """The small arrays that a target's function makes, by their places. The rest it shares, or makes again."""
    shared = {id(leaf) for leaf in jax.tree.leaves(target)}
    made = ((i, leaf) for i, leaf in enumerate(jax.tree.leaves(oracle)) if isinstance(leaf, jax.core.Tracer))
    return {place: leaf for place, leaf in made if id(leaf) not in shared and leaf.size <= _KEPT}


def _problem(recipe: Recipe, row: Row, target: Target, like: Given) -> tuple[Array, Oracle, Given]:
    """The oracle is made again, since its functions may close over what it drew. XLA drops the work that is kept."""
    kept = Layout.of(PROBLEM, jax.eval_shape(lambda: (like, _own_arrays(target, recipe.problem(target, like)[1]))))
    given, arrays = kept.unpack(row)
    key, oracle = recipe.problem(target, given)
    leaves, tree = jax.tree.flatten(oracle)
    return key, jax.tree.unflatten(tree, [arrays.get(place, leaf) for place, leaf in enumerate(leaves)]), given
