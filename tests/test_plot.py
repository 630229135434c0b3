import io
import itertools

import jax
import pytest

import jaxfourier as jf
from tests import brute

P = jf.Polynomial.from_dict(3, {(0, 2): -0.5, (): 0.25, (2,): 0.125}, names=[r"$\bad{$", "b", "c\x1b"])


def widths(figure):
    figure.savefig(io.BytesIO())  # this is where text that was taken for mathematics would fail
    (ax,) = figure.axes
    return [(label.get_text(), bar.get_width()) for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)]


def test_bars_show_the_polynomial_by_name():
    assert widths(jf.plot.terms(P, top=2)) == [(r"$\bad{$ · c\x1b", -0.5), ("(constant)", 0.25)]
    assert widths(jf.plot.influences(P)) == [(r"c\x1b", 0.25 + 1 / 64), (r"$\bad{$", 0.25)]
    assert [bar.get_height() for bar in jf.plot.weight_by_degree(P).axes[0].patches] == [1 / 16, 1 / 64, 1 / 4]
    assert len(jf.plot.overview(0 * P).axes) == 3


@pytest.mark.slow
def test_curves_show_the_runs():
    f = jf.from_table(brute.random_table(0, 6))
    fit = jf.agnostic_learn(jax.random.key(0), f, t=3, eps=0.02, mode="dense")
    assert (
        jf.plot.learning_curve(fit).axes[0].lines[0].get_ydata().tolist() == fit.history.loss[: int(fit.steps)].tolist()
    )
    runs = jf.sweep(f, seeds=[0], t=[3, 1], eps=0.02, mode="dense")
    curve = jf.plot.error_against_t(runs).axes[0].lines[0].get_xydata().tolist()
    assert curve == [[1, runs.to_records()[1]["error"]], [3, fit.error]]
    with pytest.raises(ValueError, match="agnostic_learn"):
        jf.plot.learning_curve(P)


def test_a_tree_is_drawn_node_by_node():
    best = jf.optimal_tree(jf.from_table([1, 1, 1, -1], names=[r"$\bad{$", "b\x1b"]), t=3)
    figure = jf.plot.overview(best)
    figure.savefig(io.BytesIO())
    nodes = [(text.get_text(), *text.get_position()) for text in figure.axes[0].texts if text.get_bbox_patch()]
    assert nodes == [(r"$\bad{$ (x0)", 0, 0.75), ("+1", 1, 0), (r"b\x1b (x1)", 1, 1.5), ("+1", 2, 1), ("-1", 2, 2)]
    with pytest.raises(ValueError, match="DecisionTree"):
        jf.plot.tree(P)


def test_shapley_values_keep_their_signs_and_a_large_constant_leaves_the_bars():
    p = jf.Polynomial.from_dict(4, {(): 50.0, (0,): -0.25, (2,): 1.0, (0, 1): 0.5}, names=list("abcd"))
    assert widths(jf.plot.shapley(p)) == [("c", -2), ("a", 0.5)]
    figure = jf.plot.terms(p, top=2)
    assert widths(figure) == [("c", 1), ("a · b", 0.5)] and "+50" in figure.axes[0].get_title()
    assert [bar.get_height() for bar in jf.plot.weight_by_degree(p).axes[0].patches] == [1 + 1 / 16, 1 / 4]


@pytest.mark.parametrize("scale", [3e-4, 7e4])
def test_tick_labels_do_not_overlap_beside_long_names(scale):
    names = [f"a rather long name of feature {i}" for i in range(3)]
    figure = jf.plot.overview(scale * jf.Polynomial.from_dict(3, {(0, 1, 2): -0.9, (1,): 1.1}, names=names))
    figure.draw_without_rendering()
    for ax in figure.axes:
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert len(boxes) > 1 and all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))
