"""What identifies a sweep, apart from its seeds, so that two different ones are never mixed."""

import hashlib
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier.fourier.cosets import coset_points, whole_cube
from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.textbook import Textbook
from jaxfourier.oracles.base import Oracle
from jaxfourier.paper.km import ChosenKM
from jaxfourier.sweeps.grid import AGNOSTIC, Grid, Setting, oracle_for

FORMAT, VERSION = "jaxfourier sweep", 2
# These four, and the points that they select, are part of the format.
_WHOLE_CUBE_UP_TO = 20
_PROBE_BITS = 1 << 22
_PYTHON_PROBES = 256
_STEP_PROBES = 16
_GROWING = "t", "eps"
_LISTS = *_GROWING, "mode", "max_queries", "learner"
_ADDED_KEYS = {"learner": [AGNOSTIC], "plans": None, "prove": False, "exact": False}  # what their absence means
Manifest = dict[str, Any]


def describe(grid: Grid) -> Manifest:
    oracles = {name: oracle_for(target, jax.random.key(0)) for name, target in grid.targets.items()}
    lists = {field: list(dict.fromkeys(getattr(setting, field) for setting in grid.settings)) for field in _LISTS}
    given, named = grid.given_plan, None
    if isinstance(given, Mapping):
        named = {name: p and _describe_plan(p) | {"delta": p.delta, "prove": p.prove} for name, p in given.items()}
    return {
        "format": FORMAT,
        "version": VERSION,
        "targets": {name: {"n": oracle.n, "fingerprint": _fingerprint(oracle)} for name, oracle in oracles.items()},
        **lists,
        "delta": grid.delta,
        "plan": _describe_plan(given) if isinstance(given, Plan) else None,
        "plans": named,
        "prove": grid.prove,
        "exact": grid.exact,
    }


def read(path: Path) -> Manifest:
    """Of any version so far, with the keys that were added since."""
    damaged = ValueError(f"{path} is damaged, or is not a sweep's manifest: restore it, or choose another folder")
    try:
        stored = _ADDED_KEYS | json.loads(path.read_bytes())
    except (ValueError, TypeError):
        raise damaged from None
    if stored.get("format") != FORMAT:
        raise damaged
    if stored.get("version") not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {stored.get('version')!r}, and this release reads up to version {VERSION}: "
            "upgrade jaxfourier"
        )
    try:
        set(settings_of(stored))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise damaged from None
    return stored


def settings_of(manifest: Manifest) -> list[Setting]:
    """All that the folder may hold, in a sweep's order."""
    plans = list(manifest["plans"] or [(manifest["plan"] or {"kind": "default"})["kind"]])
    return [
        Setting(name, int(target["n"]), float(t), float(eps), mode, budget, learner, plan)
        for (name, target), learner in itertools.product(manifest["targets"].items(), manifest["learner"])
        for plan, mode in (itertools.product(plans, manifest["mode"]) if learner == AGNOSTIC else [(None, None)])
        for budget, t, eps in itertools.product(manifest["max_queries"], manifest["t"], manifest["eps"])
    ]


def joined(folder: Path, stored: Manifest, wanted: Manifest) -> Manifest:
    """The stored one with the new values of t and eps, if nothing else differs."""
    way_out = "Only seeds, t and eps can be added to a sweep: repeat its other settings, or choose another folder"
    for field in "targets", "learner", "plan", "plans", "mode", "max_queries", "delta", "prove", "exact":
        before, now = stored.get(field), wanted[field]
        if field == "targets" or field in _LISTS:
            before, now = (sorted(values, key=str) for values in (stored[field], now))
        if before != now:
            raise ValueError(f"{folder} holds a sweep with {field} = {before}, not {now}. {way_out}")
    for name, target in wanted["targets"].items():
        if any(stored["targets"][name].get(key) != value for key, value in target.items()):
            raise ValueError(f"the target {name!r} has changed since the sweep in {folder} began. {way_out}")
    return stored | {field: list(dict.fromkeys(stored[field] + wanted[field])) for field in _GROWING}


def _fingerprint(oracle: Oracle) -> str | None:
    """A digest of the labels at fixed points, which outlives any change in how an oracle is stored.

    A Python oracle that answers the same points in two ways has none.
    """
    n, key = oracle.n, jax.random.key(0) if oracle.random else None
    if oracle.traceable and n <= _WHOLE_CUBE_UP_TO:
        points = coset_points(whole_cube(n), 0, 1 << n)
    else:
        words = max(_PROBE_BITS // n // WORD if oracle.traceable else 0, _PYTHON_PROBES // WORD)
        noise = np.frombuffer(hashlib.shake_128(FORMAT.encode()).digest(4 * n * words), "<u4")
        points = Points(jnp.asarray(noise.reshape(n, words)), words * WORD)
    answers = {np.asarray(oracle.label(points, key), "<f4").tobytes() for _ in range(1 if oracle.traceable else 2)}
    return hashlib.sha256(answers.pop()).hexdigest() if len(answers) == 1 else None


def _describe_plan(plan: Plan) -> Manifest:
    """The arguments that made it."""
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
