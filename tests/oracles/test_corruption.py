import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

KEY = jax.random.key(3)


@pytest.mark.parametrize("rate", [0, 0.1, 0.3125, 1])
def test_the_flipped_region_has_its_mass_and_a_small_tree_describes_it(rate):
    x, clean = brute.cube(10), jf.from_table(brute.random_table(0, 10))
    flips = np.asarray(jf.with_corruption(KEY, clean, rate)(x) * clean(x))
    assert np.mean(flips < 0) == pytest.approx(rate, abs=2**-10)
    assert np.abs(brute.coefficients(flips)).sum() < 8  # random flips at rate 0.1 have about 16


def test_a_share_of_the_labels_comes_from_the_other_oracle_at_any_n():
    x = 1 - 2 * np.random.default_rng(0).integers(2, size=(20_000, 300))
    clean, other = jf.from_python(lambda x: x[:, 0] * 0 + 1, 300), jf.from_jax(lambda x: 2 * x[:, 299], 300)
    labels = np.asarray(jf.with_corruption(KEY, clean, 0.35, toward=other)(x))
    assert ((labels == 1) | (labels == 2 * x[:, 299])).all() and np.mean(labels != 1) == pytest.approx(0.35, abs=0.015)
    assert np.mean(jf.with_corruption(KEY, clean, 0.1)(x) < 0) == pytest.approx(0.1, abs=0.01)
    with pytest.raises(ValueError, match="same inputs"):
        jf.with_corruption(KEY, clean, 0.1, toward=jf.from_table([1, -1]))
    with pytest.raises(ValueError, match="from 0 to 1"):
        jf.with_corruption(KEY, clean, 10)
