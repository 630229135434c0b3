"""The default plan's error and queries against the noise rate, t, eps and n."""

from collections.abc import Iterator

from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import run_study
from experiments.tables import Row
from experiments.targets import noisy_tree

BASE = {"n": [64], "rate": [0.1], "t": [16], "eps": [0.02]}
VALUES = {
    "rate": [0.0, 0.1, 0.2, 0.3, 0.4, 0.45],
    "t": [1, 2, 3, 4, 6, 8, 16],
    "eps": [0.2, 0.1, 0.05, 0.02],
    "n": [16, 64, 256, 1024, 4096],
}
QUICK_BASE = {"n": [16], "rate": [0.1], "t": [8], "eps": [0.1]}
QUICK_VALUES = {"rate": [0.0, 0.3], "t": [1, 8], "eps": [0.2], "n": [16]}
SHOWN = "n", "t", "eps", "error_mean", "error_std", "clean_error_mean", "queries_mean"


def measure(quick: bool) -> Iterator[Row]:
    base, values, seeds = (QUICK_BASE, QUICK_VALUES, 2) if quick else (BASE, VALUES, 12)
    for varied in values:
        axes = base | {varied: values[varied]}
        targets = {f"{rate} on {n}": noisy_tree(n, 16, rate) for rate in axes["rate"] for n in axes["n"]}
        for setting in jf.sweep(targets, seeds=range(seeds), t=axes["t"], eps=axes["eps"]).summary():
            yield {"varied": varied, "rate": float(setting["target"].split()[0])} | {k: setting[k] for k in SHOWN}


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(12, 6.5)
    figure.suptitle("Random 16-leaf trees with flipped labels, varying one setting at a time")
    for varied, (errors, costs) in zip(VALUES, figure.subplots(2, 4, sharey="row").T, strict=True):
        some = [row for row in rows if row["varied"] == varied]
        for y, label in ("error", "labels"), ("clean_error", "tree under the noise"):
            jf.plot.error_against_t(some, x=varied, y=f"{y}_mean", by=(), label=f"against the {label}", ax=errors)
        jf.plot.error_against_t(some, x=varied, y="queries_mean", by=(), ax=costs)
        errors.set(title="", ylabel="mean error" * (varied == "rate"))
        costs.set(title="", ylabel="mean queries" * (varied == "rate"), yscale="log")
        errors.get_legend().set_visible(varied == "n")


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("error_and_cost", measure, draw, argv)


if __name__ == "__main__":
    main()
