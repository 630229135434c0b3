import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

KEY = jax.random.key(0)


def recorded(function, n, **options):
    calls = []

    def ask(x):
        calls.append(x)
        return function(x)

    return jf.from_python(ask, n, **options), calls


def test_no_point_is_asked_twice_and_attributions_add_up():
    def function(x):
        return np.tanh(x @ np.linspace(1, 0.2, 7)) + x[:, 0] * x[:, 1] / 2

    f, calls = recorded(function, 7, names="a b c d e f g".split())
    fit, cube = jf.approximate(KEY, f, max_queries=100), brute.cube(7)
    assert len(calls) == 1 and len(np.unique(calls[0], axis=0)) == len(calls[0]) == fit.queries == 100
    errors = brute.evaluate(fit.polynomial.to_dict(), cube) - function(cube)
    assert np.abs(errors[[0, -1]]).max() < 1e-5 and np.mean(errors**2) < 0.02 and 0.9 < fit.r2 < 1
    assert fit.polynomial.shapley().sum() == pytest.approx(np.diff(function(cube)[[0, -1]]).item(), abs=1e-5)
    assert fit.polynomial.names == f.names


def test_a_special_case_at_the_empty_mask_is_shared_out_and_harms_little():
    f, _ = recorded(lambda x: x[:, 3] * x[:, 69] + 2 * (x > 0).all(1), 70)
    p, x = jf.approximate(KEY, f, max_queries=100).polynomial, brute.uniform(0, 500, 70)
    np.testing.assert_allclose(p.shapley(), -2 / 70, atol=1e-6)
    assert brute.evaluate(p.to_dict(), np.ones(70)) == pytest.approx(3)
    assert np.mean((brute.evaluate(p.to_dict(), x) - x[:, 3] * x[:, 69]) ** 2) < 0.02


def test_a_budget_that_covers_the_cube_is_exact():
    table = np.float32(1e4 + np.random.default_rng(0).normal(size=128))
    with pytest.warns(UserWarning, match="steps of 0.00098"):
        fit = jf.approximate(KEY, jf.from_table(table), max_queries=10**9)
    found = brute.as_array(fit.polynomial.to_dict(), 7)
    np.testing.assert_allclose(found, brute.coefficients(table), rtol=1e-7, atol=3e-4)
    assert fit.r2 == 1 and fit.queries == 128
    sparse, _ = recorded(lambda x: 0.1 * x[:, 0] + 0.7 * x[:, 2] * x[:, 6] - 0.3 * x[:, 4], 7)
    assert set(jf.approximate(KEY, sparse, max_queries=128).polynomial.to_dict()) == {(0,), (2, 6), (4,)}


def test_random_labels_are_averaged():
    f = jf.from_jax(lambda x, key: x[:, 0] * x[:, 1] + jax.random.normal(key, x.shape[:1]), 4, random=True)
    fit = jf.approximate(KEY, f, max_queries=2000)
    assert (
        np.abs(brute.as_array(fit.polynomial.to_dict(), 4) - brute.as_array({(0, 1): 1}, 4)).max() < 0.08
        and fit.queries == 2000
    )
    assert fit.r2 == pytest.approx(0.5, abs=0.07)


def test_bad_budgets_values_and_tracing_are_refused():
    f, calls = recorded(lambda x: np.where(x[:, 0] > 0, np.nan, 1), 7)
    with pytest.raises(ValueError, match="at least 10"):
        jf.approximate(KEY, f, max_queries=9)
    with pytest.raises(ValueError, match="cannot be traced"):
        jax.jit(lambda key: jf.approximate(key, f, max_queries=100))(KEY)
    assert not calls
    with pytest.raises(ValueError, match="NaN or an infinite"):
        jf.approximate(KEY, f, max_queries=100)


def test_probabilities_are_expanded_from_their_log_odds_with_no_long_search(monkeypatch):
    rng = np.random.default_rng(0)
    odds = {tuple(sorted(rng.choice(20, 1 + i % 2, replace=False).tolist())): rng.normal() * 0.9**i for i in range(30)}
    f, _ = recorded(lambda x: 1 / (1 + np.exp(-1 - brute.evaluate(odds, x))), 20)
    monkeypatch.setattr("jaxfourier.regression.selection.grow", None)
    fit, x = jf.approximate(KEY, f, max_queries=500), brute.uniform(1, 2000, 20)
    missed = np.mean(np.square(fit.predict(x) - np.asarray(f(x)))) / np.var(np.asarray(f(x)))
    assert missed < 0.003 and fit.r2 == pytest.approx(1 - missed, abs=0.003)


def test_long_work_shows_progress_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr("jaxfourier.core.progress._PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    f, _ = recorded(lambda x: x[:, 0], 8)
    jf.approximate(KEY, f, max_queries=30)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    jf.approximate(KEY, f, max_queries=30)
    shown = capsys.readouterr().err
    assert "of 30 points" in shown and "fit 6 of 6" in shown and shown.endswith("\x1b[2K")  # which wipes the line


@pytest.mark.parametrize("budget", [100, 256])
def test_a_python_functions_float64_is_kept(budget):
    f, _ = recorded(lambda x: 300_000 - 0.025 * x[:, 3].astype(float) + 0.4 * x[:, 1] * x[:, 5].astype(float), 8)
    terms = jf.approximate(KEY, jf.restrict(f, {7: 0}), max_queries=budget).polynomial.to_dict()
    assert terms == pytest.approx({(): 300_000, (3,): -0.025, (1, 5): 0.4}, rel=1e-6)
