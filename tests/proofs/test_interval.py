import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import beta

from jaxfourier.proofs.interval import clopper_pearson
from jaxfourier.proofs.measuring import samples_for_interval


@pytest.mark.parametrize("delta", [1e-9, 0.05, 0.9])
def test_matches_scipy(delta):
    cases = [(round(share * m), m) for m in (1, 32, 3000, 2**20) for share in (0, 1 / m, 0.003, 0.1, 0.5, 1 - 1 / m, 1)]
    k, m = np.array(cases).T
    interval = jax.vmap(lambda k, m, delta: clopper_pearson(k, m, delta, 2**20), (0, 0, None))
    low, high = interval(jnp.int32(k), jnp.int32(m), jnp.float32(delta))
    np.testing.assert_allclose(low, np.nan_to_num(beta.ppf(delta / 2, k, m - k + 1), nan=0), rtol=2e-4)
    np.testing.assert_allclose(high, np.nan_to_num(beta.isf(delta / 2, k + 1, m - k), nan=1), rtol=2e-4)


@pytest.mark.parametrize("eps", [0.002, 0.02, 0.1, 0.4])
@pytest.mark.parametrize("delta", [1e-6, 0.05, 0.5])
def test_the_planned_samples_make_it_at_most_two_eps_wide(eps, delta):
    m = samples_for_interval(eps, delta)
    k = m // 2
    assert beta.isf(delta / 2, k + 1, m - k) - beta.ppf(delta / 2, k, m - k + 1) <= 2 * eps
