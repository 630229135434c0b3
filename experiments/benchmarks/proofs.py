"""The promise: `prove=True` against its marks, and the learners on trees that show only faintly."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxfourier as jf
from experiments.benchmarks.learning import cart_seconds
from experiments.benchmarks.timing import timed
from experiments.tables import Row
from experiments.targets import EPS, PLANTED, uniform_points
from experiments.weak_trees import WEAK, N, Weak, grid

_MARKS = {"clean": 1e5, "flips": 2e6, "wide": 2e6, "region": 1e7, "decoy": 1e8, "heavy": 1e8}
_CIRCUITS = ("epfl/adder.aig", 79, 1e5), ("iscas85/c880.aig", 18, 1e7), ("iscas85/c880.aig", 23, 1e7)
_GRID_SEED, _TARGETS_PER_SEED = 7, 10
_JUDGING_POINTS = 200_000  # the difference of two errors then has a standard error of at most 0.0016


def _proved(name: str, oracles: list[jf.Oracle], mark: float) -> Row:
    runs = [timed(jf.agnostic_learn, jax.random.key(i), f, t=16, eps=EPS, prove=True) for i, f in enumerate(oracles)]
    fits, elapsed = zip(*runs, strict=True)
    queries, proved = [int(fit.queries) for fit in fits], sum(bool(fit.proved) for fit in fits)
    return {
        "target": name,
        "proved": f"{proved}/{len(fits)}",
        "median error": np.median([float(fit.error) for fit in fits]),
        "median bound": np.median([float(fit.lower_bound) for fit in fits]),
        "median queries": int(np.median(queries)),
        "most": max(queries),
        "mark": int(mark),
        "warm s": np.median(elapsed),
        "met": proved == len(fits) and max(queries) <= mark,
    }


def proofs(seeds: int, data: Path) -> Iterator[Row]:
    for name, mark in _MARKS.items():
        yield _proved(name, [PLANTED[name].draw(seed)[1] for seed in range(seeds)], mark)
    for file, output, mark in _CIRCUITS:
        yield _proved(f"{Path(file).stem} {output}", [jf.load_oracle(data / file, output)] * seeds, mark)


def proof_against_cart(seeds: int) -> Iterator[Row]:
    oracles = [PLANTED["flips"].draw(seed)[1] for seed in range(seeds)]
    ours, cart = _proved("flips", oracles, _MARKS["flips"])["warm s"], np.median(list(map(cart_seconds, oracles)))
    yield {"ours, s": ours, "CART, s": cart, "ratio": ours / cart, "met (10)": bool(ours <= 10 * cart)}


def _excess(target: Weak, seed: int, learn: Callable[..., Any]) -> tuple[float, bool, int]:
    """The error above the planted tree's, in units of eps; whether the run converged; and its queries."""
    (tree, f), x = target.draw(seed), uniform_points(N, _JUDGING_POINTS)
    fit, y = learn(jax.random.key(seed), f, t=target.t, eps=target.eps), f(x)
    excess = float(np.mean(fit.predict(x) != y) - np.mean(tree(x) != y))
    return excess / target.eps, bool(fit.status == jf.Status.CONVERGED), int(fit.queries)


def weak_trees(seeds: int) -> Iterator[Row]:
    for target in WEAK:
        excess, converged, queries = np.array([_excess(target, seed, jf.agnostic_learn) for seed in range(seeds)]).T
        yield {
            "tree": str(target),
            "rho": target.rho,
            "t": target.t,
            "eps": target.eps,
            "worst excess": excess.max() * target.eps,
            "converged": f"{converged.sum():.0f}/{seeds}",
            "median queries": int(np.median(queries)),
            "met": bool(excess.max() <= 1 and queries.max() <= 1e8),
        }


def _query_learn(key: jax.Array, f: jf.Oracle, *, t: int, eps: float) -> Any:
    return jf.query_learn(key, f, leaves=t, eps=eps)


def weak_grid(seeds: int) -> Iterator[Row]:
    """The slower learners get the first tenth of the targets."""
    targets = grid(_GRID_SEED, _TARGETS_PER_SEED * seeds)
    learners = {"agnostic_learn": jf.agnostic_learn, "fit_tree": jf.fit_tree, "query_learn": _query_learn}
    for name, learn in learners.items():
        chosen = targets if learn is jf.agnostic_learn else targets[:seeds]
        excess, converged, queries = np.array([_excess(target, 1000 + i, learn) for i, target in enumerate(chosen)]).T
        wrong = int(((excess > 1) * converged).sum())
        yield {
            "learner": name,
            "runs": len(chosen),
            "within eps": int((excess <= 1).sum()),
            "converged": int(converged.sum()),
            "converged above eps": wrong,
            "median queries": int(np.median(queries)),
            "met": wrong == 0,
        }
