"""The default plan's error against the noise rate, t and eps, and its queries and time against n."""

import time
from collections.abc import Iterator

from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import column, run_study
from experiments.tables import Row
from experiments.targets import noisy_tree

BASE = {"n": 64, "rate": 0.1, "t": 16, "eps": 0.02}
VALUES = {
    "rate": [0, 0.1, 0.2, 0.3, 0.4, 0.45],
    "t": [1, 2, 3, 4, 6, 8, 16],
    "eps": [0.2, 0.1, 0.05, 0.02],
    "n": [16, 64, 256, 1024, 4096],
}
QUICK_BASE = {"n": 16, "rate": 0.1, "t": 8, "eps": 0.1}
QUICK_VALUES = {"rate": [0, 0.3], "t": [1, 8], "eps": [0.2], "n": [16]}


def measure(quick: bool) -> Iterator[Row]:
    base, values, seeds = (QUICK_BASE, QUICK_VALUES, 2) if quick else (BASE, VALUES, 12)
    for varied, settings in values.items():
        for value in settings:
            setting = base | {varied: value}
            target, goal = noisy_tree(setting["n"], 16, float(setting["rate"])), {k: setting[k] for k in ("t", "eps")}
            jf.sweep(target, seeds=range(seeds if varied == "n" else 1), **goal)  # compiles
            start = time.perf_counter()
            (summary,) = jf.sweep(target, seeds=range(seeds), **goal).summary()
            measures = {name: summary[name] for name in ("error_mean", "error_std", "queries_mean")}
            yield {"varied": varied, **setting, **measures, "seconds": (time.perf_counter() - start) / seeds}


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(12, 6.5)
    figure.suptitle("Random 16-leaf trees with flipped labels, varying one setting at a time")
    errors, costs = figure.subplots(2, 4)
    labels = {"rate": "noise rate", "t": "t", "eps": "eps", "n": "n"}
    for varied, error_axes, cost_axes in zip(labels, errors, costs, strict=True):
        x, rate, mean, spread, queries, seconds = (
            column(rows, name, varied=varied)
            for name in (varied, "rate", "error_mean", "error_std", "queries_mean", "seconds")
        )
        scale = "linear" if varied == "rate" else "log"
        if varied == "n":
            error_axes.plot(x, seconds, "o-", color="C2")
            error_axes.set(ylabel="seconds a run, warm", yscale="log")
        else:
            error_axes.errorbar(x, mean, spread, marker="o", capsize=3, label="learned")
            error_axes.plot(x, rate, "k--", label="planted tree")
            error_axes.set(ylabel="error", ylim=(0, None))
        cost_axes.plot(x, queries, "o-", color="C1")
        cost_axes.set(ylabel="mean queries", yscale="log", ylim=(1e3, 1e6))
        for axes in (error_axes, cost_axes):
            axes.set(xlabel=labels[varied], xscale=scale)
            axes.set_xticks(x if scale == "log" else x[:-1], map(str, x if scale == "log" else x[:-1]))
            axes.set_xticks([], minor=True)
    errors[0].legend()


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("error_and_cost", measure, draw, argv)


if __name__ == "__main__":
    main()
