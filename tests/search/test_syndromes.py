import itertools

import jax
import numpy as np
import pytest

from jaxfourier.search.syndromes import Code


@pytest.mark.parametrize(("n", "degree"), [(12, 3), (31, 2)])
def test_every_small_set_is_named_by_its_syndrome(n, degree):
    code = Code(n, degree)
    small = [members for size in range(degree + 1) for members in itertools.combinations(range(n), size)]
    sets = np.array([np.isin(np.arange(n), members) for members in small])
    decoded, exists = jax.jit(jax.vmap(code.decode))(sets.astype(int) @ code.directions() % 2 == 1)
    assert exists.all()
    np.testing.assert_array_equal(decoded, sets)
