"""Trees, bounds and measurements under inputs that are not uniform, against brute force."""

import functools

import jax
import numpy as np
import pytest
from scipy.stats import binom

import jaxfourier as jf
from experiments import soundness
from jaxfourier.core.bits import unpack
from jaxfourier.oracles.inputs import draw_words
from jaxfourier.proofs import blocks, restrictions
from tests import brute

KEY, N = jax.random.key(0), 40
SPOTS = [31, 32, 0, 17, 39, 5]
CUBE = brute.cube(6)


def hidden(table, asked=None):
    def labels(bits):
        if asked is not None:
            asked.append(bits)
        return table[bits[:, SPOTS] @ (1 << np.arange(6))]

    return jf.from_python(labels, N, bits=True, batch_size=8192)


def true_error(tree, table, p):
    x = np.ones((len(table), tree.n))
    x[:, SPOTS if tree.n == N else slice(None)] = brute.cube(len(table).bit_length() - 1)
    return brute.masses(p) @ (brute.walk(tree, x) != table)


def test_bits_are_drawn_independently_at_their_chances():
    p = np.array([0, 1, 0.5, 0.2, 0.95, 0.001, 0.998, 1 / 3])
    bits = unpack(draw_words(np.random.default_rng(0), p, 1 << 15))
    assert (np.abs(bits.mean(1) - p) <= 4 * np.sqrt(p * (1 - p) / bits.shape[1])).all()
    assert np.abs(np.corrcoef([*bits[2:, 1:], *bits[2:, :-1]]) - np.eye(12)).max() < 0.005


@pytest.mark.parametrize("seed", range(4))
def test_the_optimal_tree_and_its_frontier_match_brute_force(seed):
    table, p = brute.random_table(seed, 5), np.random.default_rng(seed).uniform(0.05, 0.95, 5)
    p[seed] = [p[0], 0, 1, 0.5][seed]
    best = jf.optimal_tree(jf.from_table(table), t=8, p=p)
    assert len(best.frontier) == 8 and best.error == best.frontier[-1][1] and np.array_equal(best.p, p)
    for leaves, (tree, error) in enumerate(best.frontier, 1):
        assert tree.leaves <= leaves and error == pytest.approx(brute.best_tree_error(table, leaves, p), rel=1e-6)
        assert error == pytest.approx(true_error(tree, table, p), rel=1e-6)
    proof, found = jf.certify(KEY, jf.from_table(table), t=8, p=p), jf.measure(KEY, best, jf.from_table(table))
    assert proof.exact and best.error - 1e-6 < float(proof.lower_bound) <= brute.best_tree_error(table, 8, p)
    assert found.error == found.error_interval[1] == pytest.approx(float(best.error), rel=1e-6)
    assert found.constant_error == pytest.approx(float(best.frontier[0][1]), rel=1e-6)


def test_a_fit_is_proved_under_its_own_inputs_and_measured_under_any():
    table, p, asked = brute.random_table(1, 6), np.random.default_rng(1).uniform(0.05, 0.95, N), []
    p[[3, 17]] = 0, 1
    f, opt = hidden(table, asked), brute.best_tree_error(table, 6, p[SPOTS])
    fit = jf.fit_tree(KEY, f, t=6, eps=0.03, delta=0.001, p=p, prove=True)
    error, bits = true_error(fit.tree, table, p[SPOTS]), np.concatenate(asked)
    assert fit.proved and fit.lower_bound <= opt <= error + 1e-12 <= opt + 0.01
    assert fit.error_interval[0] <= error <= fit.error_interval[1] and "under inputs" in repr(fit)
    assert fit.queries == len(bits) and bits[:, 17].all() and not bits[:, 3].any()
    for given, expected in (None, error), (0.5, true_error(fit.tree, table, [0.5] * 6)):
        low, high = jf.measure(KEY, fit, f, delta=0.001, p=given).error_interval
        assert low <= expected <= high


def test_a_wide_and_is_found_where_it_is_common():
    f = jf.from_python(lambda b: b[:, 20:32].all(1), N, bits=True, batch_size=8192)
    assert jf.fit_tree(KEY, f, t=13, eps=0.05, p=0.95).error == 0


def test_noise_does_not_hide_a_parity_that_no_greedy_split_shows():
    rng, p = np.random.default_rng(0), dict.fromkeys(range(20), 0.1)
    f = jf.from_python(lambda b: b[:, [25, 31, 38]].sum(1) % 2 != (rng.random(len(b)) < 0.2), N, bits=True, random=True)
    assert jf.fit_tree(KEY, f, t=8, eps=0.05, p=p).tree.reads().tolist() == [25, 31, 38]


def test_a_parity_is_not_bounded_as_if_its_inputs_were_uniform():
    f = jf.from_python(lambda b: b.sum(1) % 2 == 1, N, bits=True, batch_size=8192)
    constant = (1 - 0.998**N) / 2
    for t in 1, 3:
        assert 0 < jf.certify(KEY, f, t=t, p=0.001, max_queries=1 << 17, delta=0.001).lower_bound <= constant


@pytest.mark.parametrize("name", ["blocks", "restrictions"])
@pytest.mark.slow
def test_sampled_bounds_stay_below_the_optimum_of_a_hidden_cube(name):
    bound = functools.partial(soundness.FORCED[name], delta=0.001)
    rows = list(soundness.violations(range(4), bound=bound, biased=True))
    assert sum(row["violations"] for row in rows) == 0 and sum(row["bound above 0"] for row in rows) > 20


@pytest.mark.parametrize(
    ("name", "module", "term", "without"),
    [
        ("blocks", blocks, "mean_at_least", lambda values, delta: values.mean()),
        ("restrictions", restrictions, "mean_from_sum", lambda total, draws, delta: total / draws),
    ],
)
@pytest.mark.slow
def test_a_bound_with_no_slack_needs_its_confidence_term(monkeypatch, name, module, term, without):
    def violations():
        rows = soundness.violations(range(90), ["constant"], (1,), soundness.FORCED[name], biased=True)
        return next(rows)["violations"]

    allowed = binom.isf(0.01, 60, 0.05)  # a third of the cases have no flips
    assert violations() <= allowed
    monkeypatch.setattr(module, term, without)
    assert violations() > allowed


def test_a_pool_of_one_function_weighs_its_points_and_rounds_down():
    table, p = brute.random_table(2, 6), np.random.default_rng(2).uniform(0.05, 0.95, 6)
    pool = restrictions.Pool(6, 5, 1, p)
    pool.add(np.tile(table < 0, (4, 1)), np.array([[0], [1], [0], [1]]))
    opt = brute.best_tree_error(table, 5, p)
    assert (
        opt - 1e-5 < pool.least_error() <= opt and opt - 1e-4 < blocks.best_errors(table[None] < 0, 5, p[None]) <= opt
    )


def test_chances_come_by_name_and_are_saved(tmp_path):
    f = jf.from_table([1, 1, 1, -1], names=["enable", "d"])
    jf.save(tmp_path / "t.json", jf.optimal_tree(f, t=2, p={"enable": 0.9}))
    best = jf.load(tmp_path / "t.json")
    assert best.p.tolist() == [0.9, 0.5] and jf.measure(KEY, best, f).error == pytest.approx(0.05)
    assert repr(best).endswith("probability 0.5, except enable=0.9)")


@pytest.mark.parametrize(
    ("p", "cause"),
    [
        (-0.1, "from 0 to 1"),
        ([0.2, np.nan], "from 0 to 1"),
        ([0.2] * 3, "each of the 2 inputs"),
        ("0.2", "must be a number"),
        (True, "must be a number"),
        ({"z": 0.1}, "no input 'z'"),
        ({"x0": 0.1, 0: 0.2}, "two values"),
    ],
)
def test_bad_chances_are_refused(p, cause):
    f = jf.from_python(pytest.fail, 2)
    for call in (
        functools.partial(jf.optimal_tree, f, t=2),
        functools.partial(jf.fit_tree, KEY, f, t=2, eps=0.1),
        functools.partial(jf.certify, KEY, f, t=2),
        functools.partial(jf.measure, KEY, f, f),
    ):
        with pytest.raises(ValueError, match=cause):
            call(p=p)


@pytest.mark.parametrize("name", ["agnostic_learn", "query_learn", "km", "sweep", "spectrum", "approximate"])
def test_a_uniform_learner_names_what_to_use(name):
    with pytest.raises(ValueError, match=f"{name} works under uniform inputs only.*fit_tree"):
        getattr(jf, name)(KEY, p=0.2)
