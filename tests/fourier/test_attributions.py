import itertools
import json
import math
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.special import bernoulli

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


def test_signs_and_baseline_agree_with_shapiq():
    recorded = json.loads(Path(__file__).with_name("shapiq_values.json").read_text())
    p = jf.Polynomial.from_dict(recorded["n"], {brute.members(i): c for i, c in enumerate(recorded["coefficients"])})
    ours = {
        "SV 1": {(): p([1] * p.n)} | {(i,): value for i, value in enumerate(p.shapley())},
        "BV 1": {(i,): value for i, value in enumerate(p.banzhaf())},
        "Moebius 5": p.mobius(),
    }
    for index, order in itertools.product(["SII", "k-SII", "FSII", "BII"], [2, 3]):
        ours[f"{index} {order}"] = p.interactions(index=index, order=order)
    assert ours.keys() == recorded["values"].keys()
    for name, values in ours.items():
        first = name == "BV 1"  # which has no value of ours for the empty set
        got = brute.as_array(values, p.n)
        np.testing.assert_allclose(got[first:], recorded["values"][name][first:], atol=1e-4, err_msg=name)


def derivative(members, coalition):
    return sum((-1) ** (members ^ s).bit_count() * WORTH[coalition | s] for s in range(members + 1) if s & members == s)


def mean_derivative(members, weight):
    others = N - members.bit_count()
    return sum(weight(c.bit_count(), others) * derivative(members, c) for c in range(1 << N) if not c & members)


@pytest.mark.parametrize("order", [1, 2, 4, 7])
def test_interactions_meet_their_definitions(order):
    p, sets = jf.Polynomial.from_dict(N, TERMS), [s for s in range(1 << N) if s.bit_count() <= order]
    shapley = {s: mean_derivative(s, lambda k, m: 1 / ((m + 1) * math.comb(m, k))) for s in sets}
    aggregated = [sum(bernoulli(N)[(u ^ s).bit_count()] * shapley[u] for u in sets if u & s == s) for s in sets]
    # Least squares under the Shapley kernel, whose weight on the empty and the full coalition is infinite.
    sizes = np.bitwise_count(np.arange(1 << N)).tolist()
    root = np.sqrt([1 / (math.comb(N, k) * k * (N - k)) if 0 < k < N else 1e9 for k in sizes])
    design = np.array([[c & s == s for s in sets] for c in range(1 << N)])
    expected = {
        "SII": list(shapley.values()),
        "BII": [mean_derivative(s, lambda k, m: 2.0**-m) for s in sets],
        "k-SII": [WORTH[0], *aggregated[1:]],
        "FSII": np.linalg.lstsq(root[:, None] * design, root * WORTH)[0],
    }
    for index, values in expected.items():
        found = p.interactions(index=index, order=order)
        assert max(map(len, found)) <= order
        np.testing.assert_allclose(brute.as_array(found, N)[sets], values, atol=1e-4, err_msg=index)


@pytest.mark.parametrize("index", ["k-SII", "FSII"])
@pytest.mark.slow
def test_interactions_of_a_long_term_add_up_without_its_subsets(index):
    p = jf.Polynomial.from_dict(2000, {tuple(range(0, 1010, 10)): 1.0, (3, 1999): 0.5})
    assert sum(p.interactions(index=index, order=2).values()) == pytest.approx(-0.5)
    with pytest.raises(ValueError, match="lower it"):
        jf.Polynomial.from_dict(2000, {tuple(range(1999)): 1.0}).interactions(index=index, order=3)
    with pytest.raises(ValueError, match="'FSII'"):
        p.interactions(index="STII")
