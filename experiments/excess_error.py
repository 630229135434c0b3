"""The error above the best tree's, against the rate of noise that is not random, for two plans."""

from jax import Array
from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import run_study
from experiments.tables import Row

T, EPS = 8, 0.05
SHOWN = "rate", "plan", "seed", "exact_error", "opt", "clean_error", "queries"


def measure(quick: bool) -> list[Row]:
    n, rates, seeds = (5, [0.0, 0.25], 2) if quick else (12, [0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4], 12)

    def corrupted_tree(key: Array, rate: float) -> jf.Oracle:
        return jf.with_corruption(key, jf.random_tree(key, n, T), rate)

    plans = {"default": None, "textbook, 20 steps": jf.textbook_plan(n, steps=20, eta=0.3)}
    runs = jf.sweep(corrupted_tree, seeds=range(seeds), t=T, eps=EPS, params={"rate": rates}, plan=plans, exact=True)
    return [{name: record[name] for name in SHOWN} for record in runs.to_records()]


def draw(figure: Figure, rows: list[Row]) -> None:
    axes = jf.plot.error_against_t(rows, x="rate", y="exact_error - opt", ax=figure.subplots()).axes[0]
    axes.axhline(EPS, color="grey", linestyle=":")
    axes.set(xlabel="mass of the flipped subcubes", ylabel="error − opt_t")
    axes.set_title(f"Against the best tree with {T} leaves; eps is dotted")


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("excess_error", measure, draw, argv)


if __name__ == "__main__":
    main()
