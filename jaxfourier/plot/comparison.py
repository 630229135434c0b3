"""The plot of the sparse loop beside the dense one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxfourier.learners.comparison import Comparison
from jaxfourier.plot.axes import finish, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def comparison(result: Comparison) -> "Figure":
    """Both losses by step, and the distances under their bounds. Many runs give their mean, in a band of their range.

    Args:
        result: What `compare_to_dense` returned.

    Returns:
        A new figure.
    """
    if not isinstance(result, Comparison):
        raise ValueError(f"only a result of compare_to_dense can be drawn as a comparison, not {type(result).__name__}")
    figure = new_figure(figsize=(11, 4))
    losses, distances = figure.subplots(1, 2)
    _draw(losses, result.loss, "sparse", "C0")
    _draw(losses, result.dense_loss, "dense", "black")
    if np.isfinite(result.step_bound).all():
        _draw(distances, result.step_bound, "the lemma's bound", "C0", linestyle="--")
    _draw(distances, result.step_distance, "L2 from the exact step", "C0")
    distances.axhline(result.theta, color="C1", linestyle="--", label=f"θ = {result.theta:g}")
    _draw(distances, result.km_error, "L∞ of KM(g) − g", "C1")
    losses.legend()
    distances.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    finish(losses, "The exact loss of each iterate", xlabel="step", ylabel="loss, mean |P − y|", ylim=(0, None))
    finish(distances, "How far the sparse step strays", xlabel="step", ylabel="distance", yscale="log")
    return figure


def _draw(ax: Any, values: Any, label: str, color: str, linestyle: str = "-") -> None:
    runs = np.reshape(values, (-1, values.shape[-1]))
    steps = np.arange(1, runs.shape[1] + 1)
    ax.plot(steps, runs.mean(0), label=label, color=color, linestyle=linestyle, marker="." if linestyle == "-" else "")
    if len(runs) > 1:
        ax.fill_between(steps, runs.min(0), runs.max(0), color=color, alpha=0.15, linewidth=0)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
