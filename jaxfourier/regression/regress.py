"""A sparse polynomial from samples."""

from collections.abc import Iterable
from typing import Any

from jaxtyping import Array

from jaxfourier.core.checks import check_names
from jaxfourier.regression.boundary import check_bits, check_on_host, check_values, generator_of, result_of
from jaxfourier.regression.fitting import fit_terms, held_out_r2
from jaxfourier.regression.measurements import Measurements
from jaxfourier.regression.result import Regression


def regress(key: Array, x: Any, y: Any, *, names: Iterable[str] | None = None) -> Regression:
    """A sparse polynomial that predicts real values `y` from points `x`, `[rows, n]` of +1 and -1 or of booleans.

    There is nothing to tune. The polynomial is fitted to all rows. `.r2` comes from repeating the whole fit without
    some of the points, which the key chooses; repeated rows are replicates, and are held out together.
    It runs on the host, and cannot be traced.

    >>> import jax, numpy as np
    >>> x = np.random.default_rng(0).choice([-1, 1], (100, 20))
    >>> fit = regress(jax.random.key(0), x, 3 + 2 * x[:, 4] * x[:, 9] - x[:, 17])
    >>> fit.polynomial, fit
    (Polynomial(n=20: +3 +2 x4*x9 -1 x17), Regression(r2=1.0000, terms=3, queries=100))
    """
    check_on_host("regress", key, x, y)
    rng, bits = generator_of(key), check_bits(x)
    rows, n = bits.shape
    data, names = Measurements.of(bits, check_values(y, rows)), check_names(names, n)
    return result_of(fit_terms(data), n, names, held_out_r2(rng, data, fit_terms), rows)
