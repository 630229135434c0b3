import jax
import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.trees.from_samples import tree_from_samples
from tests import brute

KEY = jax.random.key(0)


def hidden(x):
    return np.where(x[:, 0] > 0, x[:, 3] * x[:, 5], x[:, 7])


def test_a_tree_that_greedy_splits_miss_is_found_and_pruned_through_noise():
    x, rng = brute.uniform(0, 603, 9), np.random.default_rng(0)
    flipped = rng.random(603) < 0.1
    fit = tree_from_samples(KEY, x, np.where(flipped, -1, 1) * hidden(x), t=12, names=list("abcdefghi"))
    assert (fit.predict(brute.cube(9)) == hidden(brute.cube(9))).all() and fit.tree.leaves == 6
    assert fit.error == pytest.approx(flipped.mean(), abs=0.015) and fit.error_interval[0] < 0.1 < fit.error_interval[1]
    assert fit.queries == 603 and fit.tree.names[7] == "h" and fit.status == jf.Status.CONVERGED


def test_the_error_is_held_out_and_not_that_of_the_fitted_rows():
    x, y = brute.uniform(1, 80, 8) < 0, np.random.default_rng(1).random(80) < 0.5
    assert tree_from_samples(KEY, x, y, t=16).error > 0.35
    assert str(tree_from_samples(KEY, x, np.ones(80), t=4).tree) == "always +1"


@pytest.mark.parametrize(
    ("x", "y", "t", "message"),
    [
        (np.eye(8), np.ones(8), 4, "x must hold only.*b == 1"),
        (brute.cube(3), np.arange(8), 4, "y must hold only"),
        (brute.cube(3), np.ones(7), 4, "a label for each row"),
        (brute.cube(2), np.ones(4), 4, "at least 5 rows"),
        (brute.cube(3), np.ones(8), 0, "at least 1"),
    ],
)
def test_bad_input_is_named(x, y, t, message):
    with pytest.raises(ValueError, match=message):
        tree_from_samples(KEY, x, y, t=t)
