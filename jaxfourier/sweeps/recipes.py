"""What the runs of a group compute, and finding out by tracing it whether they can go on the device together."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.deferring import Call, deferred_to
from jaxfourier.core.learner import Learner
from jaxfourier.core.run import begin, conclude
from jaxfourier.core.sizes import batch_size
from jaxfourier.fourier.points import Points
from jaxfourier.oracles.base import Oracle
from jaxfourier.sweeps.grid import Params, Target, oracle_for
from jaxfourier.sweeps.hypotheses import NotAHypothesis, kept_form, status_of, values_at
from jaxfourier.sweeps.learners import Given, Learn

_COMPARED_POINTS = 4096  # which show a difference on a thousandth of the cube


@dataclass(frozen=True)
class Recipe:
    learn: Learn
    fixed: Params  # those of the target's parameters that are not traced
    digest: str  # `jit` knows a function by its identity. This tells it when what the function reads has changed

    def problem(self, target: Target, given: Given) -> tuple[Array, Oracle]:
        key = jax.random.key(given.seed)
        return key, oracle_for(target, key, dict(self.fixed) | given.params)

    def call(self, key: Array, oracle: Oracle, given: Given) -> Call:
        """The one run that the learner makes."""
        (call,), _ = _calls_and_result(self.learn, key, oracle, given)
        return call


@dataclass(frozen=True)
class Traced:
    """What a trace showed."""

    digest: str
    random: bool = False  # of a target
    learner: Learner | None = None  # of a learner's function, if all its asking is one run of phases


def trace_target(target: Target, fixed: Params, given: Given) -> Traced | None:
    """None if it must be made on the host."""
    if isinstance(target, Oracle):
        return Traced("", target.random) if target.traceable else None
    found = []

    def ask(target: Target, given: Given) -> Array:
        key = jax.random.key(given.seed)
        oracle = oracle_for(target, key, dict(fixed) | given.params)
        found.append(oracle.random)
        return oracle.label(_one_point(oracle), key)

    digest = _digest(ask, target, given)
    return Traced(digest, random=found[0]) if digest else None


def is_same_if_traced(target: Target, params: Params, given: Given) -> bool:
    """Whether the 32-bit arrays of `given` make the oracle that Python's numbers do. `2 ** -k`, for one, does not."""
    key = jax.random.key(given.seed)
    meant = oracle_for(target, key, dict(params))
    points = Points.uniform(key, meant.n, batch_size(meant.n, _COMPARED_POINTS))
    try:
        made = oracle_for(target, key, dict(params) | jax.tree.map(jnp.asarray, given.params))
        labels = [f.label(points, key if f.random else None) for f in (meant, made)]
    except Exception:  # a check that a trace passes over, such as that of a rate which has overflowed
        return False
    return np.allclose(labels[0], labels[1], equal_nan=True)


def trace_learner(recipe: Recipe, target: Target, given: Given, keep: bool) -> Traced | None:
    """None if it must run on the host."""
    found = []

    def learn(target: Target, given: Given) -> Any:
        key, oracle = recipe.problem(target, given)
        calls, result = _calls_and_result(recipe.learn, key, oracle, given)
        found.append([call.learner for call in calls])
        probes = [(*call[2:], call.oracle.label(_one_point(call.oracle), key)) for call in calls]
        numbers = [getattr(result, name, None) for name in ("queries", "steps", "threshold")]
        kept = kept_form(result, traced=True) if keep else None
        return probes, values_at(result, _one_point(oracle), key), kept, status_of(result, 0), numbers

    digest = _digest(learn, target, given)
    if not digest:
        return None
    return Traced(recipe.digest + digest + repr(found[0]), learner=found[0][0] if len(found[0]) == 1 else None)


def _one_point(oracle: Any) -> Points:
    return Points(jnp.zeros((oracle.n, 1), jnp.uint32), 1)


def _calls_and_result(learn: Learn, key: Array, oracle: Oracle, given: Given) -> tuple[list[Call], Any]:
    """Each run gives its result as it stands at the start. What comes of that is never computed."""
    calls = []

    def take(call: Call) -> Any:
        calls.append(call)
        return conclude(call.learner, call.oracle, begin(call.learner, call.key, call.goal, call.max_queries))

    with deferred_to(take):
        return calls, learn(key, oracle, given)


def _digest(function: Callable[..., Any], *arguments: Any) -> str | None:
    """Of what it computes now. One that differs between two traces draws numbers outside JAX, so it has none."""
    digests = set()
    for _ in range(2):
        try:
            program = jax.make_jaxpr(lambda *arguments: function(*arguments))(*arguments)
        except NotAHypothesis:
            raise
        except Exception:  # it needs the value of something. If it fails for another cause, so will its first run
            return None
        digest = hashlib.sha256(str(program).encode())
        for constant in program.consts:
            is_key = jnp.issubdtype(constant.dtype, jax.dtypes.prng_key)
            digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
        digests.add(digest.hexdigest())
    return digests.pop() if len(digests) == 1 else None
