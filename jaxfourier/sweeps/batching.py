"""Running a group of runs that share one program, a chunk at a time, on every device of every host."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec
from jax.tree_util import Partial

from jaxfourier.core.asking import BadLabel
from jaxfourier.core.sizes import power_above, power_below
from jaxfourier.core.status import Status
from jaxfourier.fourier.points import Points
from jaxfourier.learners.agnostic import run_plan
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps import hosts
from jaxfourier.sweeps.grid import Target, oracle_for
from jaxfourier.sweeps.results import OUTCOME

Goal = tuple[Any, Any]  # t and eps
_AXIS = "runs"
_MOST_LANES = 4096
_MOST_DENSE_POINTS = 1 << 28  # over all lanes; sizes beyond this may not even compile
_CPU_DENSE_POINTS = 1 << 15  # over all lanes: what stays in a core's cache
_CPU_MOST_LANES = 64
_CPU_MOST_THREADS = 16
_CPU_THREADED_N = 20


@dataclass(frozen=True)
class Runner:
    """`run(seeds, goals)` gives the outcomes of exactly `chunk` runs. `threads` calls may run at once."""

    chunk: int
    run: Callable[[np.ndarray, Goal], np.ndarray]
    threads: int = 1


def make_runner(target: Target, plan: Plan, runs: int) -> Runner:
    # A Partial is a pytree: its function is static and its arguments are traced.
    target = target if isinstance(target, Oracle | Partial) else Partial(target)
    digest = _digest(target)
    if digest is None:
        return Runner(jax.process_count(), lambda seeds, goals: _one_on_each_host(target, plan, seeds, goals))
    mesh = jax.make_mesh((jax.device_count(),), (_AXIS,), (AxisType.Auto,))
    placed = _place(target, mesh, Spec())

    def arguments(seeds: np.ndarray, goals: Goal) -> tuple[Any, ...]:
        return plan, mesh, digest, placed, *_place((seeds, goals), mesh, Spec(_AXIS))

    def bytes_needed(lanes: int) -> int:
        ones: Any = np.ones(lanes * mesh.size, np.float32)
        program = _run_chunk.lower(*arguments(ones.astype(np.uint32), (ones, ones))).compile()
        use: Any = program.memory_analysis()
        return use.temp_size_in_bytes + use.output_size_in_bytes

    spare_bytes = _spare_bytes()
    lanes = choose_lanes(plan, -(-runs // mesh.size), spare_bytes, bytes_needed)
    # A small program keeps only one core busy. With several devices, two programs could deadlock in their gathers.
    small = spare_bytes is None and mesh.size == 1 and (plan.n <= _CPU_THREADED_N or plan.mode == "sparse")
    threads = min(os.cpu_count() or 1, _CPU_MOST_THREADS) if small and plan.words_held < 1 << 26 else 1
    return Runner(lanes * mesh.size, lambda *chunk: _as_outcomes(_run_chunk(*arguments(*chunk))), threads)


def choose_lanes(plan: Plan, runs: int, spare_bytes: int | None, bytes_needed: Callable[[int], int]) -> int:
    """How many runs one device takes side by side. `spare_bytes` is None on a CPU."""
    if spare_bytes is None:
        # Sparse runs branch apart, and under vmap each pays for every branch. A CPU has no idle width to hide that.
        return 1 if plan.mode == "sparse" else min(max(_CPU_DENSE_POINTS >> plan.n, 1), _CPU_MOST_LANES)
    lanes = min(power_above(runs), _MOST_LANES, power_below(_MOST_DENSE_POINTS >> plan.n * (plan.mode == "dense")))
    while lanes > 1 and (needed := bytes_needed(lanes)) > spare_bytes:
        lanes = power_below(lanes * spare_bytes / needed)
    return lanes


def _spare_bytes() -> int | None:
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return None
    # Half, to leave room for the caller's own arrays. Every host must reach the same figure.
    return int(hosts.from_each(np.array([device.memory_stats()["bytes_limit"]])).min()) // 2


def _digest(target: Target) -> str | None:
    """What a target's function computes now, or None if it cannot be traced.

    `jit` knows a function by identity, and would reuse its program after a variable that it reads has changed.
    """
    if isinstance(target, Oracle):
        return "" if target.traceable else None

    def ask(target: Target, key: Array) -> Array | None:
        oracle = oracle_for(target, key)
        return oracle.label(Points(jnp.zeros((oracle.n, 1), jnp.uint32), 1), key) if oracle.traceable else None

    try:
        program = jax.make_jaxpr(ask)(target, jax.random.key(0))
    except TypeError:  # it needs the value of its key, or of an argument
        return None
    if not program.out_avals:
        return None
    digest = hashlib.sha256(str(program).encode())
    for constant in program.consts:
        is_key = jnp.issubdtype(constant.dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return digest.hexdigest()


def _place(arrays: Any, mesh: Mesh, spec: Spec) -> Any:
    def place(array: Any) -> Array:
        array = np.asarray(array)
        return jax.make_array_from_callback(array.shape, NamedSharding(mesh, spec), lambda part: array[part])

    return jax.tree.map(place, arrays) if jax.process_count() > 1 else jax.device_put(arrays, NamedSharding(mesh, spec))


@jax.jit(static_argnums=(0, 1, 2))
def _run_chunk(plan: Plan, mesh: Mesh, digest: str, target: Target, seeds: Array, goals: Goal) -> tuple[Any, ...]:
    def one(target: Target, seed: Array, goal: Goal) -> tuple[Any, ...]:
        key = jax.random.key(seed)
        return _essentials(run_plan(key, oracle_for(target, key), plan, *goal))

    def on_device(target: Target, seeds: Array, goals: Goal) -> tuple[Any, ...]:
        if len(seeds) > 1:
            return jax.vmap(one, (None, 0, 0))(target, seeds, goals)
        alone = one(target, *jax.tree.map(lambda a: a[0], (seeds, goals)))
        return jax.tree.map(lambda a: a[None], alone)

    # Under shard_map each device leaves its loops when its own runs are done, with no vote among devices.
    in_specs = Spec(), Spec(_AXIS), Spec(_AXIS)
    sharded = jax.shard_map(on_device, mesh=mesh, in_specs=in_specs, out_specs=Spec(_AXIS), check_vma=False)
    return jax.lax.with_sharding_constraint(sharded(target, seeds, goals), NamedSharding(mesh, Spec()))


def _one_on_each_host(target: Target, plan: Plan, seeds: np.ndarray, goals: Goal) -> np.ndarray:
    seed, goal = jax.tree.map(lambda a: a[jax.process_index()], (seeds, goals))
    key = jax.random.key(int(seed))
    oracle = oracle_for(target, key)
    if oracle.n != plan.n:
        raise ValueError(
            f"a target must have the same n for every seed, but has {plan.n} and, for seed {seed}, {oracle.n}"
        )
    try:
        outcome = _as_outcomes(_essentials(run_plan(key, oracle, plan, *goal)))
    except BadLabel as bad:
        outcome = _as_outcomes((0, 0, 0, 0, bad.queries, 0, Status.BAD_ORACLE))
    return hosts.from_each(outcome).ravel()


def _essentials(fit: Fit) -> tuple[Any, ...]:
    """In the order of OUTCOME. Leaving out the polynomial keeps a chunk's output small."""
    return fit.error, *fit.error_interval, fit.loss, fit.queries, fit.steps, fit.status


def _as_outcomes(essentials: tuple[Any, ...]) -> np.ndarray:
    return np.rec.fromarrays([np.atleast_1d(np.asarray(column)) for column in essentials], OUTCOME).view(np.ndarray)
