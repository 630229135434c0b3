"""Estimators for scikit-learn, which is the extra `sklearn`.

Each column of X has two values: 0/1, +1/-1, booleans, or any two numbers. +1 and -1 stand as they are; of any other
pair the smaller is bit 0, which is +1. A column that is constant during `fit` is ignored.
"""

from typing import Any, Self

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.regression.boundary import check_values
from jaxfourier.regression.design import Design
from jaxfourier.regression.fitting import fit_terms
from jaxfourier.regression.measurements import Measurements

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("jaxfourier.sklearn needs scikit-learn 1.6 or later: pip install -U scikit-learn") from error

__all__ = ["FourierClassifier", "FourierRegressor"]

_LEAST_PROBABILITY = 1e-3  # a polynomial can leave [-1, 1], which is no reason to be certain


class _FourierEstimator(BaseEstimator):
    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def _fit_each(self, x: np.ndarray, targets: list[np.ndarray]) -> list[Polynomial]:
        low, high = x.min(0), x.max(0)
        are_signs = (low == -1) & (high == 1)
        self._levels = np.where(are_signs, high, low), np.where(are_signs, low, high)
        bits = self._bits(x)
        seed = 0 if self.random_state is None else check_random_state(self.random_state).randint(2**31)
        self._terms: list[Terms] = [fit_terms(Measurements.of(bits, check_values(y, len(x)), seed)) for y in targets]
        names = getattr(self, "feature_names_in_", None)
        return [Polynomial.from_dict(x.shape[1], terms, names=names) for terms in self._terms]

    def _values(self, x: Any) -> np.ndarray:
        """`[rows, polynomials]`, in float64 as scikit-learn expects."""
        check_is_fitted(self)
        design = Design(self._bits(validate_data(self, x, reset=False)))
        return np.stack([design.evaluate(terms) for terms in self._terms], axis=1)

    def _bits(self, x: np.ndarray) -> np.ndarray:
        zero, one = self._levels
        bits = x == one
        wrong = ~bits & (x != zero) & (zero != one)
        if wrong.any():
            row, column = np.unravel_index(wrong.argmax(), x.shape)
            name = repr(self.feature_names_in_[column]) if hasattr(self, "feature_names_in_") else column
            raise ValueError(
                f"the column {name} holds {x[row, column]:g} besides {zero[column]:g} and {one[column]:g}, and an "
                "input must have two values, the same in fit and predict: recode it, or split it with OneHotEncoder"
            )
        return bits


class FourierRegressor(RegressorMixin, _FourierEstimator):
    """The polynomial of `jaxfourier.regress`, as `polynomial_`. There is nothing to tune.

    `random_state` chooses the rows that searches use where they cannot afford all; None always chooses the same.

    >>> x = np.random.default_rng(0).integers(2, size=(60, 8))
    >>> model = FourierRegressor().fit(x, 5 + 3 * (x[:, 1] ^ x[:, 6]))
    >>> model.polynomial_, model.predict([[0, 1, 0, 0, 0, 0, 0, 0]]).round(6).tolist()
    (Polynomial(n=8: +6.5 -1.5 x1*x6), [8.0])
    """

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, y_numeric=True)
        (self.polynomial_,) = self._fit_each(x, [y.astype(float) if y.dtype == bool else y])
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._values(X)[:, 0]


class FourierClassifier(ClassifierMixin, _FourierEstimator):
    """Regression on labels of +1 and -1, with `random_state` as in `FourierRegressor`.

    With two classes, `polynomials_` holds one polynomial, positive for `classes_[1]`. With more, it holds one for
    each class against the rest.

    >>> x = np.random.default_rng(0).integers(2, size=(60, 8))
    >>> model = FourierClassifier().fit(x, np.where(x[:, 1] == x[:, 6], "same", "different"))
    >>> model.polynomials_[0].degree().item(), model.predict([[0, 1, 0, 0, 0, 0, 0, 0]]).tolist()
    (2, ['different'])
    """

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        self.polynomials_ = self._fit_each(x, [np.where(codes == code, 1.0, -1.0) for code in positives])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The polynomials' values: `[rows]` with two classes, and otherwise `[rows, classes]`."""
        values = self._values(X)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict_proba(self, X: Any) -> np.ndarray:
        """`(1 + P) / 2` for each class, kept above zero and scaled to add up to 1."""
        shares = (1 + self._scores(X)) / 2
        shares = (shares + np.hypot(shares, 2 * _LEAST_PROBABILITY)) / 2  # a smooth floor keeps the classes' order
        return shares / shares.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def _scores(self, x: Any) -> np.ndarray:
        values = self._values(x)
        return np.hstack([-values, values]) if len(self.classes_) == 2 else values
