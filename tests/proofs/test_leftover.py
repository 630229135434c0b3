"""`km`'s proof, handed models that are wrong. It is run to the end, with plenty of points."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.core.sums import Sum
from jaxfourier.fourier.cosets import coset_points, random_coset
from jaxfourier.fourier.points import Points
from jaxfourier.proofs.leftover import Moments, Risk, after_sample, after_scan
from jaxfourier.search.km.model import Model
from tests import brute

N, THETA, SAMPLES = 40, 0.1, 8192
TRUTH = {(0, 31): 0.4, (32,): -0.3, (5, 6, 39): 0.15}


@jax.jit
def attempt(p, f, key):
    model = replace(Model.empty(N, len(p.sets)), polynomial=p, live=jnp.int32(len(p.sets)))
    risk, keys, count = Risk.of_attempt(0.05, jnp.int32(0)), jax.random.split(key, 5), jnp.float32(SAMPLES)
    points, free = (Points.uniform(key, N, SAMPLES) for key in keys[:2])
    moments = Moments.none(len(p.sets)).add(model, points, f(points.signs()), p(points.signs()), free)
    proof = sampled = after_sample(risk, model, moments, count, THETA)
    for key in keys[2:]:
        points = coset_points(coset := random_coset(key, N), 0, SAMPLES)
        table = jf.fwht(f(points.signs()) - p(points.signs())) / SAMPLES
        proof = after_scan(risk, model, proof, coset, table, count, THETA)
    return sampled.holds | proof.holds, replace(p, coefficients=proof.claims)


def attempts(terms, truth=TRUTH):
    p, f = (jf.Polynomial.from_dict(N, {(1,): 0.0} | t) for t in (terms, truth))
    return [attempt(p, f, jax.random.key(seed)) for seed in range(10)]


def test_the_right_model_is_proved():
    assert all(holds and claims.to_dict() == pytest.approx(TRUTH, abs=0.01) for holds, claims in attempts(TRUTH))


@pytest.mark.parametrize(
    "terms",
    [
        {(0, 31): 0.4, (32,): -0.3, (2,): 0.0},
        TRUTH | {(5, 6, 39): -0.15},
        TRUTH | {(0, 31): 0.15},
        {(0, 31): 0.4, (32,): -0.3, (5, 6, 38): 0.15},
    ],
    ids=["a missing term", "a wrong sign", "a wrong size", "a wrong set"],
)
def test_a_wrong_model_is_refused(terms):
    assert not any(holds for holds, _ in attempts(terms))


def test_a_false_term_is_never_claimed():
    for holds, claims in attempts(TRUTH | {(1,): 0.08}):
        assert holds and claims.to_dict().keys() == TRUTH.keys()


def test_a_spike_that_the_sample_missed_is_not_ruled_out():
    """A spike of height 1 and mass 1/256 has coefficients of that size, and 256 points often miss it."""
    model, risk, theta = Model.empty(N, 4), Risk.of_attempt(0.05, jnp.int32(0)), 0.9 / 256
    assert np.abs(brute.coefficients(np.eye(256)[0])).min() > theta
    nothing_seen = replace(Moments.none(4), free_points=jnp.float32(4096))
    assert not after_sample(risk, model, nothing_seen, jnp.float32(256), theta).holds
    assert after_sample(risk, model, nothing_seen, jnp.float32(1 << 14), theta).holds


def test_sums_over_half_a_billion_samples_stay_within_the_allowance_for_rounding():
    batches, of_a_batch = 1 << 19, np.float32([102.4, -0.3, 1000.7])
    sums = jax.lax.fori_loop(0, batches, lambda _, so_far: so_far.plus(of_a_batch), Sum.zeros(3))
    np.testing.assert_allclose(sums.total, batches * of_a_batch.astype(float), rtol=2e-7)
