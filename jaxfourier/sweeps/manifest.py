"""What identifies a sweep, apart from its seeds, so that two different things never go under one name."""

import itertools
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxfourier.io.notices import notify
from jaxfourier.sweeps import fingerprints
from jaxfourier.sweeps.grid import Grid, Setting, oracle_for
from jaxfourier.sweeps.learners import AGNOSTIC
from jaxfourier.sweeps.results import param_names

FORMAT, VERSION = "jaxfourier sweep", 3
_ORDER = "target", "params", "learner", "plan", "mode", "max_queries", "t", "eps"  # of a sweep's settings
_ROUNDING = 1e-4  # of a learner's numbers, which are about 1. Processors differ in the last digits
Manifest = dict[str, Any]


def describe(grid: Grid) -> Manifest:
    blank = {"format": FORMAT, "version": VERSION, "written_with": [], "targets": {}, "learners": {}, "plans": {}}
    return _with_runs_of(blank | {"delta": grid.delta, "prove": grid.prove, "exact": grid.exact, "settings": []}, grid)


def read(path: Path) -> Manifest:
    """Of any version so far, as the newest would have it."""
    damaged = ValueError(f"{path} is damaged, or is not a sweep's manifest: restore it, or choose another folder")
    try:
        stored = {} | json.loads(path.read_bytes())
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
        stored = stored if stored["version"] == VERSION else _from_version_2(stored)
        is_whole = _is_whole(stored)
    except (ValueError, TypeError, KeyError, AttributeError):
        is_whole = False
    if not is_whole:
        raise damaged
    return stored


def settings_of(manifest: Manifest) -> list[Setting]:
    """All that the folder may hold, in a sweep's order. Each axis has its values in the order that they came."""
    settings = [_setting(**fields) for fields in manifest["settings"]]
    ranks = {axis: dict.fromkeys(getattr(setting, axis) for setting in settings) for axis in _ORDER}
    ranks = {axis: dict(zip(values, itertools.count())) for axis, values in ranks.items()}
    return sorted(settings, key=lambda setting: [ranks[axis][getattr(setting, axis)] for axis in _ORDER])


def joined(folder: Path, stored: Manifest, grid: Grid, learners_run: set[str]) -> Manifest:
    """The stored one with the new settings, if every name still means what it did.

    A learner that is not among `learners_run` has left no row, perhaps since it was broken, and may be replaced.
    """
    stored = stored | {"learners": {name: one for name, one in stored["learners"].items() if name in learners_run}}
    before = {name: stored[name] for name in ("delta", "prove", "exact")} | {"params": param_names(settings_of(stored))}
    now = {"delta": grid.delta, "prove": grid.prove, "exact": grid.exact, "params": param_names(grid.settings)}
    for name, value in now.items():
        if before[name] != value:
            raise ValueError(
                f"{folder} holds a sweep with {name} = {before[name]}, not {value}. All its runs share that: "
                "repeat it, or choose another folder"
            )
    for name, plan in _plans(grid).items():
        if (was := stored["plans"].get(name, plan)) != plan:
            raise ValueError(
                f"the plan {name!r} has changed since the sweep in {folder} began, from {was or 'the default'} to "
                f"{plan or 'the default'}: give it a new name in a dict of plans, or choose another folder"
            )
    changed = [f"target {name!r}" for name in grid.targets if _target_has_changed(stored, grid, name)]
    changed += [f"learner {name!r}" for name in grid.learners if _learner_has_changed(stored, grid, name)]
    if changed:
        raise ValueError(
            f"the {changed[0]} has changed since the sweep in {folder} began: give it a new name, "
            "or choose another folder"
        )
    return _with_runs_of(stored, grid)


def _with_runs_of(manifest: Manifest, grid: Grid) -> Manifest:
    known = set(settings_of(manifest))
    targets = {name: list(variants) for name, variants in manifest["targets"].items()}
    for name, params in dict.fromkeys((setting.target, setting.params) for setting in grid.settings):
        if dict(params) not in [variant["params"] for variant in targets.setdefault(name, [])]:
            targets[name].append(_target(grid, name, dict(params)))
    learners = {
        name: _learner(grid, name) for name in grid.learners if not _is_comparable(manifest["learners"].get(name))
    }
    new = [setting._asdict() | {"params": dict(setting.params)} for setting in grid.settings if setting not in known]
    return manifest | {
        "written_with": manifest["written_with"] + [_software()] * (_software() not in manifest["written_with"]),
        "targets": targets,
        "learners": manifest["learners"] | learners,
        "plans": manifest["plans"] | _plans(grid),
        "settings": manifest["settings"] + new,
    }


def _software() -> dict[str, str]:
    return {"jaxfourier": version("jaxfourier"), "jax": jax.__version__, "platform": jax.default_backend()}


def _plans(grid: Grid) -> Manifest:
    return {name: plan and fingerprints.of_plan(plan) for name, plan in grid.given_plans.items()}


def _target(grid: Grid, name: str, params: dict[str, Any]) -> Manifest:
    oracle = oracle_for(grid.targets[name], jax.random.key(0), params)
    return {"params": params, "n": oracle.n, "fingerprint": fingerprints.of_oracle(oracle)}


def _target_has_changed(stored: Manifest, grid: Grid, name: str) -> bool:
    """It is judged at the stored parameters that are asked for again, or if there are none, at the first."""
    variants, wanted = stored["targets"].get(name, []), [dict(setting.params) for setting in grid.settings]
    again = [variant for variant in variants if variant["params"] in wanted] or variants[:1]
    return any(variant != _target(grid, name, variant["params"]) for variant in again)


def _learner(grid: Grid, name: str) -> Any:
    choice = grid.learners[name]
    if not callable(choice):
        return choice
    first = next(setting for setting in grid.settings if setting.learner == name)
    probe: Manifest = {"n": first.n, "t": first.t, "eps": first.eps}
    return {"probe": probe, "fingerprint": fingerprints.of_learner(choice, **probe), "with": _software()}


def _is_comparable(learner: Any) -> bool:
    """Another release or device may draw differently, and so learn differently."""
    return isinstance(learner, str) or bool(learner and learner["fingerprint"] and learner["with"] == _software())


def _learner_has_changed(stored: Manifest, grid: Grid, name: str) -> bool:
    before, choice = stored["learners"].get(name), grid.learners[name]
    if before is None:
        return False
    if not (callable(choice) and isinstance(before, dict)):
        return before != choice
    if not _is_comparable(before):
        notify(
            f"The learner {name!r} cannot be compared with the one that the folder had, and is taken to be the same."
        )
        return False
    now = fingerprints.of_learner(choice, **before["probe"])
    # One that does not even repeat itself draws numbers from elsewhere than its key.
    return not _agree(now, before["fingerprint"]) and _agree(now, fingerprints.of_learner(choice, **before["probe"]))


def _agree(first: Any, second: Any) -> bool:
    return first == second or bool(first and second and np.allclose(first, second, rtol=0, atol=_ROUNDING))


def _setting(target: str, n: int, t: float, eps: float, params: dict[str, Any], **others: Any) -> Setting:
    return Setting(target, int(n), float(t), float(eps), **others, params=tuple(sorted(params.items())))


def _is_whole(manifest: Manifest) -> bool:
    """One that is not may also raise."""
    settings, variants = settings_of(manifest), itertools.chain(*manifest["targets"].values())
    functions = [learner for learner in manifest["learners"].values() if not isinstance(learner, str)]
    return (
        len(set(settings)) == len(settings) > 0
        and manifest.keys() >= {"delta", "prove", "exact"}
        and isinstance(manifest["plans"], dict)
        and isinstance(manifest["written_with"], list)
        and all(variant.keys() == {"params", "n", "fingerprint"} for variant in variants)
        and all(learner.keys() == {"probe", "fingerprint", "with"} for learner in functions)
    )


def _from_version_2(stored: Manifest) -> Manifest:
    """Its settings were every combination of some lists. Version 1 lacked four of its keys."""
    old: Manifest = {"learner": [AGNOSTIC], "plans": None, "prove": False, "exact": False} | stored
    shared = {name: old[name] for name in ("delta", "prove")}
    sole = old["plan"]
    plans = old["plans"] or ({sole["kind"]: sole | shared} if sole else {"default": None})
    settings: list[Manifest] = [
        Setting(name, target["n"], t, eps, mode, budget, learner, plan)._asdict() | {"params": {}}
        for (name, target), learner in itertools.product(old["targets"].items(), old["learner"])
        for plan, mode in (
            itertools.product(plans, filter(None, old["mode"])) if learner == AGNOSTIC else [(None, None)]
        )
        for budget, t, eps in itertools.product(old["max_queries"], old["t"], old["eps"])
    ]
    return {
        "format": FORMAT,
        "version": VERSION,
        "written_with": [],
        "targets": {name: [{"params": {}} | target] for name, target in old["targets"].items()},
        "learners": {word: word for word in old["learner"]},
        "plans": plans if AGNOSTIC in old["learner"] else {},
        **shared,
        "exact": old["exact"],
        "settings": settings,
    }
