"""What every plot shares."""

from typing import TYPE_CHECKING, Any

from jaxfourier.io.notices import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_LABEL = 60


def new_figure(**options: Any) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(layout="constrained", **options)


def as_label(text: str) -> str:
    text = as_text(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def draw_bars(ax: Any, labels: list[str], values: list[float]) -> None:
    ax.barh(range(len(values)), values, color=["C0" if value >= 0 else "C3" for value in values])
    ax.set_yticks(range(len(values)), [as_label(label) for label in labels], parse_math=False)
    ax.invert_yaxis()
    ax.axvline(0, color="black", linewidth=0.8)
    ax.locator_params(axis="x", nbins=4)  # long names leave a narrow axis
    ax.xaxis.set_major_formatter("{x:g}")


def finish(ax: Any, title: str, **settings: Any) -> "Figure":
    ax.set(title=title, **settings)
    return ax.figure
