"""A bound above opt_t is the worst fault there is, so each bound is forced to run where opt_t is known."""

import functools
import itertools

import jax
import numpy as np
import pytest
from scipy.stats import binom

import jaxfourier as jf
from experiments import soundness
from jaxfourier.proofs.restrictions import Pool
from jaxfourier.proofs.tails import mean_at_least, mean_from_sum, rate_at_least
from jaxfourier.trees import blocks
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.certify import bound_by_one_table, certificate
from tests import brute

N, KEY = 10, jax.random.key(0)
CUBE = brute.cube(N)


def sampler_for(f, seed, budget):
    sampler = Sampler(jax.random.key(seed), f, budget)
    sampler.batch = 1024  # one size, and few calls
    return sampler


def after_pilot(key, f, t, delta):
    return jf.certify(key, f, t=t, max_queries=1 << 15, delta=delta)


@pytest.mark.parametrize("persistent", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [pytest.param("pilot", marks=pytest.mark.slow), *soundness.FORCED])
def test_sampled_bounds_stay_below_the_optimum_of_a_hidden_cube(name, persistent):
    bound = functools.partial(soundness.FORCED.get(name, after_pilot), delta=0.001)
    rows = list(soundness.violations(range(6), bound=bound, persistent=persistent))
    assert sum(row["violations"] for row in rows) == 0 and sum(row["bound above 0"] for row in rows) > 30


@pytest.mark.parametrize(
    ("name", "module", "term", "without"),
    [
        ("blocks", "proofs.blocks", "mean_at_least", lambda values, delta: values.mean()),
        ("restrictions", "proofs.restrictions", "mean_from_sum", lambda total, draws, delta: total / draws),
        ("cosets", "trees.cosets", "bound_from", lambda least, count, size, delta: least),
    ],
)
@pytest.mark.slow
def test_a_bound_with_no_slack_needs_its_confidence_term(monkeypatch, name, module, term, without):
    """With flips of a constant the best tree is a leaf, on every large subcube too."""

    def violations():
        bound = functools.partial(soundness.FORCED[name], delta=0.3 if name == "cosets" else 0.05)
        return next(soundness.violations(range(90), ["constant"], (1,), bound))["violations"]

    allowed = binom.isf(0.01, 60, 0.05)  # a third of the cases have no flips
    assert violations() <= allowed
    monkeypatch.setattr(f"jaxfourier.{module}.{term}", without)
    assert violations() > allowed


def test_one_table_fails_as_often_as_delta_allows():
    rng = np.random.default_rng(0)
    f = jf.from_python(lambda b: rng.random(len(b)) < 0.2, N, bits=True, random=True)
    found = np.array([bound_by_one_table(sampler_for(f, seed, 1024), 1, 0.2) for seed in range(150)])
    assert binom.ppf(0.001, 150, 0.2) <= (found > 0.2).sum() <= binom.isf(0.001, 150, 0.2)


def test_one_table_is_close_below_the_optimum():
    for seed, t in enumerate([2, 3, 5, 8]):
        f = jf.from_table(np.sign(CUBE @ np.random.default_rng(seed).normal(size=N)))
        opt = jf.optimal_tree(f, t=t).error
        assert 0.8 * opt < bound_by_one_table(sampler_for(f, seed, 8192), t, 0.001) <= opt


def helped(tables, others, leaves):
    """The fewest mistakes of a tree that is told the draw once it splits on another variable, by plain recursion."""
    k, index = tables.shape[1].bit_length() - 1, np.arange(tables.shape[1])

    @functools.cache
    def best(draws, cube, leaves, may_look):
        labels = tables[list(draws)][:, [all(i >> v & 1 == bit for v, bit in cube) for i in index]]
        options = [min(labels.sum(), (~labels).sum())]
        for a in range(1, leaves):
            shares = a, leaves - a
            for v in set(range(k)) - {v for v, _ in cube}:
                options.append(sum(best(draws, cube | {(v, bit)}, shares[bit], may_look) for bit in (0, 1)))
            for bits in others.T if may_look else ():
                options.append(sum(best((draw,), cube, shares[bits[draw]], False) for draw in draws))
        return min(options)

    return best(tuple(range(len(tables))), frozenset(), leaves, True)


@pytest.mark.parametrize(("k", "leaves"), [(1, 1), (1, 5), (2, 3), (2, 7), (3, 2), (3, 6), (4, 5)])
def test_the_pool_finds_the_best_tree_that_pays_to_look(k, leaves):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        others = rng.integers(2, size=(12, 3))
        tables = (rng.random(1 << k) < 0.5) ^ (rng.random((12, 1 << k)) < 0.4 * others[:, :1] + 0.05 * seed)
        pool = Pool(k, leaves, 3)
        pool.add(tables[:5], others[:5])
        pool.add(tables[5:], others[5:])
        assert pool.least_mistakes() == helped(tables, others, leaves)


def test_a_sum_bit_is_bounded_though_each_restriction_is_nearly_a_tree():
    def top_bit(bits):
        a, b = (bits[:, first:14:2] @ (1 << np.arange(7)) for first in (0, 1))
        return (a + b) >> 6 & 1 == 1

    opt = float(jf.optimal_tree(jf.from_python(top_bit, 14, bits=True), t=12).error)
    f = jf.from_python(top_bit, 40, bits=True, batch_size=8192)
    assert opt - 0.03 < jf.certify(KEY, f, t=12, max_queries=1 << 18).lower_bound <= opt


def test_confidence_bounds_cover():
    rng = np.random.default_rng(0)
    for draw, mean in ((lambda: rng.random(40) < 0.1, 0.1), (lambda: rng.random(200) ** 4, 0.2)):
        found = np.array([mean_at_least(draw().astype(float), 0.1) for _ in range(200)])
        assert np.mean(found > mean) <= 0.1 and np.median(found) > mean / 8
    assert 0.96 < mean_at_least(np.ones(200), 0.05) < 0.05 ** (1 / 200)  # one draw in 67 could be 0 unseen
    assert binom.sf(29, 100, rate_at_least(30, 100, 0.05)) == pytest.approx(0.05)
    assert rate_at_least(0, 9, 0.05) == mean_from_sum(0.9, 9, 0.05) == mean_from_sum(0, 0, 0.05) == 0
    for top in 0.7, 0.99, 1:  # draws of 0 or `top` vary most
        counts = np.arange(101)
        too_high = [mean_from_sum(top * count, 100, 0.05) > 0.2 for count in counts]
        assert 0.001 < binom.pmf(counts, 100, 0.2 / top) @ too_high <= 0.05


@pytest.mark.parametrize("size", [1, 3, 5, 7])
def test_subcubes_free_their_block_and_are_uniform(size):
    seen, count = [], 16384 >> size
    f = jf.from_python(lambda b: seen.append(b) or b[:, 0], N, bits=True)
    chosen = np.random.default_rng(0).permuted(np.tile(np.arange(N), (count, 1)), axis=1)[:, :size]
    tables, _ = blocks.ask_subcubes(sampler_for(f, 0, 16384), chosen)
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


def test_cosets_prove_what_no_small_subcube_shows():
    f = jf.from_python(lambda b: b.sum(1) > 127, 255, bits=True, batch_size=8192)
    stump = 1 - binom.cdf(127, 254, 0.5)
    assert 0.2 < jf.certify(KEY, f, t=16, max_queries=1 << 17).lower_bound <= stump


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
