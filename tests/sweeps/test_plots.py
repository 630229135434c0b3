import numpy as np
import pytest

import jaxfourier as jf
from tests.sweeps.small import sweep

RECORDS = [
    {
        "target": rate,
        "plan": f"plan {plan}",
        "seed": seed,
        "t": 4,
        "exact_error": float(rate) * plan + seed,
        "opt": 0.25,
    }
    for rate in ("0.2", "0", "0.05")
    for plan in range(18)
    for seed in range(3)
]


def test_axes_and_series_come_from_any_columns_and_18_series_all_differ():
    figure = jf.plot.error_against_t(RECORDS, x="target", y="exact_error - opt")
    (ax,) = figure.axes
    lines = [series[0] for series in ax.containers]
    np.testing.assert_allclose(lines[10].get_xydata(), [[0, 0.75], [0.05, 1.25], [0.2, 2.75]])
    assert len({(line.get_color(), line.get_marker()) for line in lines}) == 18
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert not legend.overlaps(ax.get_window_extent()) and figure.bbox.containsx(legend.x1) and legend.y0 > 0


def test_a_second_sweep_is_overlaid_with_its_label_and_nothing_is_clipped():
    ax = jf.plot.error_against_t(sweep(jf.from_table(np.ones(16))), label="constant").axes[0]
    jf.plot.error_against_t(sweep(t=[1, 3]), label="random", ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["constant", "random"]
    assert list(ax.get_xticks()) == [1, 2, 3] and ax.get_ylim()[1] > ax.containers[1][0].get_ydata().max() > 0.1


@pytest.mark.parametrize("options", [{"x": "rate"}, {"y": "error - opt"}, {"by": "colour"}])
def test_an_unknown_column_is_refused_with_those_that_exist(options):
    with pytest.raises(ValueError, match="column.*clean_error"):
        jf.plot.error_against_t(sweep(), **options)
