import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxfourier.core.counter import QueryCount


def count_up(times):
    return jax.lax.fori_loop(0, times, lambda _, count: count.plus(2**30 + 1), QueryCount.of(0))


def test_counts_stay_exact_past_32_bits():
    count = jax.jit(count_up)(1001)
    assert int(count) == 1001 * (2**30 + 1)
    assert f"{count:,}" == f"{1001 * (2**30 + 1):,}"
    assert count == 1001 * (2**30 + 1) and count > 2**40 - 2**36 and count <= 2**40


def test_many_counts_read_as_an_array():
    counts = jax.vmap(count_up)(jnp.array([0, 3, 9]))
    assert np.asarray(counts).tolist() == [0, 3 * (2**30 + 1), 9 * (2**30 + 1)]
    assert int(counts[2]) == 9 * (2**30 + 1)
    with pytest.raises(TypeError, match="np.asarray"):
        int(counts)
