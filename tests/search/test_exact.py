import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute


@pytest.mark.parametrize("name", ["ex00", "ex47"])
@pytest.mark.slow
def test_spectrum_matches_the_reference(data, reference, name):
    want = reference[f"iwls2022/{name}.truth"]["output_0"]
    p = jf.spectrum(jf.load_oracle(data / f"iwls2022/{name}.aig", 0))
    got = [p.l1(), p.l2(), p.degree(), p.influences().sum()]
    assert got == pytest.approx([want[key] for key in ("l1", "l2", "degree", "total_influence")], rel=1e-5)
    assert list(p.to_dict().items())[:5] == [(tuple(s), c) for s, c in want["largest"]]


def test_rounding_error_is_not_reported_as_terms():
    terms = {(0, 3): 1000.1, (): -0.3, (1, 5, 9): 0.007}
    f = jf.from_python(lambda x: brute.evaluate(terms, x), 10)
    assert jf.spectrum(f).to_dict() == pytest.approx(terms, abs=1e-4)
    assert list(jf.spectrum(f, tol=0.1).to_dict()) == [(0, 3), ()]


def test_spectrum_under_jit_and_vmap():
    tables = np.stack([brute.random_table(seed, 3) for seed in range(3)])
    many = jax.jit(jax.vmap(lambda table: jf.spectrum(jf.from_table(table))))(tables)
    np.testing.assert_allclose(many(brute.cube(3)), tables, atol=1e-6)


def test_refuses_what_has_no_exact_spectrum():
    with pytest.raises(ValueError, match="n = 64.*km"):
        jf.spectrum(jf.from_python(pytest.fail, 64))
    with pytest.raises(ValueError, match="random labels"):
        jf.spectrum(jf.with_flips(jax.random.key(0), jf.from_table([1, 1]), 0.1, persistent=False))
    with pytest.raises(ValueError, match="NaN"):
        jf.spectrum(jf.from_python(lambda x: x[:, 0] * np.nan, 3))


@pytest.mark.parametrize("mean", [3e5, -1e9, 17.3])
@pytest.mark.parametrize("source", ["table", "traced", "function", "held", "npy", "csv"])
def test_a_large_mean_costs_no_term(source, mean, tmp_path):
    terms, x = {(): mean, (1, 2): 0.5, (0,): 0.05}, brute.cube(4)

    def function(x):
        x = x.astype(float)
        return mean + 0.5 * x[:, 1] * x[:, 2] + 0.05 * x[:, 0]

    np.save(tmp_path / "t.npy", function(x))
    np.savetxt(tmp_path / "t.csv", np.c_[x, function(x)], "%.17g", ",", header="a,b,c,d,y", comments="")
    oracle = {
        "function": lambda: jf.from_python(function, 4),
        "held": lambda: jf.restrict(jf.from_table(function(x)), {3: 1}),
        "npy": lambda: jf.load_oracle(tmp_path / "t.npy"),
        "csv": lambda: jf.load_oracle(tmp_path / "t.csv"),
    }.get(source, lambda: jf.from_table(function(x)))()
    assert (jax.jit(jf.spectrum) if source == "traced" else jf.spectrum)(oracle).to_dict() == pytest.approx(terms, 1e-5)


def test_large_whole_numbers_keep_their_terms_and_float32_values_gain_none():
    x = brute.cube(4).astype(np.int64)
    assert jf.spectrum(jf.from_table(2**40 + x[:, 1])).to_dict() == {(): 2**40, (1,): 1}
    f = jf.from_jax(lambda x: 3e5 + (0.5 * x[:, 1] * x[:, 2] + 0.05 * x[:, 0] + 0.11 * x[:, 3]), 4)
    with pytest.warns(UserWarning, match="steps of 0.031"):
        found = jf.spectrum(f).to_dict()
    assert found == pytest.approx({(): 3e5, (1, 2): 0.5, (0,): 0.05, (3,): 0.11}, abs=1 / 64)


def test_huge_and_tiny_values_keep_their_terms_or_are_refused():
    x = brute.cube(4).astype(float)
    for scale in 1e25, 1e-25:
        found = jf.spectrum(jf.from_table(scale * (x[:, 0] + 0.3 * x[:, 1]))).to_dict()
        assert found == pytest.approx({(0,): scale, (1,): 0.3 * scale}, rel=1e-5, abs=0)
    with pytest.raises(ValueError, match="logarithms"):
        jf.from_table(1e-50 * x[:, 0])
    with pytest.raises(ValueError, match="logarithms"):
        jf.spectrum(jf.from_python(lambda bits: 1e-50 * bits[:, 0], 4, bits=True))
