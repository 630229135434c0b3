import itertools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import binom

import jaxfourier as jf
from experiments import soundness
from experiments.soundness import DELTA, EPS, N, prove
from jaxfourier.core import run
from jaxfourier.core.programs import program
from jaxfourier.learners import proving
from jaxfourier.proofs.cosets import Solver, bound_from
from tests import brute
from tests.watched import watched

KEY = jax.random.key(0)


def total(rows, column):
    return sum(row[column] for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("persistent", [False, True], ids=["fresh flips", "fixed flips"])
def test_bounds_exceed_opt_less_often_than_delta(persistent):
    rows = list(soundness.violations(range(10), persistent=persistent))
    assert total(rows, "violations") == 0  # most of these have slack, and must not dilute those below that have none
    assert min(total(rows, "bound above 0"), total(rows, "proved")) > total(rows, "cases") / 2
    (tight,) = soundness.violations(range(100), ["constant"], (1,), persistent=persistent)
    assert tight["proved"] == 100 and tight["violations"] <= DELTA / 2 * tight["bound above 0"]


@pytest.mark.slow
def test_the_bound_from_the_whole_cube_is_below_opt_for_certain():
    plan = jf.make_plan(6, t=8, eps=0.02, prove=True)
    for seed, t in itertools.product(range(3), [1, 2, 3]):
        table = brute.random_table(seed, 6)
        fit, states = watched(jf.agnostic_learn, KEY, jf.from_table(table), t=t, eps=0.02, plan=plan)
        assert states[-1].proof.cosets == 1 and states[-1].proof.size >= 64
        relaxed = brute.least_loss(table, max(2 * t / 3, 1)) / 2
        assert relaxed - 0.002 <= fit.lower_bound <= brute.best_tree_error(table, t)  # with no confidence term


def test_each_look_has_its_own_share_of_delta():
    """With hardly any queries to learn from, the first look cannot close the gap."""
    plan = replace(soundness._plan(), max_queries=10**6, reserve=10**6 - 1024)
    _, states = watched(jf.agnostic_learn, KEY, noisy(0.3, brute.cube(8).prod(1)), t=2, eps=EPS, plan=plan)
    intervals, bounds = {}, {}
    for before, after in itertools.pairwise(states):
        look = int(before.proof.look)
        if after.measured.error_interval[0] != before.measured.error_interval[0] and after.tally.samples:
            errors, samples = int(after.tally.errors), int(after.tally.samples)
            intervals[look] = 2 * binom.sf(errors - 1, samples, float(after.measured.error_interval[0]))
        if after.lower_bound > before.lower_bound:
            p, proof = float(after.lower_bound), before.proof
            variance = p * (1 - p) / int(proof.size)
            bounds[look] = (variance / (variance + (float(proof.least_error) - p) ** 2)) ** int(proof.cosets)
    assert intervals == pytest.approx({0: DELTA / 4, 1: DELTA / 12}, rel=0.02)
    assert bounds == pytest.approx({0: DELTA / 4, 1: DELTA / 12}, rel=0.02)


@pytest.mark.slow
def test_without_its_confidence_term_the_bound_fails_that_test(monkeypatch):
    monkeypatch.setattr(proving, "bound_from", lambda least_error, *_: least_error)
    unsound = jax.jit(lambda *arguments: run._steps(*arguments), static_argnums=(0, 1))

    def steps(learner, phase, *others):  # only that phase compiles again, and no other test gets its program
        return (unsound if phase == "bound" else program(run._steps, static=2))(learner, phase, *others)

    monkeypatch.setattr(run, "program", lambda f, **options: steps if f is run._steps else program(f, **options))
    rows = list(soundness.violations(range(100), ["constant"], (1,)))
    assert total(rows, "violations") > DELTA * total(rows, "cases")


@pytest.mark.parametrize("t", [1, 2, 3, 6])
def test_the_solver_closes_on_the_linear_program_and_stays_below_the_best_tree(t):
    step = jax.jit(lambda solver, t: solver.step(t, 1e-3))
    for seed in range(3):
        table = brute.random_table(seed, 6)
        solver, done = Solver.of(jnp.float32(table)), False
        while not done:
            solver, done = step(solver, np.float32(t))
        optimum = brute.least_loss(table, max(2 * t / 3, 1)) / 2
        assert optimum - 3e-3 <= solver.least_error <= optimum <= brute.best_tree_error(table, t) + 1e-9


@pytest.mark.parametrize(("cosets", "size", "delta"), [(1, 64, 0.3), (3, 4096, 0.01), (12, 1 << 23, 1e-9)])
def test_the_bound_is_where_cantellis_inequality_gives_delta(cosets, size, delta):
    for error in (1e-4, 0.1, 0.5):
        p = float(bound_from(*jnp.float32([error]), jnp.int32(cosets), jnp.int32(size), jnp.float32(delta)))
        variance = p * (1 - p) / size
        assert 0.9 * delta <= (variance / (variance + (error - p) ** 2)) ** cosets <= delta * 1.001


def noisy(rate, table=(1, -1, -1, -1)):
    params = np.resize(np.float32(table), 256), np.arange(8)
    return jf.with_flips(KEY, jf.from_jax(soundness.lookup, N, params=params), rate, persistent=False)


def test_a_proved_run_is_within_eps_says_so_and_saves_it(tmp_path):
    fit = prove(KEY, noisy(0.1), 4)
    assert fit.proved and fit.status == jf.Status.CONVERGED and "; proved within eps" in repr(fit)
    assert fit.error_interval[1] - EPS <= fit.lower_bound <= 0.1
    jf.save(tmp_path / "m.json", fit)
    back = jf.load(tmp_path / "m.json")
    assert back.proved and back.lower_bound == fit.lower_bound


def test_a_run_that_cannot_afford_its_proof_says_what_it_did_prove():
    fit = jf.agnostic_learn(KEY, noisy(0.5), t=8, eps=EPS, prove=True, max_queries=60_000)
    assert not fit.proved and fit.status == jf.Status.BUDGET_SPENT and fit.queries <= 60_000
    assert 0.3 < fit.lower_bound < 0.5 and "not proved" in repr(fit)


def test_dense_mode_proves_for_certain():
    table = brute.random_table(0, 6)
    fit = jf.agnostic_learn(KEY, jf.from_table(table), t=3, eps=0.02, mode="dense", prove=True)
    assert fit.proved and fit.queries == 64 and fit.error - 0.02 <= fit.lower_bound <= brute.best_tree_error(table, 3)


@pytest.mark.slow
def test_a_traced_proof_under_vmap():
    fits = jax.vmap(lambda key, t: prove(key, noisy(0.1), t))(jax.random.split(KEY, 2), jnp.float32([3, 8]))
    assert fits.proved.all() and (fits.lower_bound <= 0.1).all() and (fits.lower_bound > 0.1 - EPS).all()
