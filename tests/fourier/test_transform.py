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


@pytest.mark.parametrize("rows", [1, 3])
def test_long_transforms_find_a_character(rows):
    index, planted = np.arange(1 << 17), np.array([0x1A5C3, 7, 1 << 16])[:rows, None]
    np.testing.assert_array_equal(jf.fwht(1.0 - 2 * (np.bitwise_count(index & planted) & 1)), (index == planted) << 17)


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
