"""`compare_to_dense` against NumPy, and the lemmas along runs whose KM really samples."""

import functools
import io

import jax
import numpy as np
import optax
import pytest

import jaxfourier as jf
from tests import brute

N, T, THETA, STEPS, KEY = 6, 3, 0.1, 6, jax.random.key(0)
SCHEDULE = optax.exponential_decay(0.5, 1, 0.8)
ETAS = 0.5 * 0.8 ** np.arange(STEPS)
PLAN = jf.textbook_plan(N, steps=STEPS, eta=SCHEDULE, theta=THETA, buckets=1024)
TREE = jf.random_tree(KEY, N, 6)
MEANS = 0.8 * np.asarray(TREE(brute.cube(N)), float)
NOISY = jf.with_flips(KEY, TREE, 0.1, persistent=False)


@functools.cache
def compared(seed):
    return jf.compare_to_dense(jax.random.key(seed), NOISY, t=T, plan=PLAN)


def tables(iterates):
    """The coefficients before the first step and after each, by index."""
    sets, coefficients = np.asarray(iterates.sets)[..., 0], np.asarray(iterates.coefficients, float)
    return np.array([np.zeros(1 << N), *(np.bincount(*row, 1 << N) for row in zip(sets, coefficients, strict=True))])


def subgradient(p):
    values = brute.values(p)
    return brute.coefficients((1 + MEANS) * np.sign(values - 1) + (1 - MEANS) * np.sign(values + 1)) / 2


def loss(p):
    return brute.loss(brute.values(p), MEANS)


@pytest.mark.slow
def test_losses_and_distances_are_numpys():
    result = compared(0)
    sparse, dense = tables(result.iterates), tables(result.dense_iterates)
    for k, eta in enumerate(ETAS):
        np.testing.assert_allclose(dense[k + 1], brute.project(dense[k] - eta * subgradient(dense[k]), T), atol=1e-5)
        exact = brute.project(sparse[k] - eta * subgradient(sparse[k]), T)
        assert result.step_distance[k] == pytest.approx(np.linalg.norm(sparse[k + 1] - exact), abs=1e-5)
    np.testing.assert_allclose(result.loss, list(map(loss, sparse[1:])), atol=1e-5)
    np.testing.assert_allclose(result.dense_loss, list(map(loss, dense[1:])), atol=1e-5)
    np.testing.assert_allclose(result.step_bound, np.sqrt(2 * THETA * T) * (1 + np.sqrt(ETAS)), rtol=1e-5)


def test_the_error_of_km_is_numpys():
    """One step of size 2 from P = 0, in a ball too large to matter, is twice KM(g), and the outer KM drops nothing."""
    plan = jf.textbook_plan(N, steps=1, eta=2.0, theta=THETA, buckets=1024)
    result = jf.compare_to_dense(KEY, NOISY, t=99, plan=plan)
    found = -tables(result.iterates)[1] / 2
    assert result.km_error[0] == pytest.approx(np.abs(found - subgradient(np.zeros(1 << N))).max(), abs=1e-6)


def test_it_is_the_loop_that_agnostic_learn_runs_and_its_km_samples():
    fit = jf.agnostic_learn(KEY, NOISY, t=T, eps=0.05, plan=PLAN)
    best = jax.tree.map(lambda a: a[fit.history.loss.argmin()], compared(0).iterates)
    assert best.to_dict() == fit.polynomial.to_dict() != {}
    assert np.diff(fit.history.queries).tolist() == [(N + 5) * 1024] * (STEPS - 1)
    assert (compared(0).loss != compared(1).loss).all() and (compared(0).dense_loss == compared(1).dense_loss).all()


def test_the_lemmas_hold_along_sampled_runs():
    q = brute.coefficients(np.asarray(jf.optimal_tree(TREE, t=T).predict(brute.cube(N))))
    for result in map(compared, range(8)):
        assert (result.km_error > 0).all() and np.median(result.km_error) <= THETA  # chosen sizes promise nothing
        assert (result.step_distance > 0).all() and (result.step_distance <= result.step_bound).all()
        p = tables(result.iterates)
        progress = -np.diff(np.square(p - q).sum(1))
        excess = np.array(list(map(loss, p[:-1]))) - loss(q)
        # The lemma, with what each KM really erred by in place of theta.
        errors = np.asarray(result.km_error)
        assert (progress >= 2 * ETAS * excess - ETAS**2 - 4 * ETAS * T * errors - 2 * T * THETA).all()
        assert result.loss.min() <= result.dense_loss.min() + THETA


@pytest.mark.slow
def test_traced_runs_are_those_of_the_host():
    compare = jax.vmap(lambda key, t: jf.compare_to_dense(key, NOISY, t=t, plan=PLAN))
    runs = compare(jax.vmap(jax.random.key)(np.arange(3)), np.float32([T, T, 0]))
    for seed in 0, 1:
        for name in "loss", "dense_loss", "km_error", "step_distance", "step_bound":
            np.testing.assert_allclose(getattr(runs, name)[seed], getattr(compared(seed), name), atol=1e-5)
    assert runs.iterates(brute.cube(N)).shape == (3, STEPS, 1 << N) and "runs=(3,)" in repr(runs)
    assert runs.status.tolist() == [jf.Status.STEP_LIMIT, jf.Status.STEP_LIMIT, jf.Status.CAPACITY_FULL]
    assert len(jf.plot.comparison(runs).axes[0].collections) == 2


@pytest.mark.slow
def test_the_exact_step_of_an_optimizer_starts_from_the_same_memory():
    plan = jf.textbook_plan(4, steps=4, theta=1e-3, optimizer=optax.sgd(0.23, momentum=0.6))
    table = brute.random_table(1, 4)
    f = jf.from_python(lambda bits: table[bits @ (1 << np.arange(4))], 4, bits=True)
    result = jf.compare_to_dense(KEY, f, t=2, plan=plan)
    assert result.step_distance.max() < 1e-3 and np.isinf(result.step_bound).all()


def test_the_plot_shows_both_losses_and_each_distance_with_its_bound():
    result = compared(0)
    figure = jf.plot.comparison(result)
    figure.savefig(io.BytesIO())
    losses, distances = ([line.get_ydata() for line in ax.lines] for ax in figure.axes)
    np.testing.assert_array_equal(losses, [result.loss, result.dense_loss])
    assert distances.pop(2) == [THETA, THETA]
    np.testing.assert_array_equal(distances, [result.step_bound, result.step_distance, result.km_error])
    with pytest.raises(ValueError, match="compare_to_dense"):
        jf.plot.comparison(result.iterates)


@pytest.mark.parametrize(
    ("oracle", "plan", "t", "cause"),
    [
        (NOISY, jf.make_plan(N, t=T, eps=0.1), T, "sparse loop"),
        (NOISY, jf.textbook_plan(N, steps=2, eta=0.1), T, "sparse loop"),
        (NOISY, None, T, "sparse loop"),
        (NOISY, PLAN, 0, "t must be"),
        (jf.from_table([1, -1]), PLAN, T, "make a plan for n = 1"),
        (jf.from_python(pytest.fail, N, random=True), PLAN, T, "mean labels"),
        (jf.from_python(pytest.fail, 27), PLAN, T, "limit of 26"),
        (jf.from_python(pytest.fail, 26), jf.textbook_plan(26, steps=99, eta=1, theta=0.5), T, "every iterate"),
    ],
)
def test_refuses_bad_arguments(oracle, plan, t, cause):
    with pytest.raises(ValueError, match=cause):
        jf.compare_to_dense(KEY, oracle, t=t, plan=plan)
