import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

KEY = jax.random.key(0)
SPARSE = {(): 0.5, (3,): 1.0, (3, 11): -0.7, (5, 17): 0.4, (2, 8, 13): 0.9}


def r2(predicted, y):
    return 1 - np.mean((predicted - y) ** 2) / np.var(y)


def saturating(x):
    return np.tanh(x @ 0.8 ** np.arange(x.shape[1]) + x[:, 0] * x[:, 1])


def noise(seed, count):
    return np.random.default_rng(seed).normal(size=count)


def test_a_few_dozen_noiseless_rows_give_the_true_terms():
    x = brute.uniform(0, 64, 20)
    fit = jf.regress(KEY, x, brute.evaluate(SPARSE, x).astype(np.float32), names=[f"v{i}" for i in range(20)])
    assert fit.polynomial.to_dict() == pytest.approx(SPARSE, abs=1e-6)
    assert fit.r2 > 0.9999 and fit.queries == 64 and "v2*v8*v13" in repr(fit.polynomial)


def test_r2_is_that_of_fresh_points_and_beats_boosting():
    boosting = pytest.importorskip("sklearn.ensemble").GradientBoostingRegressor(random_state=0)
    x = brute.uniform(1, 3200, 12)
    y = saturating(x) + 0.3 * noise(1, 3200)
    fit = jf.regress(KEY, x[:200], y[:200])
    fresh = r2(brute.evaluate(fit.polynomial.to_dict(), x[200:]), y[200:])
    assert fresh > r2(boosting.fit(x[:200], y[:200]).predict(x[200:]), y[200:]) + 0.01
    assert fit.r2 == pytest.approx(fresh, abs=0.07)


def test_replicates_of_noise_do_not_leak_into_r2():
    x, y = np.repeat(brute.uniform(3, 50, 12), 4, axis=0), np.repeat(noise(3, 50), 4) + 0.01 * noise(4, 200)
    assert jf.regress(KEY, x, y).r2 < 0.15


def test_many_replicates_of_few_points_give_their_means():
    x = np.tile(brute.cube(2), (16, 1))
    fit = jf.regress(KEY, x, np.tile([0.0, 0, 1, 5], 16) + 0.01 * noise(5, 64))
    np.testing.assert_allclose(fit.predict(x)[:4], [0, 0, 1, 5], atol=0.01)
    assert np.isnan(fit.r2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_one_wild_value_does_not_spill_onto_other_points(seed):
    x = np.random.default_rng(seed).permutation(brute.cube(10))
    y = noise(seed, 256)
    y[0] = 300
    assert np.sqrt(np.mean(np.square(jf.regress(KEY, x[:256], y).predict(x[256:])))) < 0.5


def test_constant_columns_copies_and_constant_labels():
    x = brute.uniform(0, 64, 20)
    x[:, 0], x[:, 19] = -1, -x[:, 3]
    assert jf.regress(KEY, x < 0, brute.evaluate(SPARSE, x)).polynomial.to_dict() == pytest.approx(SPARSE, abs=1e-6)
    fit = jf.regress(KEY, x, np.full(64, 0.1))
    assert fit.polynomial.to_dict() == {(): pytest.approx(0.1)} and fit.r2 == 1
    assert jf.regress(KEY, np.ones((8, 2)), np.arange(8)).polynomial.to_dict() == {(): 3.5}


def test_predictions_scale_and_shift_with_y():
    x = brute.uniform(6, 64, 7)
    y = saturating(x[:40]) + 0.1 * noise(6, 40)
    plain = jf.regress(KEY, x[:40], y)
    for scale, shift, tolerance in (-1e-8, 0, 1e-3), (10, 1e6, 0.005):  # float32 has steps of 0.06 at a million
        moved = jf.regress(KEY, x[:40], scale * y + shift)
        np.testing.assert_allclose((np.float64(moved.predict(x)) - shift) / scale, plain.predict(x), atol=tolerance)
        assert abs(moved.r2 - plain.r2) < 1e-3


X, Y = brute.uniform(0, 12, 3), noise(0, 12)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, np.where(np.arange(12) == 4, np.nan, Y), "NaN or infinite.*row 4"),
        (X, np.where(np.arange(12) == 4, np.inf, Y), "NaN or infinite"),
        (X, 1e40 * Y, "rescale"),
        (X, ["a"] * 12, "real numbers"),
        (X, Y[:11], "each of the 12 rows"),
        (X[:1], Y[:1], "too few rows.*at least 2"),
        (X[0], Y, "shape"),
        (np.c_[X, np.arange(12) % 3 - 1], Y, "column 3 of x has 3 values"),
        (np.c_[X, np.full(12, np.nan)], Y, "column 3 holds nan"),
        ((X < 0).astype(int), Y, "0/1 bits"),
    ],
)
def test_bad_input_is_named(x, y, message):
    with pytest.raises(ValueError, match=message):
        jf.regress(KEY, x, y)


def test_tracing_is_refused():
    for traced in jax.jit(lambda: jf.regress(KEY, X, Y)), lambda: jax.vmap(lambda y: jf.regress(KEY, X, y))(Y[None]):
        with pytest.raises(ValueError, match="cannot be traced"):
            traced()
