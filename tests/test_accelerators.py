"""What can be checked about a GPU or a TPU without one."""

import re

import jax
import jax.numpy as jnp
import pytest

import jaxfourier as jf
from jaxfourier.io.circuits.aiger import parse_aiger

KEY = jax.random.key(0)


def learner(plan):
    return lambda key, f, t, eps: jf.agnostic_learn(key, f, t=t, eps=eps, plan=plan).error_interval


def noisy_tree():
    return jf.with_flips(KEY, jf.random_tree(KEY, 200, 16), 0.1, persistent=False)


def circuit():
    return parse_aiger(b"aag 3 2 0 1 1\n2\n4\n6\n6 2 4\n").oracle(0)


PROGRAMS = {
    "dense": (learner(jf.make_plan(2, t=16, eps=0.02, mode="dense")), circuit),
    "textbook": (learner(jf.textbook_plan(200, steps=3, eta=0.1, theta=0.3)), noisy_tree),
    "proving": (learner(jf.make_plan(200, t=16, eps=0.02, prove=True)), noisy_tree),
    "transform": (lambda key, *_: jf.fwht(jax.random.normal(key, (64, 1 << 15))), circuit),
    "km": (lambda key, f, *_: jf.km(key, f, theta=0.3).polynomial.influences(), noisy_tree),
    "query_learn": (lambda key, f, *_: jf.query_learn(key, f, eps=0.1, leaves=4).error, noisy_tree),
}


@pytest.mark.parametrize(("name", "x64"), [(name, name in ("proving", "textbook", "query_learn")) for name in PROGRAMS])
@pytest.mark.slow
def test_exports_whole_with_full_precision_and_no_host_callback(name, x64):
    program, oracle = PROGRAMS[name]
    f = oracle()
    with jax.enable_x64(x64):
        text = jax.export.export(jax.jit(program), platforms=["cpu", "cuda", "tpu"])(KEY, f, 16.0, 0.02).mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products and all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert not re.search(r"custom_call @\w*(callback|jaxfourier)", text)


def test_the_sample_learners_export_with_no_host_callback():
    def program(x, y):
        return jf.low_degree_learn(x, y, degree=1).polynomial.coefficients

    samples = jnp.ones((4096, 40)), jnp.ones(4096)
    text = jax.export.export(jax.jit(program), platforms=["cuda", "tpu"])(*samples).mlir_module()
    assert "popcnt" in text and not re.search(r"custom_call @\w*callback", text)
