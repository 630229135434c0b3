"""The dense and the sparse textbook loops on one small function, as theta shrinks, beside the best tree."""

from collections.abc import Iterator

import jax
import numpy as np
from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import column, run_study
from experiments.tables import Row
from experiments.targets import noisy_tree

N, T, ETA, EPS = 10, 6, 0.2, 0.05
KEY = jax.random.key(0)


def _step_distances(labels: np.ndarray, theta: float, steps: int) -> Iterator[float]:
    """Along the sparse loop, how far each step lands from the exact step taken from the same place."""
    p = np.zeros_like(labels)
    for _ in range(steps):
        g = np.sign(np.asarray(jf.fwht(p)) - labels)
        found = np.zeros_like(p)
        for variables, coefficient in jf.km(KEY, jf.from_table(g), theta=theta).polynomial.to_dict().items():
            found[sum(1 << i for i in variables)] = coefficient
        exact = np.asarray(jf.project_l1(p - ETA * np.asarray(jf.fwht(g)) / len(g), T))
        p = np.asarray(jf.project_l1(p - ETA * found, T))
        p = p * (np.abs(p) >= theta / 2)
        yield float(np.linalg.norm(p - exact))


def measure(quick: bool) -> Iterator[Row]:
    steps, thetas = (3, [0.05]) if quick else (40, [0.1, 0.05, 0.02, 0.01, 0.005, 0.002])
    labels = np.asarray(noisy_tree(N, 8, 0.1)(KEY)(1 - 2 * (np.arange(1 << N)[:, None] >> np.arange(N) & 1)))
    plans = {str(theta): jf.textbook_plan(N, steps=steps, eta=ETA, theta=theta or None) for theta in [0, *thetas]}
    runs = jf.sweep(jf.from_table(labels), seeds=[0], t=T, eps=EPS, plan=plans, exact=True, keep=True)
    for record, fit in zip(runs.to_records(), runs, strict=True):
        theta, ending = float(record["plan"]), {"error": record["exact_error"], "opt_t": record["opt"]}
        losses, distances = fit.history.loss.tolist(), _step_distances(labels, theta, steps) if theta else [0.0] * steps
        bound = (2 * theta * T) ** 0.5 * (1 + ETA**0.5)
        for step, (loss, distance) in enumerate(zip(losses, distances, strict=True), 1):
            yield {"theta": theta, "step": step, "loss": loss, "distance": distance, "bound": bound} | ending


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(14, 4)
    by_step, by_theta, by_error = figure.subplots(1, 3)
    opt = rows[0]["opt_t"]
    thetas = sorted(set(column(rows, "theta")) - {0}, reverse=True)
    for theta in thetas:
        by_step.plot(column(rows, "step", theta=theta), column(rows, "loss", theta=theta), label=f"θ = {theta}")
    by_step.plot(column(rows, "step", theta=0), column(rows, "loss", theta=0), "k--", label="dense")
    by_step.axhline(2 * opt, color="grey", linestyle=":", label="the best tree")
    by_step.set(xlabel="step", ylabel="loss E|P − y|", title=f"The textbook loops (n = {N}, t = {T}, η = {ETA})")
    by_step.legend(ncols=2)
    by_theta.loglog(thetas, [column(rows, "bound", theta=theta)[0] for theta in thetas], "k--", label="√(2θt)(1 + √η)")
    by_theta.loglog(
        thetas, [max(column(rows, "distance", theta=theta)) for theta in thetas], "o-", label="largest seen"
    )
    by_theta.set(xlabel="θ", ylabel="L2 distance", title="A sparse step against the exact step")
    by_theta.legend()
    by_error.semilogx(thetas, [column(rows, "error", theta=theta)[0] for theta in thetas], "o-", label="sparse")
    by_error.axhline(column(rows, "error", theta=0)[0], color="black", linestyle="--", label="dense")
    by_error.axhspan(opt, opt + EPS, color="grey", alpha=0.2, label=f"opt_t to opt_t + {EPS}")
    by_error.set(xlabel="θ", ylabel="error", ylim=(0, None), title=f"Against the best tree with {T} leaves")
    by_error.legend()


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("exact_against_approximate", measure, draw, argv)


if __name__ == "__main__":
    main()
