import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

N, EPS, KEY = 100, 0.05, jax.random.key(0)
X = brute.uniform(0, 20_000, N)


def noisy_tree(seed, rate):
    tree = jf.random_tree(jax.random.key(100 + seed), N, 16)
    return tree, jf.with_flips(KEY, tree, rate)


# One budget, so that all of these share one compiled program.
def learn(seed, f, **options):
    return jf.query_learn(jax.random.key(seed), f, eps=EPS, delta=0.1, max_queries=60_000, **options)


@pytest.mark.parametrize("size", [{}, {"leaves": 16}, {"terms": 80}])
@pytest.mark.slow
def test_query_learn_fails_less_often_than_delta(size):
    """Under noise no error is 0, so an interval can miss on either side."""
    misses = 0
    for seed in range(10):
        _, f = noisy_tree(seed, 0.01)
        fit = learn(seed, f, **size)
        error, (low, high) = np.mean(fit.predict(X) != f(X)), fit.error_interval
        assert fit.status == jf.Status.CONVERGED and 0.005 < error <= EPS and high <= EPS and fit.queries <= 60_000
        misses += not low <= error <= high
    assert misses <= 1


@pytest.mark.slow
def test_doubling_on_a_noisy_oracle_ends_with_a_status_and_its_best():
    _, f = noisy_tree(0, 0.1)
    fit = learn(0, f)
    assert fit.status == jf.Status.BUDGET_SPENT and fit.queries <= 60_000
    assert fit.error_interval[0] <= np.mean(fit.predict(X) != f(X)) <= min(fit.error_interval[1], 0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eps": 0}, "eps"),
        ({"leaves": 2, "terms": 2}, "not both"),
        ({"leaves": 0}, "leaves"),
        ({"max_queries": 9}, "9"),
    ],
)
def test_refuses_bad_arguments(options, cause):
    with pytest.raises(ValueError, match=cause):
        jf.query_learn(KEY, jf.from_python(pytest.fail, N), **{"eps": EPS} | options)
