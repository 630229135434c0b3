import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxfourier as jf
from jaxfourier.core.watching import watching
from tests import brute

KEY = jax.random.key(0)


def numpy_losses(table, t, etas, theta=None):
    p, losses = np.zeros(len(table)), []
    for eta in etas:
        g = brute.coefficients(np.sign(brute.values(p) - table))
        p = brute.project(p - eta * (g if theta is None else g * (np.abs(g) >= 0.75 * theta)), t)
        p = p if theta is None else p * (np.abs(p) >= theta / 2)
        losses.append(brute.loss(brute.values(p), table))
    return losses


def test_the_dense_loop_is_the_papers_with_a_schedule():
    table, schedule = brute.random_table(1, 6), optax.exponential_decay(0.37, 1, 0.9)
    plan = jf.textbook_plan(6, steps=12, eta=schedule)
    fit, want = (
        jf.agnostic_learn(KEY, jf.from_table(table), t=3, eps=0.1, plan=plan),
        numpy_losses(table, 3, 0.37 * 0.9 ** np.arange(12)),
    )
    np.testing.assert_allclose(fit.history.loss, want, atol=1e-5)
    assert fit.loss == pytest.approx(min(want), abs=1e-5)
    assert (fit.steps, fit.status, int(fit.queries)) == (12, jf.Status.STEP_LIMIT, 64)


def test_the_sparse_loop_is_the_papers():
    table, plan = brute.random_table(1, 6), jf.textbook_plan(6, steps=6, eta=0.37, theta=0.11)
    fit = jf.agnostic_learn(KEY, jf.from_table(table), t=3, eps=0.1, plan=plan)
    np.testing.assert_allclose(fit.history.loss, numpy_losses(table, 3, [0.37] * 6, 0.11), atol=0.02)  # sampled


@pytest.mark.slow
def test_the_sparse_loop_really_searches_at_large_n():
    f = jf.with_flips(KEY, jf.from_jax(lambda x: x[:, 31] * x[:, 32] * x[:, 39], 40), 0.1)
    plan = jf.textbook_plan(40, steps=3, eta=0.5, theta=0.35)
    fit = jf.agnostic_learn(KEY, f, t=1, eps=0.02, plan=plan)
    assert fit.polynomial.to_dict() == pytest.approx({(31, 32, 39): 1})
    assert fit.error == pytest.approx(0.1, abs=0.02)
    assert 3 * 41 * 1024 < fit.queries <= plan.max_queries


@pytest.mark.slow
def test_the_hashed_search_keeps_both_guarantees_and_asks_what_it_says():
    """One step of size 1 from P = 0 gives KM of the labels, at an n where it cannot read the cube."""
    asked, spots = [], [0, 31, 32, 33, 39]
    table = np.sign(brute.cube(5) @ [3, 2, 2, 1, 1])
    f = jf.from_python(lambda b: asked.append(len(b)) or table[b[:, spots] @ (1 << np.arange(5))], 40, bits=True)
    plan, theta = jf.textbook_plan(40, steps=1, eta=1.0, theta=0.3), 0.3
    fit = jf.agnostic_learn(KEY, f, t=8, eps=0.1, plan=plan)
    truth = {tuple(spots[i] for i in brute.members(s)): c for s, c in enumerate(brute.coefficients(table))}
    found = fit.polynomial.to_dict()
    assert max(abs(found.get(s, 0) - truth.get(s, 0)) for s in found | truth) <= theta
    assert len(found) >= 3 and min(abs(truth[s]) for s in found) >= theta / 2
    assert 41 * 1024 < sum(asked) == fit.queries <= plan.max_queries


def test_trap_too_small_a_step_gets_nowhere():
    fit = jf.agnostic_learn(KEY, jf.from_table([1, -1]), t=2, eps=0.1, plan=jf.textbook_plan(1, steps=100, eta=0.001))
    assert fit.loss == pytest.approx(0.9, abs=1e-4)  # although eta <= t / sqrt(T), and the optimum is 0


def test_trap_the_sign_is_taken_for_each_query():
    means = 0.2 * brute.cube(6)[:, 0]
    p = np.zeros(64)
    for _ in range(200):
        p = brute.project(p - 0.01 * brute.coefficients(np.sign(brute.values(p) - means)), 2)
    assert brute.loss(brute.values(p), means) == pytest.approx(0.96, abs=0.005)

    f = jf.with_flips(KEY, jf.from_table(np.sign(means)), 0.4, persistent=False)
    fit = jf.agnostic_learn(KEY, f, t=2, eps=0.02, plan=jf.textbook_plan(6, steps=400, eta=0.03))
    assert brute.loss(np.asarray(fit.polynomial(brute.cube(6))), means) == pytest.approx(0.8, abs=0.05)


@pytest.mark.slow
def test_the_provable_plan_delivers_the_theorem_where_it_fits():
    tables = np.stack([brute.random_table(seed, 4) for seed in range(10)])
    plan = jf.provable_plan(4, t=4, eps=0.1)
    fits = jax.vmap(lambda table: jf.agnostic_learn(KEY, jf.from_table(table), t=4, eps=0.1, plan=plan))(tables)
    errors = (fits.predict(brute.cube(4)) != tables).mean(1)
    assert all(errors <= jnp.array([brute.best_tree_error(table, 4) + 0.1 for table in tables]))
    assert all(fits.status == jf.Status.CONVERGED) and all(fits.steps == 100)


@pytest.mark.slow
def test_the_provable_plan_delivers_the_theorem_where_it_hashes():
    """Every stump errs on nearly half of these labels but one, whose error is the rate of flips."""
    plan = jf.provable_plan(28, t=2, eps=0.4)
    f = jf.with_flips(KEY, jf.from_jax(lambda x: -x[:, 27], 28), 0.02)
    fit = jf.agnostic_learn(KEY, f, t=2, eps=0.4, plan=plan)
    assert "rounds of 32,768 buckets" in repr(plan) and 0.99 * plan.max_queries < fit.queries <= plan.max_queries
    assert fit.status == jf.Status.CONVERGED and list(fit.polynomial.to_dict()) == [(27,)]
    x = brute.uniform(0, 1000, 28)
    assert (fit.predict(x) == -x[:, 27]).all()


def test_the_provable_plan_states_its_cost_and_refuses_what_cannot_fit():
    assert jf.provable_plan(30, t=4, eps=0.2).max_queries == pytest.approx(1e10, rel=0.1)
    plan = jf.provable_plan(30, t=16, eps=0.05)
    assert plan.max_queries == pytest.approx(6e13, rel=0.1)
    with pytest.raises(ValueError, match=r"cannot fit.*e\+13 queries.*default plan"):
        jf.agnostic_learn(KEY, jf.from_python(pytest.fail, 30), t=16, eps=0.05, plan=plan)


@pytest.mark.parametrize("theta", [None, 0.001])
def test_an_optimizer_takes_the_place_of_the_step_and_remembers_each_set(theta):
    table, p, velocity, want = brute.random_table(1, 4), np.zeros(16), np.zeros(16), []
    for _ in range(4):
        g = brute.coefficients(np.sign(brute.values(p) - table))
        velocity = g + 0.6 * velocity * (theta is None or p != 0)
        p = brute.project(p - 0.23 * velocity, 2)
        want.append(brute.loss(brute.values(p), table))
    plan = jf.textbook_plan(4, steps=4, theta=theta, optimizer=optax.sgd(0.23, momentum=0.6))
    fit = jf.agnostic_learn(KEY, jf.from_table(table), t=2, eps=0.1, plan=plan)
    np.testing.assert_allclose(fit.history.loss, want, atol=0.01 if theta else 1e-5)  # the sparse loop samples it
    with pytest.raises(ValueError, match="either eta"):
        jf.textbook_plan(4, steps=4, eta=0.1, optimizer=optax.sgd(0.1))


CHOSEN = jf.textbook_plan(40, steps=3, eta=0.5, theta=0.2, buckets=256)


def parity(x):
    return x[:, 31] * x[:, 32] * x[:, 39]


@pytest.mark.slow
def test_chosen_buckets_find_a_parity_and_ask_what_they_say():
    asked = []
    f = jf.from_python(lambda x: asked.append(len(x)) or parity(x), 40)
    fit = jf.agnostic_learn(KEY, f, t=1, eps=0.05, plan=CHOSEN)
    assert fit.polynomial.to_dict() == pytest.approx({(31, 32, 39): 1}) and fit.error == 0
    assert fit.history.queries.tolist() == [16_384 + step * 45 * 256 for step in (1, 2, 3)]
    assert sum(asked) == fit.queries <= CHOSEN.max_queries


def test_a_run_that_is_stopped_keeps_its_best_iterate():
    def stopping(x):
        if watch.queries > 16_384 + 2.5 * 45 * 256:
            raise KeyboardInterrupt
        return parity(x)

    with watching() as watch, pytest.raises(KeyboardInterrupt):
        jf.agnostic_learn(KEY, jf.from_python(stopping, 40), t=1, eps=0.05, plan=CHOSEN)
    fit = watch.best_so_far()
    assert (fit.steps, fit.status, int(fit.queries)) == (2, jf.Status.BUDGET_SPENT, watch.queries)
    assert fit.polynomial.to_dict() == pytest.approx({(31, 32, 39): 1}) and fit.error_interval == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan", [CHOSEN, jf.textbook_plan(40, steps=2, eta=0.5, theta=0.5), jf.textbook_plan(5, steps=3, eta=0.5)]
)
def test_traced_runs_are_those_of_the_host_and_report_a_bad_label(plan):
    def learn(key, scale, t, eps):
        f = jf.from_jax(lambda x, scale: scale * x[:, 1] * x[:, -1], plan.n, params=scale)
        return jf.agnostic_learn(key, jf.with_flips(key, f, 0.1, persistent=False), t=t, eps=eps, plan=plan)

    arguments = jax.random.split(KEY, 3), *np.float32([[1, -1, np.nan], [1, 2, 1], [0.02, 0.1, 0.1]])
    fits = jax.jit(jax.vmap(learn))(*arguments)
    assert fits.status[2] == jf.Status.BAD_ORACLE and not fits.proved[2]
    for run in 0, 1:
        alone = learn(*(each[run] for each in arguments))
        jax.tree.map(lambda a, b, run=run: np.testing.assert_allclose(a[run], b, atol=1e-5), fits, alone)


def test_a_plan_says_which_km_it_runs():
    options = {"steps": 2, "eta": 0.1, "theta": 0.3}
    assert "the whole cube" in repr(jf.textbook_plan(8, **options))
    assert "proven sizes" in repr(jf.textbook_plan(40, **options))
    assert "chosen sizes, 1 round of 64 buckets" in repr(jf.textbook_plan(8, **options, buckets=64))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"buckets": 64}, "give theta"), ({"theta": 0.1, "buckets": 100}, "128"), ({"theta": 0.1, "buckets": 8}, "32")],
)
def test_refuses_bad_buckets(options, cause):
    with pytest.raises(ValueError, match=cause):
        jf.textbook_plan(8, steps=2, eta=0.1, **options)


@pytest.mark.slow
def test_a_sweep_runs_chosen_buckets_and_does_not_mix_two_sizes(tmp_path):
    f, options = jf.from_jax(parity, 40), {"seeds": [0], "t": 1, "eps": 0.05, "out": tmp_path}
    (record,) = jf.sweep(f, plan=CHOSEN, **options).to_records()
    assert record["queries"] == jf.agnostic_learn(KEY, f, t=1, eps=0.05, plan=CHOSEN).queries and record["error"] == 0
    with pytest.raises(ValueError, match="buckets"):
        jf.sweep(f, plan=jf.textbook_plan(40, steps=3, eta=0.5, theta=0.2, buckets=512), **options)
