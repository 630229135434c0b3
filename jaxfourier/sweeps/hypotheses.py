"""Whatever a learner returns, seen as values at points. All but `has_diverged` can be traced."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.pytree import is_concrete
from jaxfourier.core.status import Status
from jaxfourier.fourier.evaluation import classify, evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, slots_in_use
from jaxfourier.io.saved.models import can_be_saved
from jaxfourier.oracles.base import Oracle


class NotAHypothesis(ValueError):
    """A learner returned something that cannot be measured."""


def rule_in(result: Any) -> Polynomial | Oracle:
    rule = getattr(result, "tree", None) or getattr(result, "polynomial", None) or result
    if not isinstance(rule, Polynomial | Oracle):
        raise NotAHypothesis(
            f"a learner must return a result, a tree, an oracle or a Polynomial, not {type(result).__name__}: "
            "wrap a function with from_jax or from_python"
        )
    if isinstance(rule, Polynomial) and rule.coefficients.ndim > 1:
        raise NotAHypothesis("a learner must return one hypothesis, and this holds many runs: pick one")
    return rule


def values_at(result: Any, points: Points, key: Array) -> Array:
    """Only a random oracle uses the key."""
    rule = rule_in(result)
    if rule.n != len(points.words):
        raise NotAHypothesis(
            f"a learner returned a hypothesis on {rule.n} inputs, for an oracle with {len(points.words)}"
        )
    if isinstance(rule, Polynomial):
        return evaluate(rule.sets, rule.coefficients, points, slots_in_use(rule)).astype(jnp.float32)
    return rule.label(points, key if rule.random else None)


def predictions(result: Any, values: Array) -> Array:
    threshold = getattr(result, "threshold", None)
    return classify(values, jnp.float32(0 if threshold is None else threshold))


def status_of(result: Any, otherwise: int) -> Any:
    status = getattr(result, "status", None)
    if status is not None and is_concrete(status) and (isinstance(status, str) or int(status) not in list(Status)):
        raise NotAHypothesis(f"a result's status must be a Status, such as Status.CONVERGED, or None, not {status!r}")
    return otherwise if status is None else status


def has_diverged(result: Any) -> bool:
    rule = rule_in(result)
    return isinstance(rule, Polynomial) and not np.isfinite(rule.coefficients).all()


def kept_form(result: Any, traced: bool) -> Any:
    """The result if it is one of ours, and otherwise the polynomial, tree or oracle in it."""
    if can_be_saved(result):
        return result
    rule = rule_in(result)
    if isinstance(rule, Polynomial) and getattr(result, "threshold", None) is not None:
        return rule - result.threshold
    if traced and not can_be_saved(rule):
        raise TypeError("an oracle's function may close over what it learned, so it cannot leave a trace")
    return rule
