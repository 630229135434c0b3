"""Designed experiments, against least squares."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest

import jaxfourier as jf
from jaxfourier.regression.inference import standard_errors
from jaxfourier.regression.measurements import Measurements
from tests import brute

KEY = jax.random.key(0)
PLACKETT_BURMAN = np.array([np.roll([1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1], k) for k in range(11)] + [[-1] * 11])


def least_squares(x, y, weights=1.0):
    """The intercept and main effects, and their standard errors."""
    a = np.c_[np.ones(len(x)), x]
    covariance = np.linalg.inv(a.T * weights @ a)
    fitted = covariance @ (a.T * weights @ y)
    return fitted, np.sqrt(np.diag(covariance) * np.sum(weights * (y - a @ fitted) ** 2) / (len(x) - a.shape[1]))


def in_order(by_set, n):
    return [by_set[members] for members in [(), *((i,) for i in range(n))]]


@pytest.mark.parametrize("seed", range(3))
def test_a_screening_design_gives_least_squares_and_invents_nothing(seed):
    x = PLACKETT_BURMAN[:, :7]
    y = 20 + x @ [5, -2, 1, 0, 0, 0, 0] + np.random.default_rng(seed).normal(0, 0.5, 12)
    fit, (coefficients, errors) = jf.regress(KEY, x, y), least_squares(x, y)
    assert fit.polynomial.degree() == 1 and fit.variance_by_order == {1: pytest.approx(1)}
    np.testing.assert_allclose(in_order(fit.polynomial.to_dict(), 7), coefficients, atol=1e-5)
    np.testing.assert_allclose(in_order(fit.standard_errors, 7), errors)


def test_a_saturated_design_takes_its_errors_from_its_small_effects():
    y = 5 * PLACKETT_BURMAN[:, 3] + np.random.default_rng(0).normal(0, 0.5, 12)
    sizes = np.abs(y @ PLACKETT_BURMAN / 12)
    lenth = 1.5 * np.median(sizes[sizes < 2.5 * 1.5 * np.median(sizes)])
    assert jf.regress(KEY, PLACKETT_BURMAN, y).standard_errors[(3,)] == pytest.approx(lenth)


@pytest.mark.parametrize(("copies", "noise"), [(1, 0.1), (1, 0), (3, 0.1)])
def test_a_half_fraction_names_its_aliases(copies, noise):
    x = np.tile(np.c_[brute.cube(3), brute.cube(3).prod(1)], (copies, 1))
    y = 3 * x[:, 2] + 2 * x[:, 3] + 4 * x[:, 2] * x[:, 3] + np.random.default_rng(0).normal(0, noise, len(x))
    fit = jf.regress(KEY, x, y)
    assert fit.polynomial.to_dict()[2, 3] == pytest.approx(4, abs=0.15) and (0, 1) not in fit.polynomial.to_dict()
    assert fit.aliases[2, 3] == ((0, 1),) and fit.aliases[(3,)] == ((0, 1, 2),)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_a_small_complete_table_gives_its_spectrum(n):
    y = 300_000 + np.random.default_rng(n).normal(0, 0.05, 1 << n)
    fit, exact = jf.regress(KEY, brute.cube(n), y), brute.coefficients(y)
    np.testing.assert_allclose(brute.as_array(fit.polynomial.to_dict(), n), exact, rtol=1e-5)
    weights = np.bincount(np.bitwise_count(np.arange(1 << n)), exact**2)[1:]
    assert fit.variance_by_order == pytest.approx(dict(enumerate(weights / weights.sum(), 1)), rel=1e-5)
    assert fit.aliases == {} and np.isnan(fit.standard_errors[(0,)]) == (n < 3)


def test_the_variance_of_many_levels_is_the_analysis_of_variance():
    y = np.random.default_rng(0).normal(size=(3, 4))
    fit = jf.regress(KEY, list(itertools.product("abc", "pqrs")), y.ravel())
    additive = (y.mean(0).var() + y.mean(1).var()) / y.var()
    assert fit.variance_by_order == pytest.approx({1: additive, 2: 1 - additive})


@pytest.mark.parametrize("axial", [[], [(1.7, 0), (-1.7, 0), (0, 1.7), (0, -1.7)]])
def test_a_column_that_marks_the_kind_of_run_gets_no_term(axial):
    doses = {"corner": brute.cube(2).tolist(), "centre": [(0, 0)], "axial": axial}
    runs = [(kind, block, side, *run) for kind in doses for run in doses[kind] for block in "ab" for side in (1, -1)]
    x = pd.DataFrame(runs, columns=["kind", "block", "side", "p", "q"])
    truth = 60 + 5 * x.p - 2 * x.q + 3 * (x.block == "b") + 1.5 * x.side * (1 if axial else x.p)
    fit = jf.regress(KEY, x, truth + np.random.default_rng(0).normal(0, 0.05, len(x)))
    assert not any(fit.polynomial.names[i].startswith("kind") for members in fit.standard_errors for i in members)
    assert np.nanmax(list(fit.standard_errors.values())) < truth.std()
    np.testing.assert_allclose(fit.predict(x), truth, atol=0.3)


def test_a_coefficient_that_the_rows_do_not_determine_has_no_standard_error():
    x = brute.uniform(0, 40, 3)
    x[:, 1] = np.where(x[:, 0] < 0, 1, x[:, 1])  # so x0*x1 = x0 + x1 - 1
    y = np.random.default_rng(0).normal(size=40)
    fitted, expected = least_squares(x, y)
    terms = dict(zip([(), (0,), (1,), (2,)], fitted, strict=True)) | {(0, 1): 0.0}
    errors = standard_errors(Measurements.of(x < 0, y), terms, np.zeros(3), None)
    assert [members for members, error in errors.items() if not np.isnan(error)] == [(2,)]
    assert errors[(2,)] == pytest.approx(expected[3], rel=0.25)


def test_degree_and_weights_give_weighted_least_squares():
    rng, x = np.random.default_rng(0), brute.uniform(0, 300, 20)
    sigma = rng.choice([0.05, 5], 300)
    y = x @ rng.normal(size=20) + 0.05 * x[:, 0] * x[:, 1] + sigma * rng.normal(size=300)
    fit, (coefficients, errors) = jf.regress(KEY, x, y, degree=1, weights=sigma**-2), least_squares(x, y, sigma**-2)
    assert fit.polynomial.degree() == 1
    np.testing.assert_allclose(in_order(fit.polynomial.to_dict(), 20), coefficients, atol=0.005)
    np.testing.assert_allclose(in_order(fit.standard_errors, 20), errors, rtol=0.25)


def test_the_errors_of_a_dense_fit_cover_the_true_coefficients():
    cube, rng = brute.cube(10), np.random.default_rng(0)
    truth, rows = np.tanh(cube @ 0.8 ** np.arange(10)), rng.choice(1024, 150, replace=False)
    fit = jf.regress(KEY, cube[rows], truth[rows] + rng.normal(0, 0.2, 150))
    true, found = brute.coefficients(truth), list(fit.polynomial.to_dict().items())[:20]
    scores = [(c - true[sum(1 << i for i in members)]) / fit.standard_errors[members] for members, c in found]
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 0}, "at least 1"),
        ({"weights": [1, 2]}, "each of the 8 rows"),
        ({"weights": [1] * 7 + [np.inf]}, "row 7"),
        ({"reference": [1, 1]}, "each of the 3 columns"),
        ({"reference": {"z": 1}}, "'z', which is no input"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        jf.regress(KEY, brute.cube(3), np.arange(8), **options)
