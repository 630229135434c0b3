import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute


@pytest.mark.parametrize("name", ["ex00", "ex47"])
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
