"""A bound above opt_t is the worst fault there is, so each bound is forced to run where opt_t is known."""

import itertools

import jax
import numpy as np
import pytest
from scipy.stats import binom

import jaxfourier as jf
from jaxfourier.trees import blocks, duality
from jaxfourier.trees.asking import Asker
from jaxfourier.trees.certify import bound_after_pilot, bound_by_one_table, certificate
from jaxfourier.trees.confidence import mean_at_least, rate_at_least, rate_at_most
from tests import brute

N, KEY = 10, jax.random.key(0)
CUBE = brute.cube(N)


def small_case(seed):
    """An oracle on N inputs, its t and its opt_t. Every other one has random labels."""
    rng = np.random.default_rng(seed)
    x = CUBE[:, rng.permutation(N)]
    table = [
        np.where(x[:, 0] > 0, x[:, 1], x[:, 2] * x[:, 3]),
        np.sign(x @ rng.normal(size=N)),
        x[:, : rng.integers(1, 5)].prod(1),
        np.where((x[:, :5] * x[:, 5:] < 0).all(1) | (x[:, :2] < 0).all(1), -1, 1),
        brute.random_table(seed, N),
    ][seed % 5]
    table = np.where(rng.random(1 << N) < rng.choice([0, 0.1]), -table, table)
    t, rate = int(rng.choice([1, 2, 3, 5, 8])), seed % 2 * rng.choice([0.05, 0.3])
    opt = rate + (1 - 2 * rate) * float(jf.optimal_tree(jf.from_table(table), t=t).error)

    def labels(bits):
        return table[bits @ (1 << np.arange(N))] * np.where(rng.random(len(bits)) < rate, -1, 1)

    return jf.from_python(labels, N, bits=True, random=bool(rate)), t, opt


def asker_for(f, seed, budget):
    asker = Asker(jax.random.key(seed), f, budget)
    asker.batch = 1024  # one size, and few calls
    return asker


def by_duality(asker, t, delta):
    witnesses = duality.try_witnesses(asker, t, 2048)
    witness = max(witnesses, key=lambda witness: witness.forecast(t, asker.left, delta))
    return duality.bound_by_duality(asker, witness, t, asker.left, delta)


def by_any_blocks(asker, t, delta):
    leaves = int(asker.luck.integers(1, t + 1))
    r = -(-t // leaves)
    size = min(N // r, 6)
    layout = blocks.Layout(asker.luck.permutation(N)[: r * size].reshape(r, size), leaves, np.zeros(1))
    return blocks.bound_by_blocks(asker, layout, delta)


@pytest.fixture(scope="module")
def cases():
    return [small_case(seed) for seed in range(100)]


@pytest.mark.parametrize(
    ("bound", "budget", "tightness"),
    [
        (bound_after_pilot, 16384, 0.75),
        (by_any_blocks, 4096, 0.5),
        (by_duality, 12288, 0.4),
        (bound_by_one_table, 2048, 0.85),
    ],
)
def test_sampled_bounds_stay_below_the_exact_optimum(cases, bound, budget, tightness):
    found = np.array([bound(asker_for(f, seed, budget), t, 0.001) for seed, (f, t, _) in enumerate(cases)])
    opt = np.array([opt for *_, opt in cases])
    assert (found <= opt).all() and found.sum() > tightness * opt.sum()


def test_a_bound_with_no_slack_fails_no_more_often_than_delta():
    """With random flips of a constant, the best tree is a leaf, and so is the best tree on nearly every subcube."""
    rng = np.random.default_rng(0)
    f = jf.from_python(lambda b: rng.random(len(b)) < 0.2, N, bits=True, random=True)
    layout = blocks.Layout(np.arange(6)[None], 1, np.zeros(1))
    for bound in (bound_by_one_table, lambda asker, _, delta: blocks.bound_by_blocks(asker, layout, delta)):
        found = np.array([bound(asker_for(f, seed, 1024), 1, 0.2) for seed in range(150)])
        assert (found > 0.2).sum() <= binom.isf(0.001, 150, 0.2) and np.median(found) > 0.15


def test_confidence_bounds_cover():
    rng = np.random.default_rng(0)
    for draw, mean in ((lambda: rng.random(40) < 0.1, 0.1), (lambda: rng.random(200) ** 4, 0.2)):
        found = np.array([mean_at_least(draw().astype(float), 0.1) for _ in range(200)])
        assert np.mean(found > mean) <= 0.1 and np.median(found) > mean / 8
    assert 0.96 < mean_at_least(np.ones(200), 0.05) < 0.05 ** (1 / 200)  # one draw in 67 could be 0 unseen
    assert binom.sf(29, 100, rate_at_least(30, 100, 0.05)) == pytest.approx(0.05)
    assert binom.cdf(30, 100, rate_at_most(30, 100, 0.05)) == pytest.approx(0.05)
    assert (rate_at_least(0, 9, 0.05), rate_at_most(9, 9, 0.05)) == (0, 1)


@pytest.mark.parametrize("size", [1, 3, 5, 7])
def test_subcubes_free_their_block_and_are_uniform(size):
    seen, count = [], 16384 >> size
    f = jf.from_python(lambda b: seen.append(b) or b[:, 0], N, bits=True)
    chosen = np.random.default_rng(0).permuted(np.tile(np.arange(N), (count, 1)), axis=1)[:, :size]
    tables = blocks.ask_subcubes(asker_for(f, 0, 16384), chosen)
    index = (np.concatenate(seen) @ (1 << np.arange(N))).reshape(count, -1)
    assert (index ^ index[:, :1] == (1 << chosen) @ (brute.cube(size).T < 0)).all() and (tables == index & 1).all()
    for i, j in itertools.combinations(range(N + 1), 2):  # bit N is 0, which checks single bits too
        assert abs(np.mean((index[:, 0] >> i ^ index[:, 0] >> j) & 1) - 0.5) < 2 / count**0.5


def test_flips_are_proved_within_the_default_budget():
    asked = []

    def noisy_tree(x):
        asked.append(len(x))
        clean = np.where(x[:, 3] > 0, x[:, 31] * x[:, 32], x[:, 63])
        return np.where(rng.random(len(x)) < 0.1, -clean, clean)

    rng = np.random.default_rng(0)
    proof = jf.certify(KEY, jf.from_python(noisy_tree, 64, random=True), t=6)
    assert 0.088 <= proof.lower_bound <= 0.1 and proof.queries == sum(asked) <= 10**6 and not proof.exact


def test_duality_proves_what_no_small_subcube_shows():
    f = jf.from_python(lambda b: b.sum(1) > 127, 255, bits=True)
    stump = 1 - binom.cdf(127, 254, 0.5)
    assert 0.35 < jf.certify(KEY, f, t=2, max_queries=1 << 18).lower_bound <= stump


def test_it_says_zero_where_it_can_prove_nothing():
    f = jf.from_python(lambda b: b[:, 7] ^ b[:, 9], 64, bits=True)
    for budget in (1, 31, 200, 5000):
        proof = jf.certify(KEY, f, t=4, max_queries=budget)
        assert proof.lower_bound == 0 and proof.queries <= budget and not proof.exact


def test_noise_over_a_small_circuit_is_not_taken_for_exact(tmp_path):
    (tmp_path / "c.aag").write_text("aag 41 40 0 1 1\n" + "".join(f"{2 * i}\n" for i in range(1, 41)) + "82\n82 2 81\n")
    f = jf.load_oracle(tmp_path / "c.aag")
    assert repr(jf.certify(KEY, f, t=2)) == "Certificate(lower_bound=0.2500, queries=4, exact=True)"
    noisy = jf.certify(KEY, jf.with_flips(KEY, f, 0.1), t=3, max_queries=1 << 17)
    assert 0.08 < noisy.lower_bound <= 0.1 and not noisy.exact


def test_bounds_round_down():
    assert all(bound - 1e-7 < float(certificate(bound, 0).lower_bound) <= bound for bound in np.linspace(0, 0.5, 101))
    assert "lower_bound=0.0999," in repr(certificate(0.09999, 0))
