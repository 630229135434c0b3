"""The interactions of a fitness landscape from a few of its variants, beside those of the complete table."""

from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.study import column, run_study
from experiments.tables import Row
from experiments.targets import r_squared

SHARES, SHOWN = (0.01, 0.02, 0.05, 0.1), 0.05
_TERMS, _FEWEST_ROWS = 15, 8


def measure(quick: bool, table: Path) -> Iterator[Row]:
    samples, exact = jf.load_samples(table), jf.spectrum(jf.load_oracle(table)).to_dict()
    largest = [members for members in exact if members][:_TERMS]
    x, y = np.asarray(samples.x), np.asarray(samples.y)
    order = np.random.default_rng(0).permutation(len(y))
    for share in [SHOWN] if quick else SHARES:
        train, rest = np.split(order, [max(round(share * len(y)), _FEWEST_ROWS)])
        fit = jf.regress(jax.random.key(0), x[train], y[train])
        fitted = fit.polynomial.to_dict()
        scores = {"its own r2": float(fit.r2), "r2 on the rest": r_squared(fit.predict(x[rest]), y[rest])}
        for members in largest:
            term = " · ".join(samples.names[i] for i in members)
            values = {"term": term, "fitted": fitted.get(members, 0.0), "complete": exact[members]}
            yield {"share": share, "rows": len(train)} | scores | values


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(11, 5)
    by_term, by_rows = figure.subplots(1, 2)
    terms = column(rows, "term", share=SHOWN)
    for name, label, shift in ("complete", "the complete table", -0.2), ("fitted", f"{SHOWN:.0%} of it", 0.2):
        by_term.barh(np.arange(len(terms)) + shift, column(rows, name, share=SHOWN), 0.4, label=label)
    by_term.set_yticks(range(len(terms)), terms)
    by_term.invert_yaxis()
    by_term.set(xlabel="Fourier coefficient", title="The largest terms")
    by_term.legend()
    for name, label in ("r2 on the rest", "on all the other rows"), ("its own r2", "as regress reports it"):
        by_rows.plot(column(rows, "rows", term=terms[0]), column(rows, name, term=terms[0]), "o-", label=label)
    by_rows.set(xlabel="rows measured", ylabel="R²", title="Predicting unmeasured variants")
    by_rows.legend()


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("epistasis", measure, draw, argv, table="a complete landscape, such as Poelwijk2019.csv")


if __name__ == "__main__":
    main()
