import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute


def random_terms(seed, n, count):
    rng = np.random.default_rng(seed)
    sets = [tuple(sorted(rng.choice(n, rng.integers(min(n, 6) + 1), replace=False).tolist())) for _ in range(count)]
    edges = tuple(i for i in (0, 31, 32, 63, 64, n - 1) if i < n)
    return {tuple(sorted(set(s))): float(rng.integers(1, 64)) / 64 for s in [*sets, edges, tuple(range(n))]}


@pytest.mark.parametrize(("n", "count"), [(1, 2), (8, 200), (65, 200), (3000, 20)])
def test_values_and_algebra_match_dictionaries(n, count):
    a = random_terms(0, n, count)
    b = random_terms(1, n, count) | dict(list(a.items())[::2])
    p, q, x = jf.Polynomial.from_dict(n, a), jf.Polynomial.from_dict(n, b), brute.uniform(0, 2100, n)
    assert p.to_dict() == a
    np.testing.assert_allclose(p(x), brute.evaluate(a, x), atol=1e-4)
    difference = {s: c for s in a | b if (c := a.get(s, 0) - b.get(s, 0))}
    assert (p - q).to_dict() == jax.jit(lambda p, q: p + -1 * q)(p, q).to_dict() == difference
    assert p.dot(q) == pytest.approx(sum(c * b.get(s, 0) for s, c in a.items()))
    influences = [sum(c * c for s, c in a.items() if i in s) for i in range(n)]
    np.testing.assert_allclose(p.influences(), influences, rtol=1e-5)
    assert p.degree() == n


def test_norms_order_and_printing():
    p = jf.Polynomial.from_dict(3, {(2, 0): 3, (): -4, (0, 1, 2): 0}, names=["a", "b", "c"])
    assert (p.l1(), p.l2(), p.linf(), p.degree()) == (7, 5, 4, 2)
    assert list((np.float32(2) * p).to_dict().items()) == [((), -8), ((0, 2), 6)]
    assert repr(p) == "Polynomial(n=3: -4 +3 a*c)"
    assert (p - p).to_dict() == {} and (p - p).degree() == 0


def test_parseval_influence_and_stability_mean_what_they_should():
    table, x = brute.random_table(0, 6), brute.cube(6)
    p = jf.spectrum(jf.from_table(table))
    assert p.l2() == pytest.approx(1) and p.dot(p) == pytest.approx(1)
    np.testing.assert_allclose(p.influences(), [np.mean(table != table[np.arange(64) ^ 1 << i]) for i in range(6)])
    transition = np.prod((1 + 0.3 * x[:, None] * x) / 2, axis=-1)
    assert p.noise_stability(0.3) == pytest.approx(table @ transition @ table / 64, abs=1e-6)


def test_a_long_sum_stays_small():
    p = jf.Polynomial.from_dict(40, {(1,): 1, (39,): 2})
    for _ in range(20):
        p = p + p
    assert p.to_dict() == {(39,): 2**21, (1,): 2**20} and len(p.coefficients) == 2


def test_run_axes_lead():
    p = jf.Polynomial.from_dict(40, {(1,): 1.0, (2, 39): 2.0})
    many, x = jax.vmap(lambda c: c * p)(jnp.arange(3.0)), brute.uniform(0, 6, 40).reshape(2, 3, 40).astype(np.int8)
    np.testing.assert_array_equal(many(x), np.arange(3)[:, None, None] * np.asarray(p(x)))
    assert (many + many).l1().tolist() == [0, 6, 12] and many.influences().shape == (3, 40)
    with pytest.raises(ValueError, match="many runs"):
        many.to_dict()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: jf.Polynomial.from_dict(0, {}), "at least 1"),
        (lambda: jf.Polynomial.from_dict(3, {(3,): 1}), "from 0 to 2"),
        (lambda: jf.Polynomial.from_dict(3, {(1, 1): 1}), "distinct"),
        (lambda: jf.Polynomial.from_dict(3, {1: 1}), "tuple"),
        (lambda: jf.Polynomial.from_dict(3, {(0, 1): 1, (1, 0): 2}), "twice"),
        (lambda: jf.Polynomial.from_dict(3, {(): np.nan}), "finite"),
        (lambda: jf.Polynomial.from_dict(3, {})([0, 1, 1]), "0/1"),
        (lambda: jf.Polynomial.from_dict(3, {})([1, 1]), "shape"),
        (lambda: jf.Polynomial.from_dict(3, {}) + jf.Polynomial.from_dict(4, {}), "combined"),
    ],
)
def test_refuses_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("shape", [(), (16,), (3,), (2, 16), (16, 1)])
def test_noise_stability_has_a_value_for_each_rho_whatever_the_number_of_slots(shape):
    terms = {tuple(range(size)): 1 / (1 + size) for size in range(16)}
    p, rho = jf.Polynomial.from_dict(15, terms), np.random.default_rng(0).uniform(-1, 1, shape)
    curve = sum(rho ** len(members) * c**2 for members, c in terms.items())
    runs = jax.tree.map(lambda *leaves: np.stack(leaves), p, 2 * p)
    np.testing.assert_allclose(p.noise_stability(rho), np.float32(curve), rtol=1e-5, strict=True)
    np.testing.assert_allclose(runs.noise_stability(rho), np.float32([curve, 4 * curve]), rtol=1e-5, strict=True)


def test_arrays_of_coefficients_are_not_taken_for_slots():
    with pytest.raises(ValueError, match="one number"):
        jf.Polynomial.from_dict(2, {(0,): np.ones(2), (1,): np.ones(2)})
