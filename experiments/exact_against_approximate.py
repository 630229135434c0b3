"""The paper's sparse loop, with a KM that samples, beside its dense loop: many small targets, as theta shrinks."""

from collections.abc import Iterator

import jax
import numpy as np
from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import column, run_study
from experiments.tables import Row
from experiments.targets import noisy_tree

N, T, ETA = 10, 6, 0.2
_FIGURES = "loss", "dense_loss", "km_error", "step_distance", "step_bound"


def measure(quick: bool) -> Iterator[Row]:
    """Each row has the mean over the seeds. The buckets grow as 1 / theta**2, so KM's noise keeps pace with theta."""
    seeds, steps, settings = (2, 3, {0.1: 1024}) if quick else (16, 40, {0.1: 1024, 0.05: 4096, 0.025: 16384})
    target = noisy_tree(N, 8, 0.1)
    for theta, buckets in settings.items():
        plan = jf.textbook_plan(N, steps=steps, eta=ETA, theta=theta, buckets=buckets)
        compare = jax.vmap(lambda key, plan=plan: jf.compare_to_dense(key, target(key), t=T, plan=plan))
        runs = compare(jax.vmap(jax.random.key)(np.arange(seeds)))
        for step in range(steps):
            means = {name: float(getattr(runs, name)[:, step].mean()) for name in _FIGURES}
            yield {"theta": theta, "step": step + 1, **means}


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(11, 4)
    by_step, by_theta = figure.subplots(1, 2)
    thetas = sorted(set(column(rows, "theta")), reverse=True)
    steps = column(rows, "step", theta=thetas[0])
    for theta in thetas:
        by_step.plot(steps, column(rows, "loss", theta=theta), label=f"θ = {theta}")
    by_step.plot(steps, column(rows, "dense_loss", theta=thetas[0]), "k--", label="dense")
    by_step.set(xlabel="step", ylabel="loss E|P − y|", title=f"The two loops (n = {N}, t = {T}, η = {ETA})")
    by_step.legend()
    curves = {"step_bound": "√(2θt)(1 + √η)", "step_distance": "L2 from the exact step", "km_error": "L∞ of KM(g) − g"}
    for name, label in curves.items():
        by_theta.loglog(thetas, [max(column(rows, name, theta=theta)) for theta in thetas], "o-", label=label)
    by_theta.set_xticks(thetas, map(str, thetas))
    by_theta.set_xticks([], minor=True)
    by_theta.set(xlabel="θ", ylabel="distance", title="How far a sparse step strays, at its worst step")
    by_theta.legend()


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("exact_against_approximate", measure, draw, argv)


if __name__ == "__main__":
    main()
