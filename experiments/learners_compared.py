"""Four learners: the error above the planted tree's against the queries spent, under random and structured noise."""

import math
import warnings
from types import SimpleNamespace
from typing import Any

import jax
from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import run_study
from experiments.tables import Row
from jaxfourier.core.sizes import power_above

N, T, RATE = 24, 8, 0.1
NOISES = {"random flips": jf.with_flips, "flipped subcubes": jf.with_corruption}


def sign_of_km(key: jax.Array, f: jf.Oracle, t: int, eps: float) -> Any:
    return jf.km(key, f, theta=eps, max_queries=int(200 / eps**2))


def low_degree(key: jax.Array, f: jf.Oracle, t: int, eps: float) -> Any:
    x = jax.random.rademacher(key, (int(400 / eps**2), f.n))
    with warnings.catch_warnings(action="ignore"):  # that so few samples promise nothing
        fit = jf.low_degree_learn(x, f(x), degree=int(math.log2(t)))
    return SimpleNamespace(polynomial=fit.polynomial, queries=len(x))


def papers_loop(key: jax.Array, f: jf.Oracle, t: int, eps: float) -> Any:
    plan = jf.textbook_plan(f.n, steps=12, eta=lambda k: (k + 1.0) ** -0.5, theta=eps, buckets=power_above(4 / eps**2))
    return jf.agnostic_learn(key, f, t=t, eps=eps, plan=plan)


def measure(quick: bool) -> list[Row]:
    learners = {
        "default plan": "agnostic",
        "paper's loop": papers_loop,
        "sign of km": sign_of_km,
        "low degree": low_degree,
    }
    targets = {name: lambda key, add=add: add(key, jf.random_tree(key, N, T), RATE) for name, add in NOISES.items()}
    if quick:
        learners, targets = {"low degree": low_degree}, {"random flips": targets["random flips"]}
    runs = jf.sweep(
        targets,
        seeds=range(2 if quick else 8),
        t=T,
        eps=[0.1] if quick else [0.2, 0.1, 0.05],
        learner=learners,
    )
    return [
        {name: run[name] for name in ("target", "learner", "eps", "seed", "queries", "error")}
        for run in runs.to_records()
    ]


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(10, 4)
    axes = figure.subplots(1, len({row["target"] for row in rows}), sharex=True, sharey=True, squeeze=False)[0]
    jf.plot.error_against_t(rows, x="queries", y=f"error - {RATE}", col="target", ax=axes)
    axes[0].set_ylabel("error above the planted tree's")


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("learners_compared", measure, draw, argv)


if __name__ == "__main__":
    main()
