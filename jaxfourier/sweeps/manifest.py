"""What identifies a sweep, apart from its seeds, so that two different ones are never mixed."""

import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.textbook import Textbook
from jaxfourier.oracles.base import Oracle
from jaxfourier.search.coset import coset_points, whole_cube
from jaxfourier.sweeps.grid import Grid, oracle_for

FORMAT, VERSION = "jaxfourier sweep", 1
# These three, and the points that they select, are part of the format.
_WHOLE_CUBE_UP_TO = 20
_PROBE_BITS = 1 << 22
_PYTHON_PROBES = 256
Manifest = dict[str, Any]


def describe(grid: Grid) -> Manifest:
    def distinct(field: str) -> list[Any]:
        return sorted({getattr(setting, field) for setting in grid.settings}, key=lambda value: value or 0)

    oracles = {name: oracle_for(target, jax.random.key(0)) for name, target in grid.targets.items()}
    return {
        "format": FORMAT,
        "version": VERSION,
        "targets": {name: {"n": oracle.n, "fingerprint": _fingerprint(oracle)} for name, oracle in oracles.items()},
        **{field: distinct(field) for field in ("t", "eps", "mode", "max_queries")},
        "delta": grid.plans[0].delta,
        "plan": grid.given_plan and _describe_plan(grid.given_plan),
    }


def check_same(path: Path, wanted: Manifest) -> None:
    try:
        stored = json.loads(path.read_bytes())
    except ValueError:
        stored = None
    if not (isinstance(stored, dict) and stored.get("format") == FORMAT and isinstance(stored.get("targets"), dict)):
        raise ValueError(f"{path} is damaged, or is not a sweep's manifest: restore it, or choose another folder")
    if stored.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {stored.get('version')!r}, and this release reads version {VERSION}: "
            "upgrade jaxfourier"
        )
    way_out = "Only seeds can be added to a sweep: repeat its settings, or choose another folder"
    for field, value in wanted.items():
        before, now = (sorted(stored[field]), sorted(value)) if field == "targets" else (stored.get(field), value)
        if before != now:
            raise ValueError(f"{path.parent} holds a sweep with {field} = {before}, not {now}. {way_out}")
    for name, target in wanted["targets"].items():
        if stored["targets"][name] != target:
            raise ValueError(f"the target {name!r} has changed since the sweep in {path.parent} began. {way_out}")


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
    if callable(eta):  # rounded, since devices differ in the last digit
        eta = [float(f"{eta(step):.4g}") for step in np.linspace(0, method.step_limit - 1, 16, dtype=np.int32)]
    return {"kind": "textbook", "steps": method.step_limit, "eta": eta, "theta": method.outer_theta or None}
