"""Plots of a sweep."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxfourier.io.notices import notify, some
from jaxfourier.plot.axes import as_label, finish, new_figure
from jaxfourier.sweeps.grid import Setting
from jaxfourier.sweeps.results import ROW, Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = 9  # matplotlib's, but for grey. With the styles, 54 series all differ
_STYLES = ("o", "-"), ("s", "--"), ("^", ":"), ("D", "-."), ("v", "-"), ("x", "--")
_LEGEND_INSIDE, _LEGEND_ROWS = 6, 20  # series
_MOST_TICKS = 12
_PLOT_WIDTH = 6.4  # inches, that a legend beside it must leave
_SCALES = "t", "eps", "n", "max_queries", "queries"  # columns whose values go by factors
_LEVELS = "error", "clean_error", "exact_error", "opt", "loss", "lower_bound"  # columns to be seen against zero


def error_against_t(
    runs: Sweep | Iterable[Mapping[str, Any]],
    *,
    x: str = "t",
    y: str = "error",
    by: str | Sequence[str] | None = None,
    label: str | None = None,
    ax: Any = None,
) -> "Figure":
    """The mean and the standard deviation of one column against another: by default, of the error against t.

    Args:
        runs: A sweep, or its records, which may have columns of your own.
        x: A column. Names that are all numbers, such as targets named by their noise rate, are placed as numbers.
        y: A column, or arithmetic on columns, such as "exact_error - opt".
        by: The column or columns that make the series. By default, all the other settings that vary.
        label: What the legend calls these runs, ahead of each series' own values.
        ax: Axes to draw on. What they hold already stays in view, and keeps its own colours and styles.

    Returns:
        The figure.
    """
    frame = _frame(runs, x, y)
    by = _varied(frame, x) if by is None else [by] if isinstance(by, str) else list(by)
    _check_columns(frame, by)
    ax = ax or new_figure().subplots()
    for values, series in frame.groupby(by or np.zeros(len(frame)), sort=False, dropna=False):
        points = series.groupby("_x", sort=frame["_x"].dtype.kind in "iuf")["_y"].agg(["mean", "std"])
        words = [label] * bool(label) + [
            f"{name} {_shown(value)}" for name, value in zip(by, values if by else (), strict=True) if value == value
        ]
        drawn = len(ax.containers)
        colour, (marker, line) = drawn % _COLOURS, _STYLES[drawn // _COLOURS % len(_STYLES)]
        style = {
            "color": f"C{colour + (colour >= 7)}",
            "marker": marker,
            "linestyle": line,
            "markersize": 5,
            "capsize": 3,
        }
        ax.errorbar(
            list(points.index),
            points["mean"],
            points["std"].fillna(0),
            label=as_label(", ".join(map(str, words))),
            **style,
        )
    _set_axes(ax, x, y, frame["_x"].dtype.kind in "iuf")
    _draw_legend(ax)
    return finish(ax, f"{y} against {x}".capitalize(), xlabel=x, ylabel=y)


def _frame(runs: Any, x: str, y: str) -> Any:
    """The records, with the columns `_x` and `_y`, and without those that lack either."""
    import pandas as pd

    records = runs.to_records() if isinstance(runs, Sweep) else runs
    if not (
        isinstance(records, pd.DataFrame)
        or (isinstance(records, list) and all(isinstance(r, Mapping) for r in records))
    ):
        raise ValueError(f"expected the result of sweep, or its records, not {type(runs).__name__}")
    frame = pd.DataFrame(records)
    _check_columns(frame, [x])
    numbers = frame.apply(pd.to_numeric, errors="coerce")
    try:
        frame = frame.assign(_y=(numbers[y] if y in frame else numbers.eval(y)).astype(float))
    except (NameError, SyntaxError, ValueError, TypeError, AttributeError):
        raise ValueError(f"y = {y!r} is not a column, or arithmetic on them. There are {', '.join(frame)}") from None
    is_numeric = numbers[x].count() == frame[x].count()
    frame["_x"] = numbers[x].astype(float) if is_numeric else frame[x].map(lambda name: as_label(str(name)), "ignore")
    whole = frame.dropna(subset=["_x", "_y"])
    if len(whole) < np.sum(frame.get("status", frame["_x"]) != "bad_oracle"):
        notify(f"{len(frame) - len(whole):,} of {len(frame):,} runs have no {x} or no {y}, and are not drawn.")
    return whole


def _check_columns(frame: Any, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in frame]:
        raise ValueError(f"the records have no column {some(unknown)}: choose from {', '.join(frame)}")


def _varied(frame: Any, x: str) -> list[str]:
    """The settings that tell apart runs with the same x, without those that only follow from others."""
    frame, chosen = frame.assign(_same=0), ["_same" if x in (ROW.names or ()) else x]  # an outcome tells all runs apart
    for name in "target", "learner", "plan", *Setting._fields, "algorithm":
        if (
            name in frame
            and name not in chosen
            and frame.duplicated([*chosen, name]).sum() < frame.duplicated(chosen).sum()
        ):
            chosen.append(name)
    return chosen[1:]


def _shown(value: Any) -> str:
    return f"{value:,.10g}" if isinstance(value, int | float | np.number) else str(value)


def _set_axes(ax: Any, x: str, y: str, is_numeric: bool) -> None:
    """For all that is drawn so far. No limit is fixed, so the next plot is not clipped."""
    if not is_numeric:
        for text in ax.get_xticklabels():
            text.set(parse_math=False, rotation=30, horizontalalignment="right", rotation_mode="anchor")
    elif x in _SCALES:
        ticks = np.unique(np.concatenate([[], *(series[0].get_xdata() for series in ax.containers)]).astype(float))
        ax.set_xscale("log")
        if len(ticks) <= _MOST_TICKS:
            ax.set_xticks(ticks, map(_shown, ticks))
            ax.set_xticks([], minor=True)
    if y in _SCALES:
        ax.set_yscale("log")
    elif y in _LEVELS and ax.containers:
        ax.update_datalim([(1, 0)], updatex=False)
    ax.autoscale()


def _draw_legend(ax: Any) -> None:
    count = len(ax.get_legend_handles_labels()[1])
    beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": -(-count // _LEGEND_ROWS), "borderaxespad": 0}
    if count:
        legend = ax.legend(fontsize="small", handlelength=3, **beside if count > _LEGEND_INSIDE else {})
        for text in legend.get_texts():
            text.set_parse_math(False)
        if count > _LEGEND_INSIDE and ax.figure.axes == [ax] and ax.figure.get_layout_engine():
            width = legend.get_window_extent().width / ax.figure.dpi
            ax.figure.set_figwidth(max(ax.figure.get_figwidth(), _PLOT_WIDTH + width))
