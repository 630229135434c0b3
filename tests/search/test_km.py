import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

N, THETA, KEY = 65, 0.24, jax.random.key(0)
SPOTS = np.array([31, 32, 63, 64, 0, 7, 20, 45, 50, 11])  # where a small function's inputs sit among the N
LONG = tuple(range(1, 7)) + tuple(range(33, 45))
X = brute.cube(len(SPOTS))
B = X < 0

# name: (a function of the spots, the parity that multiplies it, the rate of flips)
AWKWARD = {
    "majority of 3": (np.sign(X[:, :3].sum(1)), (), 0),
    "bent": (1 - 2 * ((B[:, :5] & B[:, 5:]).sum(1) % 2), (), 0),
    "small bent times a long parity": (1 - 2 * ((B[:, :2] & B[:, 2:4]).sum(1) % 2), LONG, 0),
    "address": (X[np.arange(len(X)), 2 + B[:, 0] + 2 * B[:, 1]], (), 0),
    "dictator plus parity": (0.75 * X[:, 4] + 0.25 * X.prod(1), (), 0),
    "noisy negated parity": (-X[:, :4].prod(1), LONG, 0.25),
    "wide and": (1 - 2 * B.all(1), (), 0),
    "constant": (-np.ones(len(X)), (), 0),
    "zero": (np.zeros(len(X)), (), 0),
}


def embedded(x, params):
    table, in_parity = params
    return table[((x[:, SPOTS] < 0) << jnp.arange(len(SPOTS))).sum(1)] * jnp.where(in_parity, x, 1).prod(1)


def assert_guarantees(found, truth, theta):
    assert found.status == jf.Status.CONVERGED
    terms = found.polynomial.to_dict()
    assert all(abs(terms.get(s, 0) - truth.get(s, 0)) <= theta for s in terms | truth), "(A)"
    assert all(abs(truth.get(s, 0)) >= theta / 2 for s in terms), "(B)"


@pytest.mark.parametrize("name", AWKWARD)
def test_guarantees_on_functions_that_break_careless_code(name):
    table, parity, rate = AWKWARD[name]
    clean = jf.from_jax(embedded, N, params=(np.float32(table), np.isin(np.arange(N), parity)))
    truth = {
        tuple(sorted({*SPOTS[list(brute.members(index))].tolist(), *parity})): c * (1 - 2 * rate)
        for index, c in enumerate(brute.coefficients(table))
    }
    assert_guarantees(jf.km(KEY, jf.with_flips(KEY, clean, rate), theta=THETA), truth, THETA)


def test_a_python_oracle_with_a_bound_is_counted_exactly():
    asked, terms = [], {(0, 29): 6.0, (): -3.5, (4,): 0.5}
    f = jf.from_python(lambda x: asked.append(len(x)) or brute.evaluate(terms, x), 30, names=map(str, range(30)))
    found = jf.km(KEY, f, theta=3.4, bound=10)
    assert_guarantees(found, terms, 3.4)
    assert found.queries == sum(asked) and found.polynomial.names == f.names


def test_small_cubes_are_read_whole_and_random_labels_repeatedly():
    f = jf.from_table([1, -1])
    exact = jf.km(KEY, f, theta=0.1)
    assert exact.polynomial.to_dict() == {(0,): 1} and exact.queries == 2
    noisy = jf.with_flips(KEY, f, 0.3, persistent=False)
    runs = jax.vmap(lambda key: jf.km(key, noisy, theta=0.1))(jax.random.split(KEY, 20))
    for run in range(20):
        assert_guarantees(jax.tree.map(lambda a, run=run: np.asarray(a)[run], runs), {(0,): 0.4}, 0.1)


def test_a_short_budget_is_kept_and_reported():
    found = jf.km(KEY, jf.from_jax(lambda x: x[:, 3] * x[:, 63], 64), theta=0.1, max_queries=10_000)
    assert found.status == jf.Status.BUDGET_SPENT and found.queries <= 10_000
    assert found.polynomial.to_dict() == {(3, 63): 1}


def test_a_value_outside_the_bound_is_reported():
    f = jf.from_table([3, 0])
    with pytest.raises(ValueError, match="3, outside bound = 1"):
        jf.km(KEY, f, theta=0.1)
    assert jax.jit(lambda f: jf.km(KEY, f, theta=0.1))(f).status == jf.Status.BAD_ORACLE


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"theta": 0}, "theta"),
        ({"theta": 0.1, "delta": 1}, "delta"),
        ({"theta": 0.1, "bound": -1}, "bound"),
        ({"theta": 0.1, "degree": -1}, "degree"),
        ({"theta": 0.1, "max_queries": 10}, "too small"),
        ({"theta": 1e-6}, "cannot fit"),
    ],
)
def test_refuses_bad_arguments(options, cause):
    with pytest.raises(ValueError, match=cause):
        jf.km(KEY, jf.from_python(pytest.fail, 64), **options)
