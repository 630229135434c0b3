"""Plots. Each function returns a matplotlib `Figure`: call its `savefig`, or pass `ax=` to draw on your own axes.

`result` is a `Polynomial`, or one result that has a `.polynomial`. `tree` takes a tree, or a result with one.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxfourier.core.checks import check_integer
from jaxfourier.fourier.polynomial import largest_terms, monomial
from jaxfourier.io.fields import polynomial_of
from jaxfourier.io.notices import as_text
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.tree import DecisionTree, Words, outline
from jaxfourier.sweeps.results import Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["error_against_t", "influences", "learning_curve", "overview", "terms", "tree", "weight_by_degree"]

_LONGEST_LABEL = 60
_TREE_FONT = 9  # points
_LARGEST_FIGURE = 100  # inches


def terms(result: Any, *, top: int = 15, ax: Any = None) -> "Figure":
    """The `top` largest coefficients, by the names of their variables."""
    p, ax = polynomial_of(result), ax or _figure().subplots()
    largest = largest_terms(p, check_integer("top", top, 1))
    _bars(ax, [monomial(s, p.names, " · ") or "(constant)" for s, _ in largest], [c for _, c in largest])
    ax.axvline(0, color="black", linewidth=0.8)
    return _finish(ax, "Largest terms", xlabel="coefficient")


def weight_by_degree(result: Any, *, ax: Any = None) -> "Figure":
    """For each k, the sum of the squared coefficients of the sets with k variables."""
    p, ax = polynomial_of(result), ax or _figure().subplots()
    coefficients = np.asarray(p.coefficients, float)
    weights = np.bincount(np.bitwise_count(np.asarray(p.sets)).sum(1, dtype=int) * (coefficients != 0), coefficients**2)
    ax.bar(np.arange(len(weights)), weights)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return _finish(ax, "Weight by degree", xlabel="degree", ylabel="sum of squared coefficients")


def influences(result: Any, *, top: int = 15, ax: Any = None) -> "Figure":
    """The `top` most influential variables."""
    p, ax = polynomial_of(result), ax or _figure().subplots()
    values = np.asarray(p.influences())
    order = [i for i in np.argsort(-values, kind="stable")[: check_integer("top", top, 1)].tolist() if values[i] > 0]
    _bars(ax, [monomial([i], p.names) for i in order], values[order].tolist())
    return _finish(ax, "Most influential inputs", xlabel="influence")


def learning_curve(fit: Fit, *, ax: Any = None) -> "Figure":
    """The loss at each step of `agnostic_learn`, on the run's own sample, and the loss measured at the end."""
    if not isinstance(fit, Fit):
        raise ValueError(f"only a result of agnostic_learn has a learning curve, not {type(fit).__name__}")
    polynomial_of(fit)  # refuses many runs
    ax, losses = ax or _figure().subplots(), np.asarray(fit.history.loss)[: int(fit.steps)]
    ax.plot(np.arange(1, len(losses) + 1), losses, marker=".", label="while learning")
    ax.axhline(
        float(fit.loss), color="black", linestyle="--", linewidth=0.8, label=f"final, after {fit.queries:,} queries"
    )
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.legend()
    return _finish(ax, "Learning curve", xlabel="step", ylabel="loss, mean |P − y|", ylim=(0, None))


def error_against_t(runs: Sweep, *, ax: Any = None) -> "Figure":
    """A sweep's mean error and its standard deviation over seeds, with a line for each of the other settings."""
    if not isinstance(runs, Sweep):
        raise ValueError(f"expected the result of sweep, not {type(runs).__name__}")
    ax, summary = ax or _figure().subplots(), sorted(runs.summary(), key=lambda setting: setting["t"])
    varied = [key for key in ("target", "mode", "eps", "max_queries") if len({row[key] for row in summary}) > 1]
    lines: dict[str, list[tuple[float, float, float]]] = {}
    for row in summary:
        if row["error_mean"] is not None:
            label = ", ".join(f"{key} {row[key]}" for key in varied)
            lines.setdefault(label, []).append((row["t"], row["error_mean"], row["error_std"] or 0))
    for label, points in lines.items():
        ax.errorbar(*zip(*points, strict=True), marker="o", capsize=3, label=_label(label))
    ts = sorted({row["t"] for row in summary})
    ax.set_xscale("log")
    ax.set_xticks(ts, [f"{t:g}" for t in ts])
    ax.set_xticks([], minor=True)
    for text in ax.legend().get_texts() if varied and lines else ():
        text.set_parse_math(False)
    return _finish(ax, "Error against t", xlabel="t", ylabel="error", ylim=(0, None))


def tree(result: Any, *, ax: Any = None) -> "Figure":
    """A `DecisionTree`, or the tree of a result of `fit_tree` or `optimal_tree`, with its root on the left."""
    found = getattr(result, "tree", result)
    if not isinstance(found, DecisionTree):
        raise ValueError(f"expected a DecisionTree or a result that has one, not {type(result).__name__}")
    return draw_tree(found, ax=ax)


def draw_tree(
    tree: DecisionTree, levels: Sequence[Words] | None = None, labels: Words | None = None, ax: Any = None
) -> "Figure":
    """Internal: `tree`, in a file's own words for its values."""
    lines = list(outline(tree, levels, labels))
    row = {line.node: float(i) for i, line in enumerate(line for line in lines if line.value is not None)}
    for line in reversed(lines[1:]):  # children come before their parent, which sits halfway between them
        row[line.parent] = row.get(line.parent, 0) + row[line.node] / 2
    columns = 1 + max(line.depth for line in lines)
    letters = sum(max(len(_label(getattr(line, part))) for line in lines) for part in ("text", "answer"))
    size = np.array([columns * (0.6 + letters * _TREE_FONT / 100), 0.8 + tree.leaves * _TREE_FONT / 28])
    shrink = min(_LARGEST_FIGURE / size.max(), 1)
    ax = ax or _figure(figsize=np.maximum(shrink * size, (3, 1))).subplots()
    style = {"fontsize": max(shrink * _TREE_FONT, 1), "parse_math": False}
    for line in lines:
        x, y = line.depth, row[line.node]
        colour = "white" if line.value is None else "#c6dbef" if line.value >= 0 else "#fcbba1"
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "grey"}
        ax.text(x, y, _label(line.text), ha="left", va="center", bbox=box, **style)
        if line.depth:
            ax.plot([x - 0.95, x - 0.95, x], [row[line.parent], y, y], color="grey", linewidth=0.8)
            place = {"xytext": (-6, 1), "textcoords": "offset points", "ha": "right", "va": "bottom"}
            ax.annotate(_label(line.answer), (x, y), color="dimgrey", **place, **style)
    ax.set_axis_off()
    title = f"A tree with {tree.leaves:,} {'leaves' if tree.leaves > 1 else 'leaf'}"
    return _finish(ax, title, xlim=(-0.1, columns - 0.4), ylim=(tree.leaves - 0.5, -0.7))


def overview(result: Any) -> "Figure":
    """The terms, the influences, the weight by degree and, for a fit, its learning curve. Or else a tree."""
    if isinstance(getattr(result, "tree", result), DecisionTree):
        return tree(result)
    panels: list[Any] = [terms, influences, weight_by_degree] + [learning_curve] * isinstance(result, Fit)
    figure = _figure(figsize=(13, 8))
    axes = figure.subplot_mosaic("ab;cd" if len(panels) == 4 else "ab;ac")
    for panel, ax in zip(panels, axes.values(), strict=True):
        panel(result, ax=ax)
    return figure


def _figure(**options: Any) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(layout="constrained", **options)


def _label(text: str) -> str:
    text = as_text(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _bars(ax: Any, labels: list[str], values: list[float]) -> None:
    ax.barh(range(len(values)), values, color=["C0" if value >= 0 else "C3" for value in values])
    ax.set_yticks(range(len(values)), [_label(label) for label in labels], parse_math=False)
    ax.invert_yaxis()


def _finish(ax: Any, title: str, **settings: Any) -> "Figure":
    ax.set(title=title, **settings)
    return ax.figure
