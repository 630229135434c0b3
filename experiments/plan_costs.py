"""What the three kinds of plan cost for the same result: a mean error within eps of the planted tree's."""

from collections.abc import Iterator

from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import column, run_study
from experiments.tables import Row
from experiments.targets import noisy_tree

T, RATE = 8, 0.1


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        n, leaves, seeds, epss, loops = 16, 16, 2, [0.2], [(4, 0.1)]
    else:
        n, leaves, seeds, epss, loops = 30, T, 6, [0.2, 0.1, 0.05, 0.02], [(2, 0.4), (2, 0.2), (4, 0.1), (6, 0.05)]
    target = noisy_tree(n, leaves, RATE)

    def run(eps: float, plan: jf.Plan | None) -> Row:
        (summary,) = jf.sweep(target, seeds=range(seeds), t=T, eps=eps, plan=plan).summary()
        return {"queries": summary["queries_mean"], "error": summary["error_mean"]}

    # The textbook loop gets the benefit of hindsight: the cheapest of its settings that turned out good enough.
    textbook = [run(min(epss), jf.textbook_plan(n, steps=steps, eta=0.5, theta=theta)) for steps, theta in loops]
    for eps in epss:
        yield {"plan": "provable", "eps": eps, "queries": jf.provable_plan(n, t=T, eps=eps).max_queries, "error": None}
        if good := [result for result in textbook if result["error"] <= RATE + eps]:
            yield {"plan": "textbook", "eps": eps, **min(good, key=lambda result: result["queries"])}
        yield {"plan": "default", "eps": eps, **run(eps, None)}


def draw(figure: Figure, rows: list[Row]) -> None:
    axes = figure.subplots()
    labels = {
        "provable": "provable (computed, not run)",
        "textbook": "textbook, tuned afterwards",
        "default": "default",
    }
    for plan, label in labels.items():
        axes.loglog(column(rows, "eps", plan=plan), column(rows, "queries", plan=plan), "o-", label=label)
    ticks = column(rows, "eps", plan="default")
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_xticks([], minor=True)
    axes.set(xlabel="eps", ylabel="queries", title="Queries to come within eps of a planted tree")
    axes.legend()


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("plan_costs", measure, draw, argv)


if __name__ == "__main__":
    main()
