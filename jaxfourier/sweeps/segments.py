"""The compiled pieces of a sweep. Each takes the lanes that want one kind of work through that work.

A store has a row for each lane: its run, and the arrays of its own oracle. After each piece, a lane says what it
wants next, and how many batches of points.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxfourier.core.asking import ALL_GOOD, answer
from jaxfourier.core.learner import END
from jaxfourier.core.run import Run, ask_batch, begin, conclude, take_step
from jaxfourier.kernels import COSETS
from jaxfourier.learners.method import Method
from jaxfourier.learners.proving import Proving
from jaxfourier.learners.sparse import Sparse
from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps.grid import Target, oracle_for
from jaxfourier.sweeps.packing import SMALL, Layout, Row
from jaxfourier.sweeps.scoring import numbers_of

# Kinds of work. Phase p has two more: 2p asks its points, and 2p + 1 is its step.
FINISH, MOVE, START = -1, -2, -3
RUN, ORACLE = "run", "oracle"


@dataclass(frozen=True)
class Shape:
    """What runs must share to share a store and its programs."""

    learner: Method
    layout: Layout
    side_by_side: bool  # under `vmap`. A CPU has no idle width to fill, and takes its lanes one after another


@dataclass(frozen=True)
class Piece:
    """`function(shape, *settings, row, shared, own)` gives the arrays of one lane's row that change, and a report."""

    function: Callable[..., tuple[Row, Any]]
    shape: Shape
    settings: tuple[Any, ...]

    def __call__(self, row: Row, shared: Any, own: Any) -> tuple[Row, Any]:
        return self.function(self.shape, *self.settings, row, shared, own)


def segment(piece: Piece, store: Row, lanes: Array, count: Array, shared: Any, own: Any) -> tuple[Row, Any]:
    """On the first `count` of `lanes`. The others repeat one of those, and are not written back."""
    return over_lanes(piece, piece.shape.side_by_side, store, lanes, count, shared, own)


def over_lanes(
    work: Callable[..., Any], side_by_side: bool, store: Row, lanes: Array, count: Array, shared: Any, own: Any
) -> tuple[Row, Any]:
    work = jax.jit(work)  # so that it is traced once

    def read(arrays: Row, place: Any) -> tuple[Row, Any, Any]:
        rows = {name: array.at[lanes[place]].get(mode="promise_in_bounds") for name, array in arrays.items()}
        return rows, shared, jax.tree.map(lambda a: a[place], own)

    if side_by_side:
        changed, reports = jax.vmap(work, (0, None, 0))(*read(store, slice(None)))
        places = jnp.where(jnp.arange(len(lanes)) < count, lanes, jnp.iinfo(jnp.int32).max)
        return store | {name: store[name].at[places].set(rows, mode="drop") for name, rows in changed.items()}, reports

    def take_lane(place: Array, carry: tuple[Row, Row, Any]) -> tuple[Row, Row, Any]:
        arrays, row, reports = carry
        changed, report = work(row, *read({}, place)[1:])
        arrays = arrays | {
            name: jax.lax.dynamic_update_index_in_dim(arrays[name], a, lanes[place], 0) for name, a in changed.items()
        }
        reports = jax.tree.map(lambda a, b: jax.lax.dynamic_update_index_in_dim(a, b, place, 0), reports, report)
        # A row is read a turn ahead. Were reading it fused with the work, XLA would copy the whole store to write.
        return arrays, read(arrays, jnp.minimum(place + 1, count - 1))[0], reports

    first = read(store, 0)
    blank = jax.tree.map(lambda a: jnp.zeros((len(lanes), *a.shape), a.dtype), work.eval_shape(*first)[1])
    store, _, reports = jax.lax.fori_loop(jnp.int32(0), count, take_lane, (store, first[0], blank))
    return store, reports


# `jit` knows a function by its identity. The digest of a target tells it when what the function reads has changed.
def start(shape: Shape, digest: str, _: Row, target: Target, own: Any) -> tuple[Row, Array]:
    seed, goal, max_queries = own
    key = jax.random.key(seed)
    run, arrays = begin(shape.learner, key, goal, max_queries), _own_arrays(target, oracle_for(target, key))
    return shape.layout.pack(run) | Layout.of(ORACLE, arrays).pack(arrays), _wants(shape.learner, run)


def ask(shape: Shape, digest: str, number: int, row: Row, shared: tuple[Target, Array], _: None) -> tuple[Row, Array]:
    """Side by side, the lanes take as many batches as all of them want."""
    learner, old, (target, batches) = shape.learner, shape.layout.unpack(row), shared
    oracle = _oracle(target, old.key, row)
    label = functools.partial(_answer_all, learner, oracle)
    if not shape.side_by_side:
        label = functools.partial(answer, learner.grain, oracle, bound=None)

    def goes_on(carry: tuple[Run, Array]) -> Array:
        # A lane by itself stops when it has asked all. Side by side that would be a test that differs between lanes.
        return (carry[1] < batches) & (shape.side_by_side or _wants(learner, carry[0])[0] == 2 * number)

    run, _turns = jax.lax.while_loop(
        goes_on, lambda carry: (ask_batch(learner, number, label, carry[0]), carry[1] + 1), (old, jnp.int32(0))
    )
    return shape.layout.pack(run, old), _wants(learner, run)


def step(shape: Shape, number: int, row: Row, *_: None) -> tuple[Row, Array]:
    old = shape.layout.unpack(row)
    run = take_step(shape.learner, number, old, several=not shape.side_by_side)
    return shape.layout.pack(run, old), _wants(shape.learner, run)


def finish(shape: Shape, digest: str, samples: int, whole: bool, row: Row, target: Target, _: None) -> tuple[Row, Any]:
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


def blank_store(piece: Piece, size: int, shared: Any, own: Any) -> Row:
    """For rows like the one that this piece starts."""
    return _blank(jax.eval_shape(piece, {}, shared, own)[0], size)


def _blank(row: Row, size: int) -> Row:
    return {name: jnp.zeros((size, *array.shape), array.dtype) for name, array in row.items()}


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
    labels, place = answer(grain, oracle, points, jnp.int32(learner.batch), key, call, None)
    return jnp.where(jnp.arange(len(labels)) < count, labels, 0), jnp.where(place < count, place, ALL_GOOD)


def _own_arrays(target: Target, oracle: Oracle) -> dict[int, Array]:
    """The small arrays that a target's function makes, by their places. The rest it shares, or makes again."""
    shared = {id(leaf) for leaf in jax.tree.leaves(target)}
    made = ((i, leaf) for i, leaf in enumerate(jax.tree.leaves(oracle)) if isinstance(leaf, jax.core.Tracer))
    return {place: leaf for place, leaf in made if id(leaf) not in shared and leaf.size <= SMALL}


def _oracle(target: Target, key: Array, row: Row) -> Oracle:
    """Made again, since its functions may close over what it drew. XLA drops the work that the row has kept."""
    oracle = oracle_for(target, key)
    kept, (leaves, tree) = Layout.of(ORACLE, _own_arrays(target, oracle)).unpack(row), jax.tree.flatten(oracle)
    return jax.tree.unflatten(tree, [kept.get(place, leaf) for place, leaf in enumerate(leaves)])
