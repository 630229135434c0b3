"""Which words of a review, and which combinations, move a sentiment model. It needs torch and transformers."""

from collections.abc import Iterator

import jax
from matplotlib.figure import Figure

import jaxfourier as jf
from experiments.review import REVIEW, masked_score
from experiments.study import column, run_study
from experiments.tables import Row

_INTERACTIONS = 12


def measure(quick: bool) -> Iterator[Row]:
    words = REVIEW.split()
    oracle = jf.from_python(masked_score(words), len(words), bits=True)
    fit = jf.approximate(jax.random.key(0), oracle, max_queries=128 if quick else 1024)
    run = {"queries": int(fit.queries), "r2": float(fit.r2)}
    for word, value in zip(words, fit.polynomial.shapley().tolist(), strict=True):
        yield {"kind": "shapley", "words": word, "value": value} | run
    interactions = [(members, c) for members, c in fit.polynomial.to_dict().items() if len(members) > 1]
    for members, c in interactions[:_INTERACTIONS]:
        # Banzhaf's interaction index: what keeping all of these adds beyond their parts, over random other words.
        value = (-2) ** len(members) * c
        yield {"kind": "interaction", "words": " + ".join(words[i] for i in members), "value": value} | run


def draw(figure: Figure, rows: list[Row]) -> None:
    figure.set_size_inches(11, 6)
    figure.suptitle(f"From {rows[0]['queries']:,} masked reviews; held-out R² = {rows[0]['r2']:.2f}")
    titles = {"shapley": "Shapley value of each word", "interaction": "Interactions that explain the most variance"}
    for ax, (kind, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        values = column(rows, "value", kind=kind)
        ax.barh(range(len(values)), values, color=["C0" if value >= 0 else "C3" for value in values])
        ax.set_yticks(range(len(values)), column(rows, "words", kind=kind))
        ax.invert_yaxis()
        ax.set(xlabel="change in the log-odds of a positive review", title=title)


def main(argv: list[str] | None = None) -> list[Row]:
    return run_study("word_interactions", measure, draw, argv)


if __name__ == "__main__":
    main()
