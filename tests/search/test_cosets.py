import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxfourier.core.driver import Driver
from jaxfourier.core.ledger import Ledger

import jaxfourier as jf
from jaxfourier.fourier.sets import from_tuples, to_tuples
from jaxfourier.search import decoding
from jaxfourier.search.coset import coset_points, hash_sets, random_coset, without_repeats
from jaxfourier.search.pool import COSETS, Pool
from tests import brute

KEY = jax.random.key(0)
TERMS = {(): 0.1, (31, 32): -0.5, (3, 63, 64): 0.25, (69,): 0.15}


def points_of(coset, count):
    return np.asarray(coset_points(coset, jnp.int32(0), count).signs())


def test_a_bucket_is_the_signed_sum_of_the_sets_that_hash_to_it():
    coset = random_coset(KEY, 70)
    x, want = points_of(coset, 64), np.zeros(64)
    hashes = np.asarray(hash_sets(coset, jnp.asarray(from_tuples(70, list(TERMS)))))
    np.add.at(want, hashes % 64, [brute.evaluate({s: c}, x[0]) for s, c in TERMS.items()])
    np.testing.assert_allclose(brute.coefficients(brute.evaluate(TERMS, x)), want, atol=1e-6)


def test_the_largest_bucket_bounds_every_coefficient():
    rng, failures = np.random.default_rng(0), 0
    for trial in range(200):
        c = rng.normal(size=256) * (rng.random(256) < 0.05) + 1e-9
        c /= np.linalg.norm(c)
        cosets = rng.integers(2**32, size=(3, 8), dtype=np.uint32)  # log2(1 / delta) of them, for delta = 1/8
        tables = [brute.values(c)[(points_of(coset, 32) < 0) @ (1 << np.arange(8))] for coset in cosets]
        failures += np.abs(c).max() > max(np.abs(brute.coefficients(table)).max() for table in tables) + 32**-0.5
        assert failures <= 1 + trial / 8


def test_a_coset_without_repeats_covers_a_small_cube():
    for seed in range(5):
        assert len(np.unique(points_of(without_repeats(random_coset(jax.random.key(seed), 8)), 256), axis=0)) == 256


def test_the_pool_agrees_with_sample_averages_on_a_ragged_size():
    f = jf.from_jax(lambda x: x[:, 5] * jnp.sign(x[:, 60:63].sum(1)), 70)
    sets, c = jnp.asarray(from_tuples(70, [*TERMS, (5, 60)])), jnp.float32([*TERMS.values(), 0])

    @jax.jit
    def gradient_two_ways(cosets):
        pool, _ = Pool.empty(cosets, 8192).fill(Driver(f), Ledger.open(KEY), jnp.int32(2560), 512)
        hashes = hash_sets(pool.cosets, sets)

        def visit(carry, start, values, labels):
            g = (values - labels) * jnp.abs(labels)
            return carry[0] + pool.correlate(hashes, start, g), pool.add_to_spectra(carry[1], start, g)

        direct, table = pool.fold(hashes, c, visit, (jnp.zeros_like(c), jnp.zeros((COSETS, 8192), jnp.float32)))
        return pool.cosets, direct, pool.spectra(table).votes(hashes).mean(0)

    cosets, direct, looked_up = gradient_two_ways(jax.random.bits(KEY, (COSETS, 70), jnp.uint32))
    x = np.concatenate([points_of(coset, 2560) for coset in cosets])
    residual = brute.evaluate(TERMS, x) - np.asarray(f(x))
    want = [np.mean(residual * x[:, list(s)].prod(1)) for s in [*TERMS, (5, 60)]]
    np.testing.assert_allclose([direct, looked_up], [want, want], atol=1e-5)


@pytest.mark.parametrize("n", [70, 1000])
def test_decoding_reads_a_hidden_set_and_rules_out_groups_at_large_n(n):
    hidden, coset = (0, 31, 32, 64, n - 1), random_coset(KEY, n)
    f = jf.with_flips(KEY, jf.from_jax(lambda x: x[:, jnp.array(hidden)].prod(1), n), 0.1)
    buckets = brute.coefficients(f(points_of(coset, 256)))
    top = np.argsort(-np.abs(buckets))[: decoding.PEAKS]
    peaks = decoding.Peaks(coset, jnp.uint32(top), jnp.float32(buckets[top]))
    arguments = jnp.uint32(1), lambda _, labels: labels, peaks, jnp.int32(32), 256, 10**6
    sets, ledger = jax.jit(lambda: decoding.decode(Driver(f), Ledger.open(KEY), *arguments))()
    assert to_tuples(np.asarray(sets))[0] == hidden
    assert ledger.queries < (32 * n + 256 if n == 70 else 8 * n)
