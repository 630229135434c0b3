"""The compiled pieces of a sweep. Each takes the lanes that want one kind of work through that work.

A store has a row for each lane: its run, and the arrays of its own oracle. After each piece, a lane says what it
wants next, and how many batches of points.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxfourier.core.asking import ALL_GOOD, answer
from jaxfourier.core.learner import END
from jaxfourier.core.run import Run, ask_batch, begin, conclude, take_step
from jaxfourier.kernels import COSETS
from jaxfourier.kernels.idling import unless_idle
from jaxfourier.learners.method import Method
from jaxfourier.learners.proving import Proving
from jaxfourier.learners.sparse import Sparse
from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps.grid import Target, oracle_for
from jaxfourier.sweeps.packing import Layout, Row
from jaxfourier.sweeps.scoring import numbers_of

# Kinds of work. Phase p has two more: 2p asks its points, and 2p + 1 is its step.
FINISH, MOVE, START = -1, -2, -3
RUN, ORACLE = "run", "oracle"
MOST_BATCHES = 64  # between two waits of the host, so that Ctrl-C never waits long
_KEPT = 1 << 14  # elements. A larger array of an oracle's is made again in each segment
Active = Array | None  # None where lanes go one by one, and only the chosen ones are visited


@dataclass(frozen=True)
class Shape:
    """What runs must share to share a store and its programs."""

    learner: Method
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


def segment(piece: Piece, store: Row, chosen: Bool[Array, " lanes"], shared: Any, own: Any) -> tuple[Row, Any]:
    """On the chosen lanes, where they lie in the store. `own` and the reports have a row for every lane."""
    return (side_by_side if piece.shape.side_by_side else one_by_one)(piece, store, chosen, shared, own)


def side_by_side(piece: Piece, store: Row, chosen: Array, shared: Any, own: Any) -> tuple[Row, Any]:
    def on_lane(active: Array, row: Row, own: Any) -> tuple[Row, Any]:
        return unless_idle(active, piece, active, row, shared, own)

    changed, reports = jax.vmap(on_lane)(chosen, store, own)
    return store | changed, reports


def one_by_one(piece: Piece, store: Row, chosen: Array, shared: Any, own: Any) -> tuple[Row, Any]:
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


# `jit` knows a function by its identity. The digest of a target tells it when what the function reads has changed.
def start(shape: Shape, digest: str, active: Active, row: Row, target: Target, own: Any) -> tuple[Row, Array]:
    seed, goal, max_queries = own
    key = jax.random.key(seed)
    run, arrays = begin(shape.learner, key, goal, max_queries), _own_arrays(target, oracle_for(target, key))
    changed = shape.layout.pack(run) | Layout.of(ORACLE, arrays).pack(arrays)
    return _if_active(active, changed, row), _wants(shape.learner, run)


def ask(shape: Shape, digest: str, number: int, active: Active, row: Row, target: Target, _: None) -> tuple[Row, Array]:
    """One batch side by side, where a loop would wait for the host at each turn. Otherwise up to `MOST_BATCHES`."""
    learner, old = shape.learner, shape.layout.unpack(row)
    oracle = _oracle(target, old.key, row)
    if shape.side_by_side:
        run = old if active is None else replace(old, asked=jnp.where(active, old.asked, old.request[1]))
        run = ask_batch(learner, number, functools.partial(_answer_all, learner, oracle), run)
    else:
        label = functools.partial(answer, learner.grain, oracle, bound=None)
        run, _turns = jax.lax.while_loop(
            lambda carry: (carry[1] < MOST_BATCHES) & (_wants(learner, carry[0])[0] == 2 * number),
            lambda carry: (ask_batch(learner, number, label, carry[0]), carry[1] + 1),
            (old, jnp.int32(0)),
        )
    changed = shape.layout.pack(run, old)
    # An idle lane has been told an empty batch. Where that is harmless, its large arrays need not be read again.
    in_place = list(learner.phases.values())[number].in_place
    small = {name: array for name, array in changed.items() if not in_place or shape.layout.is_packed(name)}
    return changed | _if_active(active, small, row), _wants(learner, run)


def step(shape: Shape, number: int, active: Active, row: Row, *_: None) -> tuple[Row, Array]:
    old = shape.layout.unpack(row)
    run = take_step(shape.learner, number, old, several=not shape.side_by_side)
    return _if_active(active, shape.layout.pack(run, old), row), _wants(shape.learner, run)


def finish(
    shape: Shape, digest: str, samples: int, whole: bool, active: Active, row: Row, target: Target, _: None
) -> tuple[Row, Any]:
    run = shape.layout.unpack(row)
    oracle = _oracle(target, run.key, row)
    result = conclude(shape.learner, oracle, run)
    return {}, (numbers_of(result, oracle, run.key, samples), result if whole else None)


def take_out(layout: Layout, store: Row, lane: Array) -> tuple[Run, Row]:
    row = {name: array[lane] for name, array in store.items()}
    return layout.unpack(row), {name: array for name, array in row.items() if name.startswith(ORACLE)}


def put_in(shape: Shape, size: int, store: Row, lane: Array, run: Run, oracle: Row) -> tuple[Row, Array]:
    row = shape.layout.pack(run) | oracle
    store = store or _blank(row, size)
    return {name: store[name].at[lane].set(array) for name, array in row.items()}, _wants(shape.learner, run)


def blank_store(piece: Piece, shared: Any, own: Any) -> Row:
    """For rows like the one that this piece starts."""
    row, _ = jax.eval_shape(piece, None, {}, shared, jax.tree.map(lambda a: a[0], own))
    return _blank(row, len(own[0]))


def _blank(row: Any, size: int) -> Any:
    return jax.tree.map(lambda a: jnp.zeros((size, *a.shape), a.dtype), row)


def _if_active(active: Active, changed: Row, row: Row) -> Row:
    return changed if active is None else {name: jnp.where(active, a, row[name]) for name, a in changed.items()}


def _wants(learner: Method, run: Run) -> Array:
    number, count = run.request[0], run.request[1] - run.asked
    work = 2 * number + (count == 0)
    for index, phase in enumerate(learner.phases):
        work = jnp.where(
            (number == index) & (run.asked == 0) & _lacks_room(learner, run.state, phase, count), MOVE, work
        )
    batches = -(-count // learner.batch)
    return jnp.stack([jnp.where((number == END) | run.bad, FINISH, work), batches]).astype(jnp.int32)


def _lacks_room(learner: Method, state: Any, phase: str, count: Array) -> Any:
    """Whether `make_room` would resize the state. Only the host can do that."""
    lacks: Any = False
    if isinstance(learner, Sparse) and phase == "fit":
        lacks = state.answers.pool.size + count // COSETS > learner.room
    if isinstance(learner, Proving) and phase != "solve":
        held = 0 if state.proof.solver is None else len(state.proof.solver.labels)
        lacks |= (count != 0) & (count != held) if phase == "coset" else held > 0
    return lacks


def _answer_all(learner: Method, oracle: Oracle, points: Any, count: Array, key: Array, call: Array) -> Any:
    """As `answer`, with no loop whose length differs between lanes. Labels beyond `count` are dropped unseen."""
    grain = learner.grain if oracle.random else learner.batch  # random labels have a key for each grain
    labels, place = answer(grain, oracle, points, learner.batch, key, call, None)
    return jnp.where(jnp.arange(len(labels)) < count, labels, 0), jnp.where(place < count, place, ALL_GOOD)


def _own_arrays(target: Target, oracle: Oracle) -> dict[int, Array]:
    """The small arrays that a target's function makes, by their places. The rest it shares, or makes again."""
    shared = {id(leaf) for leaf in jax.tree.leaves(target)}
    made = ((i, leaf) for i, leaf in enumerate(jax.tree.leaves(oracle)) if isinstance(leaf, jax.core.Tracer))
    return {place: leaf for place, leaf in made if id(leaf) not in shared and leaf.size <= _KEPT}


def _oracle(target: Target, key: Array, row: Row) -> Oracle:
    """Made again, since its functions may close over what it drew. XLA drops the work that the row has kept."""
    oracle = oracle_for(target, key)
    kept, (leaves, tree) = Layout.of(ORACLE, _own_arrays(target, oracle)).unpack(row), jax.tree.flatten(oracle)
    return jax.tree.unflatten(tree, [kept.get(place, leaf) for place, leaf in enumerate(leaves)])
