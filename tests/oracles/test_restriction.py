import jax
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

TABLE = brute.random_table(0, 5)
F = jf.from_table(TABLE, names=list("abcdd"))


def test_held_inputs_are_ignored_under_jit_and_on_the_host():
    x, expected = brute.cube(5), TABLE[np.arange(32) & ~0b00101 | 0b00001]
    held = jf.restrict(jf.restrict(F, {"a": True}), {np.int64(2): 0})
    assert (held.n, held.names, held.reads().tolist()) == (5, F.names, [1, 3, 4])
    np.testing.assert_array_equal(jax.jit(lambda f: f(x))(held), expected)
    np.testing.assert_array_equal(jf.restrict(jf.from_python(F, 5), {"x0": 1, 2: 0})(x), expected)
    noisy = jf.restrict(jf.with_flips(jax.random.key(0), F, 1.0, persistent=False), {0: 1, 2: 0})
    np.testing.assert_array_equal(noisy(x, jax.random.key(1)), -expected)


def test_a_circuit_keeps_its_wiring_so_its_tree_stays_exact(data):
    f = jf.load_oracle(data / "epfl/i2c.aig", 73)
    fit = jf.fit_tree(jax.random.key(0), jf.restrict(f, {"pi003": 0}), t=16, eps=0.02)
    assert int(fit.queries) <= 1024 and fit.error_interval[0] == fit.error_interval[1]


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [
        ({"e": 1}, "no input 'e'"),
        ({5: 1}, "from 0 to 4"),
        ({-1: 1}, "from 0 to 4"),
        ({"d": 1}, "2 inputs are named"),
        ({0: -1}, "must be held at a bit"),
        ({0: 1, "a": 0}, "both 0 and 1"),
        ([0], "a dict"),
    ],
)
def test_refusals_name_the_cause(fixed, cause):
    with pytest.raises(ValueError, match=cause):
        jf.restrict(F, fixed)
