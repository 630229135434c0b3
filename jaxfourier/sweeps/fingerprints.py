"""Knowing a target, a learner or a plan again by what it does."""

import hashlib
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier.core.watching import watching
from jaxfourier.fourier.cosets import coset_points, whole_cube
from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.textbook import Textbook
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.noise import with_flips
from jaxfourier.oracles.tree import random_tree
from jaxfourier.paper.km import ChosenKM
from jaxfourier.sweeps.hypotheses import values_at
from jaxfourier.sweeps.learners import ByFunction, Function

# These, and the points that they select, are part of the folder's format.
_SEED = b"jaxfourier sweep"
_WHOLE_CUBE_UP_TO = 20
_PROBE_BITS = 1 << 22
_PYTHON_PROBES = 256
_STEP_PROBES = 16
_PROBE_LEAVES, _PROBE_FLIPS = 16, 0.1  # hard enough that learners which differ show it
_LEARNER_PROBES, _LEARNER_NUMBERS = 4096, 4


def of_oracle(oracle: Oracle) -> str | None:
    """A digest of the labels at fixed points, which outlives any change in how an oracle is stored.

    A Python oracle that answers the same points in two ways has none.
    """
    n, key = oracle.n, jax.random.key(0) if oracle.random else None
    if oracle.traceable and n <= _WHOLE_CUBE_UP_TO:
        points = coset_points(whole_cube(n), 0, 1 << n)
    else:
        words = max(_PROBE_BITS // n // WORD if oracle.traceable else 0, _PYTHON_PROBES // WORD)
        points = _fixed_points(n, words)
    answers = {np.asarray(oracle.label(points, key), "<f4").tobytes() for _ in range(1 if oracle.traceable else 2)}
    return hashlib.sha256(answers.pop()).hexdigest() if len(answers) == 1 else None


def trial(function: Function, n: int, t: float, eps: float) -> Any:
    """A learner's result on a fixed noisy tree, which costs the user's targets no query. None if that fails."""
    key = jax.random.key(0)
    oracle = with_flips(key, random_tree(key, n, min(_PROBE_LEAVES, 1 << min(n, WORD))), _PROBE_FLIPS)
    try:
        with warnings.catch_warnings(action="ignore"), watching():
            return ByFunction(function, id(function), t, eps)(key, oracle, None)
    except Exception:  # it may be made for the sweep's targets alone. If it is broken, its first run will say so
        return None


def of_learner(function: Function, n: int, t: float, eps: float) -> list[float] | None:
    """A few numbers from its trial. None if that gives no hypothesis."""
    result, points = trial(function, n, t, eps), _fixed_points(n, _LEARNER_PROBES // WORD)
    try:
        values = np.asarray(values_at(result, points, jax.random.key(0)), float)
        queries = float(getattr(result, "queries", None) or 0)
    except Exception:  # its first run will say why
        return None
    waves = np.sin(np.outer(np.arange(1, _LEARNER_NUMBERS + 1), np.arange(len(values)) ** 2))
    return np.nan_to_num([*(waves @ values / len(values) ** 0.5), queries]).tolist()


def _fixed_points(n: int, words: int) -> Points:
    noise = np.frombuffer(hashlib.shake_128(_SEED).digest(4 * n * words), "<u4")
    return Points(jnp.asarray(noise.reshape(n, words)), words * WORD)


def of_plan(plan: Plan) -> dict[str, Any]:
    """The arguments that made it."""
    return _sizes_of(plan) | {"delta": plan.delta, "prove": plan.prove}


def _sizes_of(plan: Plan) -> dict[str, Any]:
    method = plan.method
    if not isinstance(method, Textbook):
        return {"kind": "default", "t": plan.t, "eps": plan.eps, "max_queries": plan.budget}
    if method.proven:
        return {"kind": "provable", "t": plan.t, "eps": plan.eps}
    eta: Any = method.eta
    if callable(eta):
        eta = [_rounded(eta(step)) for step in np.linspace(0, method.steps - 1, _STEP_PROBES, dtype=np.int32)]
    described = {"kind": "textbook", "steps": method.steps, "eta": eta, "theta": method.outer_theta or None}
    if isinstance(method.km, ChosenKM):
        described["buckets"] = method.km.buckets
    return described | ({"optimizer": _path_of(method)} if method.given else {})


def _path_of(method: Textbook) -> list[float]:
    """An optimizer is known by where it goes on fixed gradients."""

    def step(state: tuple[Any, Any], gradient: Any) -> tuple[Any, Any]:
        move, memory = method.optimizer.update(gradient, state[1], state[0])
        return (state[0] + move, memory), jnp.abs(state[0] + move).sum()

    start, gradients = jnp.zeros(2, jnp.float32), np.sin(np.arange(2 * method.steps), dtype="f4").reshape(-1, 2)
    path = np.asarray(jax.lax.scan(step, (start, method.optimizer.init(start)), gradients)[1])
    return [_rounded(path[step]) for step in np.linspace(0, len(path) - 1, _STEP_PROBES, dtype=int)]


def _rounded(number: Any) -> float:
    return float(f"{number:.4g}")  # devices differ in the last digit
