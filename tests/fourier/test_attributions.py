import itertools
import math

import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

N = 6
TERMS = {brute.members(index): float(c) for index, c in enumerate(np.random.default_rng(0).normal(size=1 << N))}
WORTH = brute.evaluate(TERMS, brute.cube(N))  # of each coalition, by its table index


def mean_marginals(weight_of_size):
    return [
        sum(weight_of_size(c.bit_count()) * (WORTH[c | 1 << i] - WORTH[c]) for c in range(1 << N) if not c >> i & 1)
        for i in range(N)
    ]


def test_shapley_and_banzhaf_are_mean_marginal_contributions():
    p = jf.Polynomial.from_dict(N, TERMS)
    np.testing.assert_allclose(p.shapley(), mean_marginals(lambda k: 1 / (N * math.comb(N - 1, k))), atol=1e-5)
    np.testing.assert_allclose(p.banzhaf(), mean_marginals(lambda k: 2.0 ** (1 - N)), atol=1e-5)


def test_mobius_is_inclusion_and_exclusion():
    mobius = jf.Polynomial.from_dict(N, TERMS).mobius()
    expected = [sum((-1) ** (t ^ s).bit_count() * WORTH[s] for s in range(t + 1) if s & t == s) for t in range(1 << N)]
    np.testing.assert_allclose(brute.as_array(mobius, N), expected, atol=1e-4)
    assert np.all(np.diff(np.abs(list(mobius.values()))) <= 0)


def test_attributions_trace_and_map_over_runs():
    p = jf.Polynomial.from_dict(N, TERMS)
    runs = jax.vmap(lambda factor: factor * p)(np.float32([1, -2]))
    expected = np.outer([1, -2], p.shapley() + p.banzhaf())
    np.testing.assert_allclose(jax.jit(lambda p: p.shapley() + p.banzhaf())(runs), expected, atol=1e-5)
    with pytest.raises(ValueError, match="cannot be traced"):
        jax.jit(lambda p: p.mobius())(p)


def test_two_thousand_variables_need_no_cube():
    p = jf.Polynomial.from_dict(2000, {(1999,): 1.0, (3, 700, 1999): 3.0, (3, 5): 1.0})
    assert {i: v for i, v in enumerate(p.shapley().tolist()) if v} == {3: -2, 700: -2, 1999: -4}
    mobius = p.mobius()
    assert (len(mobius), mobius[()], mobius[3,], mobius[3, 700, 1999]) == (10, 5, -8, -24)


def test_a_huge_mobius_expansion_is_refused_with_its_size(monkeypatch):
    with pytest.raises(ValueError, match="1,099,511,627,776 terms"):
        jf.Polynomial.from_dict(2000, {tuple(range(40)): 1.0}).mobius()
    with pytest.raises(ValueError, match=r"1\.1e\+602 terms"):
        jf.Polynomial.from_dict(2000, {tuple(range(2000)): 1.0}).mobius()
    monkeypatch.setattr("jaxfourier.fourier.attributions.MOST_MOBIUS_TERMS", 64)
    assert len(jf.Polynomial.from_dict(N, dict.fromkeys(itertools.combinations(range(N), 3), 1.0)).mobius()) == 42
    with pytest.raises(ValueError, match="up to 96 terms"):
        jf.Polynomial.from_dict(15, {tuple(range(at, at + 5)): 1.0 for at in (0, 5, 10)}).mobius()


@pytest.mark.filterwarnings("ignore")
def test_signs_and_baseline_agree_with_shapiq():
    shapiq = pytest.importorskip("shapiq")
    exact = shapiq.ExactComputer(n_players=N, game=lambda kept: brute.evaluate(TERMS, 1.0 - 2 * kept))
    p = jf.Polynomial.from_dict(N, TERMS)
    for index, ours in ("SV", p.shapley()), ("BV", p.banzhaf()):
        theirs = exact(index, order=1)
        np.testing.assert_allclose(ours, [theirs[i,] for i in range(N)], atol=1e-5)
    theirs, ours = exact("Moebius", order=N), p.mobius()
    np.testing.assert_allclose([ours[members] for members in TERMS], [theirs[members] for members in TERMS], atol=1e-4)
