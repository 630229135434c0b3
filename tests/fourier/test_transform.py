import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import hadamard

import jaxfourier as jf


@pytest.mark.parametrize("n", [0, 1, 4, 5, 9, 11])
def test_matches_the_hadamard_matrix(n):
    a = np.random.default_rng(n).normal(size=(2, 3, 1 << n))
    np.testing.assert_allclose(jf.fwht(a), a @ hadamard(1 << n), atol=1e-4)


@pytest.mark.parametrize(("rows", "n"), [(1, 19), (2, 18), (24, 15)])
def test_large_transforms_find_a_character(rows, n):
    index, planted = np.arange(1 << n), np.random.default_rng(0).integers(1 << n, size=(rows, 1))
    np.testing.assert_array_equal(jf.fwht(1.0 - 2 * (np.bitwise_count(index & planted) & 1)), (index == planted) << n)


def test_small_integers_do_not_wrap():
    out = jf.fwht(np.ones(512, np.int8))
    assert jnp.issubdtype(out.dtype, jnp.floating) and out[0] == 512


def test_under_jit_and_vmap():
    a = np.random.default_rng(0).normal(size=(5, 64))
    np.testing.assert_allclose(jax.jit(jax.vmap(jf.fwht))(a), a @ hadamard(64), atol=1e-4)


@pytest.mark.parametrize("length", [0, 3, 12])
def test_refuses_other_lengths(length):
    with pytest.raises(ValueError, match="power of two"):
        jf.fwht(np.ones(length))
