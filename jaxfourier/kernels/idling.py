"""Letting some runs of a `vmap` sit out a function. Their kernels return at once, and no loop waits for them."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.extend import core

from jaxfourier.kernels.dispatch import KERNELS


def unless_idle(active: Array, function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`. Where `active` is false its results mean nothing, but what it only hands on is kept."""
    program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    return jax.tree.unflatten(jax.tree.structure(shapes), _evaluate(active, program, jax.tree.leaves(arguments)))


def _evaluate(active: Array, program: Any, inputs: list[Any]) -> list[Any]:
    variables = [*program.jaxpr.constvars, *program.jaxpr.invars]
    values = dict(zip(variables, [*program.consts, *inputs], strict=True))

    def read(variables: Any) -> list[Any]:
        return [v.val if isinstance(v, core.Literal) else values[v] for v in variables]

    for equation in program.jaxpr.eqns:
        values.update(zip(equation.outvars, _apply(active, equation, read(equation.invars)), strict=True))
    return read(program.jaxpr.outvars)


def _apply(active: Array, equation: Any, inputs: list[Any]) -> list[Any]:
    """Within a branch or a scan, all runs take part."""
    primitive, params = equation.primitive, equation.params
    if primitive.name in KERNELS:
        return KERNELS[primitive.name].unless_idle(active, inputs, params)
    if primitive.name == "jit":
        return _evaluate(active, params["jaxpr"], inputs)
    if primitive.name == "while" and not params["cond_jaxpr"].out_avals[0].shape:
        return _loop(active, params, inputs)
    outputs = primitive.bind(*inputs, **primitive.get_bind_params(params))
    return outputs if primitive.multiple_results else [outputs]


def _loop(active: Array, params: Any, inputs: list[Any]) -> list[Any]:
    tested, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    return jax.lax.while_loop(
        lambda carry: active & _evaluate(active, params["cond_jaxpr"], inputs[:tested] + carry)[0],
        lambda carry: _evaluate(active, params["body_jaxpr"], inputs[tested:fixed] + carry),
        inputs[fixed:],
    )
