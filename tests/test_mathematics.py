"""The lemmas and traps of docs/mathematics.md, checked by computing both sides."""

import itertools

import jax
import numpy as np
import optax
import pytest

import jaxfourier as jf
from jaxfourier.core.learner import Batch
from jaxfourier.fourier.points import Points
from jaxfourier.paper.descent import sparse_step
from jaxfourier.paper.functions import subgradient
from jaxfourier.paper.projection import projected_step
from jaxfourier.paper.rounding import best_threshold, tally
from jaxfourier.proofs.measuring import Tally
from tests import brute

ROUND = jax.jit(lambda values, y: best_threshold(tally(values, y), len(y)))
DEGREES = np.bitwise_count(np.arange(256))


def random_trees(leaves):
    for seed in range(20):
        tree = jf.random_tree(jax.random.key(seed), 8, leaves)
        yield tree, brute.walk(tree, brute.cube(8))


def point_in_ball(rng, t, size=64):
    return brute.project(rng.normal(size=size) * (rng.random(size) < rng.random()) * rng.random(), t)


def worst_km(rng, c, theta):
    """An answer that only just meets (A) and (B)."""
    kept = (np.abs(c) > theta) | ((np.abs(c) >= theta / 2) & (rng.random(len(c)) < 0.5))
    return kept * (c + theta * rng.choice([-1, 1], len(c)))


def plain_step(eta, t):
    optimizer = optax.sgd(eta)
    return jax.jit(lambda p, g: projected_step(optimizer, optimizer.init(p), p, g, t)[0])


def test_the_largest_l1_norms_of_small_trees():
    # With no variable shared between subtrees nothing cancels, and a tree matters only through (mean, the rest).
    shapes = {1: {(1.0, 0.0), (-1.0, 0.0)}}
    for t in range(2, 9):
        pairs = (pair for k in range(1, t) for pair in itertools.product(shapes[k], shapes[t - k]))
        shapes[t] = {((m0 + m1) / 2, r0 + r1 + abs(m0 - m1) / 2) for (m0, r0), (m1, r1) in pairs}
        assert all(rest <= (2 * t - 1 - abs(mean)) / 3 and abs(mean) + rest <= 2 * t / 3 for mean, rest in shapes[t])
    maxima = [max(abs(mean) + rest for mean, rest in shapes[t]) for t in shapes]
    assert maxima == [1, 1, 2, 5 / 2, 13 / 4, 31 / 8, 73 / 16, 167 / 32]
    assert all(jf.spectrum(tree).l1() <= maxima[-1] for tree, _ in random_trees(8))


@pytest.mark.parametrize("leaves", [2, 5, 12])
def test_the_induction_behind_the_l1_bound(leaves):
    for seed in range(20):
        table = brute.walk(jf.random_tree(jax.random.key(seed), 8, leaves), brute.cube(8))
        mean, *others = np.abs(brute.coefficients(table))
        assert sum(others) <= (2 * leaves - 1 - mean) / 3 + 1e-9 and mean + sum(others) <= 2 * leaves / 3


def test_depth_bounds_degree_and_influence_and_size_bounds_the_tail():
    for tree, table in random_trees(8):
        weights = brute.coefficients(table) ** 2
        for depth in range(9):
            cut = brute.walk(tree, brute.cube(8), depth)
            cut_weights = brute.coefficients(cut) ** 2
            assert cut_weights[depth < DEGREES].sum() == 0 and cut_weights @ DEGREES <= depth
            assert np.mean(cut != table) <= 8 * 2.0**-depth
            assert weights[depth < DEGREES].sum() <= 8 * 2.0 ** (-depth - 1)


def test_a_boolean_hypothesis_has_loss_twice_its_error():
    y = brute.random_table(1, 6)
    h = jf.spectrum(jf.from_table(brute.random_table(0, 6)))
    points, errors = Points.from_array(brute.cube(6)), np.mean(brute.random_table(0, 6) != y)
    measured = Tally.empty().add(h, np.float32(0), Batch(0, 64, points, np.float32(y))).measured(np.float32(0.05), 64)
    assert (measured.error, measured.loss) == pytest.approx((errors, 2 * errors))


def test_km_is_close_in_l2_and_short():
    rng = np.random.default_rng(0)
    for t, theta, _ in itertools.product([1, 4], [0.01, 0.1], range(25)):
        p = point_in_ball(rng, t)
        found = jf.km(jax.random.key(0), jf.from_table(brute.values(p)), theta=theta, bound=t + 0.01)
        for q in brute.as_array(found.polynomial.to_dict(), 6), worst_km(rng, p, theta):
            assert np.linalg.norm(p - q) <= np.sqrt(2 * theta * t)
            assert np.count_nonzero(q) <= 4 * (p @ p) / theta**2


def test_trap_guarantee_a_alone_is_not_enough():
    q = jf.Polynomial.from_dict(8, {brute.members(index): 0.1 for index in range(256)})
    assert q.linf() == pytest.approx(0.1) and q.l2() == pytest.approx(1.6) and q.l2() > np.sqrt(2 * 0.1 * 1)


def test_projection_is_stable():
    rng = np.random.default_rng(0)
    for t, eps in itertools.product([1, 8], [0.01, 0.2]):
        p = rng.normal(size=(300, 64)) * rng.random((300, 1))
        gap = np.asarray(jf.project_l1(p, t) - jf.project_l1(p + eps * rng.choice([-1, 1], p.shape), t))
        assert np.abs(gap).max() <= 2 * eps + 1e-6
        assert np.linalg.norm(gap, axis=1).max() <= np.sqrt(2 * eps * t)


def test_trap_the_plain_michelot_loop_misses_in_float32():
    c = (1000 + 0.01 * np.random.default_rng(0).random(4096)).astype(np.float32)
    level = np.float32(0)
    while (higher := (c[c > level].sum() - np.float32(1)) / np.float32(np.sum(c > level))) > level:
        level = higher
    assert abs(np.maximum(c - level, 0).sum() - 1) > 0.005
    assert jf.project_l1(c, 1).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("random", [False, True])
def test_the_sign_is_a_subgradient(random):
    rng = np.random.default_rng(0)
    y = rng.uniform(-1, 1, 64) if random else brute.random_table(0, 6)
    for _ in range(200):
        p = np.where(rng.random(64) < 0.5, np.sign(y), rng.normal(size=64))
        q, g = p + rng.normal(size=64) * rng.random(), np.asarray(subgradient(p, y))
        assert np.mean(g * (p - q)) >= brute.loss(p, y) - brute.loss(q, y) - 1e-6


@pytest.mark.parametrize(("outer", "c"), [("none", 0), ("threshold", 2), ("sampled", 6)])
def test_each_step_makes_progress_and_so_does_the_mean(outer, c):
    rng, t, steps = np.random.default_rng(0), 2, 100
    for eta, theta in [(0.2, 0.002), (0.5, 0.02), (t / steps**0.5, 0.2**2 / (4 * t**3))]:
        y, step = brute.random_table(1, 5), plain_step(eta, t)
        q = brute.project(brute.coefficients(y) * 3, t)
        rival, p, losses = brute.loss(brute.values(q), y), np.zeros(32), []
        for _ in range(steps):
            losses.append(brute.loss(brute.values(p), y))
            g = worst_km(rng, brute.coefficients(np.sign(brute.values(p) - y)), theta)
            after = np.float64(step(p, g))
            after = {"none": after, "threshold": after * (abs(after) > theta), "sampled": worst_km(rng, after, theta)}
            after = after[outer]
            slack = eta**2 + 4 * eta * t * theta + c * t * theta
            assert np.sum((p - q) ** 2) - np.sum((after - q) ** 2) >= 2 * eta * (losses[-1] - rival) - slack
            p = after
        assert np.mean(losses) <= rival + q @ q / (2 * eta * steps) + eta / 2 + 2 * t * theta + c * t * theta / (
            2 * eta
        )
    assert min(losses) <= brute.least_loss(y, t) + 2 * eta


@pytest.mark.parametrize(("eta", "theta"), [(0.1, 0.02), (3.0, 0.1)])
def test_a_sparse_step_lands_near_the_exact_one(eta, theta):
    rng, t, optimizer = np.random.default_rng(0), 2.0, optax.sgd(eta)
    step = jax.jit(lambda p, g: sparse_step(optimizer, optimizer.init(p.coefficients), p, g, t, theta)[0])
    for seed in range(30):
        p = point_in_ball(rng, t)
        g = brute.coefficients(np.sign(brute.values(p) - brute.random_table(seed, 6)))
        inputs = (dict(zip(map(brute.members, range(64)), c, strict=True)) for c in (p, worst_km(rng, g, theta)))
        got = brute.as_array(step(*(jf.Polynomial.from_dict(6, terms) for terms in inputs)).to_dict(), 6)
        bound = np.sqrt(2 * theta * t) * (1 + np.sqrt(eta))
        assert np.linalg.norm(got - brute.project(p - eta * g, t)) <= bound <= 4 * np.sqrt(theta * t)


def rounded(values, y):
    threshold, error = ROUND(np.float32(values), np.float32(y))
    assert error == np.mean(np.where(values > threshold, 1, -1) != y)
    return error


def test_the_best_threshold_errs_at_most_half_the_loss():
    rng = np.random.default_rng(0)
    for seed in range(100):
        y = brute.random_table(seed, 6)
        values = y * rng.random() + rng.normal(size=64) * rng.random() + rng.normal()
        assert rounded(values, y) <= brute.loss(values, y) / 2


def test_rounding_counts_past_the_precision_of_float32():
    ones = np.ones(2**24 + 2**20, np.float32)
    assert ROUND(ones, ones)[1] == 0


def test_trap_the_threshold_zero_can_lose_to_the_best_tree():
    bits = brute.cube(6) < 0
    a, b = bits[:, :3].all(1) * 1, bits[:, 3:].all(1) * 1
    y, p = 1.0 - 2 * (a ^ b), 1 - 2 / 3 * (a + b)
    assert np.abs(brute.coefficients(p)).sum() == pytest.approx(2)
    assert brute.loss(p, y) == pytest.approx(5 / 16) == brute.least_loss(y, 2)
    assert (np.mean(np.sign(p) != y), brute.best_tree_error(y, 2), rounded(p, y)) == (15 / 64, 14 / 64, 1 / 64)
