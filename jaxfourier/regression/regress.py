"""A sparse polynomial from samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxfourier.core.checks import check_integer
from jaxfourier.core.counter import QueryCount
from jaxfourier.fourier.attributions import Terms
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.regression import inference
from jaxfourier.regression.arguments import check_inputs, check_on_host, check_values, check_weights, generator_of
from jaxfourier.regression.coding.columns import SIGNS
from jaxfourier.regression.coding.frames import Inputs, holds_levels
from jaxfourier.regression.design import Design, uncentred
from jaxfourier.regression.measurements import Measurements, centres_of
from jaxfourier.regression.progress import progress
from jaxfourier.regression.reach import Reach
from jaxfourier.regression.result import Regression, Summary
from jaxfourier.regression.selection import Selection, select


def regress(
    key: Array,
    x: Any,
    y: Any,
    *,
    names: Iterable[str] | None = None,
    degree: int | None = None,
    weights: Any = None,
    reference: Any = None,
) -> Regression:
    """A sparse polynomial that predicts real values `y` from points `x`.

    `x` is `[rows, n]` of +1 and -1 or of booleans; or a DataFrame or an array of text, whose columns have up to 32
    levels; or a list of sequences or of mutation lists. `degree` is the highest order allowed. `weights` are inverse
    variances. `reference` is the wild type or base run, whose levels become bit 0: a row, a dict or a sequence.

    There is nothing to tune. The polynomial is fitted to all rows. `.r2` comes from repeating the whole fit without
    some of the points, which the key chooses; repeated rows are replicates, and are held out together.
    It runs on the host, and cannot be traced.

    >>> import jax, numpy as np
    >>> x = np.random.default_rng(0).choice([-1, 1], (100, 20))
    >>> fit = regress(jax.random.key(0), x, 3 + 2 * x[:, 4] * x[:, 9] - x[:, 17])
    >>> fit.polynomial, fit
    (Polynomial(n=20: +3 +2 x4*x9 -1 x17), Regression(r2=1.0000, terms=3, queries=100))
    """
    check_on_host("regress", key, x, y, weights)
    inputs = check_inputs(x, names)
    if reference is not None:
        signed, inputs = not holds_levels(x) or set(inputs.coding.levels) == {SIGNS}, inputs.around(reference)
        inputs = inputs if signed else replace(inputs, coding=replace(inputs.coding, given=()))
    return analyse(generator_of(key), inputs, y, degree=degree, weights=weights).result()


def analyse(
    rng: np.random.Generator, inputs: Inputs, y: Any, *, degree: int | None, weights: Any = None, scored: bool = True
) -> "Analysis":
    degree = None if degree is None else check_integer("degree", degree, 1)
    bits, y = inputs.bits, check_values(y, len(inputs.places))
    if weights is not None:
        weights = check_weights(weights, len(y))
        bits, y, weights = bits[weights > 0], y[weights > 0], weights[weights > 0]
    return Analysis.of(rng, inputs, Measurements.of(bits, y, weights), degree=degree, scored=scored)


@dataclass(frozen=True, eq=False)
class Analysis:
    """A fit together with its data, from which its statistics come."""

    inputs: Inputs
    data: Measurements
    selection: Selection

    @staticmethod
    def of(rng: np.random.Generator, inputs: Inputs, data: Measurements, **options: Any) -> "Analysis":
        """`options` are for `select`."""
        with progress() as show, _one_thread():

            def report(done: int, total: int) -> None:
                show(f"fit {done + 1} of {total}")

            return Analysis(inputs, data, select(rng, data, inputs.coding.owners, report=report, **options))

    @cached_property
    def centres(self) -> np.ndarray:
        owners = self.inputs.coding.owners
        return np.where(owners < 0, 0, centres_of(Design(self.data.bits), owners))

    @cached_property
    def centred(self) -> Terms:
        """The coefficients of products of `x_i - centres[i]`: each term's mean over the table's own backgrounds."""
        return uncentred(self.selection.terms, -self.centres)

    def errors(self, terms: Terms, centres: np.ndarray) -> Terms:
        with _one_thread():
            return inference.standard_errors(self.data, terms, centres, self.selection.miss)

    def result(self) -> Regression:
        coding, terms, owners = self.inputs.coding, self.selection.terms, self.inputs.coding.owners
        polynomial = Polynomial.from_dict(len(owners), terms, names=self.inputs.names)
        errors, kept = self.errors(terms, np.zeros(len(owners))), list(polynomial.to_dict())
        summary = Summary(
            tuple((members, errors[members]) for members in kept),
            tuple(inference.aliases(self.data.bits, kept, owners).items()),
            tuple(inference.variance_by_order(self.centred, self.centres, owners).items()),
            Reach.of(coding.places_of(self.data.bits)),
        )
        r2, rows = jnp.asarray(np.array(self.selection.r2)), QueryCount.of(len(self.inputs.places))
        return Regression(polynomial, r2, rows, coding, summary)


def _one_thread() -> Any:
    """The work is many small products, on which BLAS's threads mostly wait for each other."""
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    return threadpool_limits(1, "blas")
