"""Plots of a polynomial and of a run."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxfourier.core.checks import check_integer
from jaxfourier.fourier.polynomial import Polynomial, largest_terms, monomial
from jaxfourier.io.saved.fields import polynomial_of
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.tree import DecisionTree
from jaxfourier.plot.axes import as_label, draw_bars, draw_legend, finish, new_figure
from jaxfourier.plot.trees import draw_fit
from jaxfourier.regression.result import Regression
from jaxfourier.search.km.result import Coefficients

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DWARFS = 2  # a constant this many times the next term would leave the others under half of the axis


def terms(result: Any, *, top: int = 15, ax: Any = None) -> "Figure":
    """The `top` largest coefficients, by the names of their variables. A constant that dwarfs them is in the title.

    Args:
        result: A `Polynomial`, or a result that has one.
        top: How many terms to show.
        ax: Axes to draw on, in place of a new figure's.

    Returns:
        The figure.
    """
    p, ax, top = polynomial_of(result), ax or new_figure().subplots(), check_integer("top", top, 1)
    largest, title = largest_terms(p, top + 1), "Largest terms"
    if len(largest) > 1 and not largest[0][0] and abs(largest[0][1]) > _DWARFS * abs(largest[1][1]):
        title += f", apart from the constant {largest.pop(0)[1]:+.4g}"
    labels = [monomial(s, p.names, " · ") or "(constant)" for s, _ in largest[:top]]
    draw_bars(ax, labels, [c for _, c in largest[:top]])
    signs = "bit 0 is +1 and bit 1 is −1, so a negative\nmain effect means that the 1 raises the value"
    return finish(ax, title, xlabel=f"coefficient; {signs}")


def shapley(result: Any, *, top: int = 15, ax: Any = None) -> "Figure":
    """Signed Shapley values by name, largest first: each input's share of the change as all bits turn from 0 to 1.

    Args:
        result: A `Polynomial`, or a result that has one.
        top: How many inputs to show.
        ax: Axes to draw on, in place of a new figure's.

    Returns:
        The figure.
    """
    p, ax = polynomial_of(result), ax or new_figure().subplots()
    _draw_inputs(ax, p, np.asarray(p.shapley()), top)
    return finish(
        ax, "Shapley values" + _if_partial(result), xlabel="share of the change in value\nas the bits turn from 0 to 1"
    )


def _if_partial(result: Any) -> str:
    """A search finds only the large terms, so its sums are not the function's."""
    return ", in the terms found" * isinstance(result, Coefficients)


def _draw_inputs(ax: Any, p: Polynomial, values: np.ndarray, top: int) -> None:
    order = [i for i in np.argsort(-abs(values), kind="stable")[: check_integer("top", top, 1)].tolist() if values[i]]
    draw_bars(ax, [monomial([i], p.names) for i in order], values[order].tolist())


def weight_by_degree(result: Any, *, ax: Any = None) -> "Figure":
    """For each k, the sum of the squared coefficients of the sets with k variables.

    Args:
        result: A `Polynomial`, or a result that has one.
        ax: Axes to draw on, in place of a new figure's.

    Returns:
        The figure.
    """
    p, ax = polynomial_of(result), ax or new_figure().subplots()
    coefficients = np.asarray(p.coefficients, float)
    weights = np.bincount(np.bitwise_count(np.asarray(p.sets)).sum(1, dtype=int) * (coefficients != 0), coefficients**2)
    first = int(len(weights) > 1 and weights[0] > _DWARFS * weights[1:].max())
    ax.bar(np.arange(first, len(weights)), weights[first:])
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    title = "Weight by degree" + _if_partial(result) + f", apart from the constant's {weights[0]:.4g}" * first
    return finish(ax, title, xlabel="degree", ylabel="sum of squared coefficients")


def influences(result: Any, *, top: int = 15, ax: Any = None) -> "Figure":
    """The `top` most influential variables.

    Args:
        result: A `Polynomial`, or a result that has one.
        top: How many inputs to show.
        ax: Axes to draw on, in place of a new figure's.

    Returns:
        The figure.
    """
    p, ax = polynomial_of(result), ax or new_figure().subplots()
    _draw_inputs(ax, p, np.asarray(p.influences()), top)
    return finish(ax, "Most influential inputs" + _if_partial(result), xlabel="influence")


def learning_curve(fit: Fit, *, label: str | None = None, ax: Any = None) -> "Figure":
    """The loss at each step of `agnostic_learn`, on the run's own sample, and the loss measured at the end.

    Args:
        fit: One result of `agnostic_learn`.
        label: What the legend calls it.
        ax: Axes to draw on, in place of a new figure's. Curves that they hold stay in view.

    Returns:
        The figure.
    """
    if not isinstance(fit, Fit):
        raise ValueError(f"only a result of agnostic_learn has a learning curve, not {type(fit).__name__}")
    polynomial_of(fit)  # refuses many runs
    ax, losses = ax or new_figure().subplots(), np.asarray(fit.history.loss)[: int(fit.steps)]
    name = as_label(label) if label else "while learning"
    (curve,) = ax.plot(np.arange(1, len(losses) + 1), losses, marker=".", label=name)
    final = f"{name}: " * bool(label) + f"final, after {fit.queries:,} queries"
    ax.axhline(float(fit.loss), color=curve.get_color(), linestyle="--", linewidth=0.8, label=final)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.update_datalim([(1, 0), (1, float(fit.loss))])
    ax.autoscale()
    draw_legend([ax])
    return finish(ax, "Learning curve", xlabel="step", ylabel="loss, mean |P − y|")


def overview(result: Any) -> "Figure":
    """The terms, influences and weight by degree, with a fit's learning curve or a regression's Shapley values.

    Args:
        result: A `Polynomial`, a result that has one, or a tree, which is drawn beside its result's frontier.

    Returns:
        A new figure.
    """
    if isinstance(getattr(result, "tree", result), DecisionTree):
        return draw_fit(result)
    panels: list[Any] = [terms, influences, weight_by_degree] + [learning_curve] * isinstance(result, Fit)
    # No row has every indicator of a column on, so with those Shapley values mean nothing.
    if isinstance(result, Regression):
        panels += [shapley] * (not (result._coding and any(factor.is_many for factor in result._coding.factors)))
    figure = new_figure(figsize=(13, 8))
    axes = figure.subplot_mosaic("ab;cd" if len(panels) == 4 else "ab;ac")
    for panel, ax in zip(panels, axes.values(), strict=True):
        panel(result, ax=ax)
    return figure
