"""Naming the loops that a function would have on a GPU, and counting their turns wherever it runs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from jaxfourier.kernels import dispatch, gpu

Turns = dict[str, Any]  # of each loop: the most that it took, any time that it was entered


def counted(function: Callable[..., Any]) -> Callable[..., tuple[Any, Turns]]:
    """The same computation, with each `while` in a scope `loopN`, which the compiled program's text then shows."""

    def with_turns(*arguments: Any) -> tuple[Any, Turns]:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        outputs, turns = _evaluate(program, jax.tree.leaves(arguments), _Names())
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs), turns

    return with_turns


class _Names(dict[tuple[int, ...], str]):
    """By a loop's place in the program, so that tracing a body twice gives the same names."""

    def __missing__(self, place: tuple[int, ...]) -> str:
        return self.setdefault(place, f"loop{len(self)}")


def _evaluate(closed: Any, inputs: list[Any], names: _Names, place: tuple[int, ...] = ()) -> tuple[list[Any], Turns]:
    values, turns = (
        dict(zip([*closed.jaxpr.constvars, *closed.jaxpr.invars], [*closed.consts, *inputs], strict=True)),
        {},
    )

    def read(variables: Any) -> list[Any]:
        return [v.val if isinstance(v, core.Literal) else values[v] for v in variables]

    for index, equation in enumerate(closed.jaxpr.eqns):
        with jax.named_scope(_source(equation)):
            outputs, more = _apply(equation, read(equation.invars), names, (*place, index))
        values.update(zip(equation.outvars, outputs, strict=True))
        turns |= more
    return read(closed.jaxpr.outvars), turns


def _source(equation: Any) -> str:
    """The kernel, or the library's function that wrote the equation, for saying where a cost comes from."""
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else []
    written_in = (frame.function_name.split(".<")[0] for frame in frames if "jaxfourier" in frame.file_name)
    return equation.primitive.name if equation.primitive.name in dispatch.KERNELS else next(written_in, "_")


def _apply(equation: Any, inputs: list[Any], names: _Names, place: tuple[int, ...]) -> tuple[list[Any], Turns]:
    primitive, params = equation.primitive, equation.params
    if primitive.name == "jit":
        return _evaluate(params["jaxpr"], inputs, names, place)
    if primitive.name == "cond" and params.get("branches_platforms"):  # the last is for any other platform
        return _evaluate(params["branches"][-1], inputs[1:], names, place)
    if primitive.name == "while":
        return _loop(params, inputs, names, place)
    if primitive.name == "scan":
        return _scan(params, inputs, names, place)
    if (kernel := dispatch.KERNELS.get(primitive.name)) and (program := _plain_on_a_gpu(kernel, params, inputs)):
        return _evaluate(program, inputs, names, place)
    outputs = primitive.bind(*inputs, **primitive.get_bind_params(params))
    return outputs if primitive.multiple_results else [outputs], {}


def _plain_on_a_gpu(kernel: dispatch.Kernel, params: Any, inputs: list[Any]) -> Any:
    """Its plain program, or None if Pallas takes these shapes."""
    chosen = []

    def trace(*arrays: Any, **sizes: Any) -> Any:
        chosen.append(gpu.kernel_for(kernel.plain, *arrays, **sizes))
        return kernel.plain(*arrays, **sizes)

    program = jax.make_jaxpr(dispatch.mapped(trace, **params))(*inputs)
    return None if chosen[0] else program


def _loop(params: Any, inputs: list[Any], names: _Names, place: tuple[int, ...]) -> tuple[list[Any], Turns]:
    tests, bodies, name = params["cond_nconsts"], params["body_nconsts"], names[place]

    def wanted(carry: list[Any]) -> Any:
        return core.jaxpr_as_fun(params["cond_jaxpr"])(*inputs[:tests], *carry)[0]

    def body(carry: list[Any]) -> tuple[list[Any], Turns]:
        return _evaluate(params["body_jaxpr"], inputs[tests : tests + bodies] + carry, names, place)

    def turn(state: tuple[list[Any], Turns]) -> tuple[list[Any], Turns]:
        (carry, turns), (new, inner), keep = state, body(state[0]), wanted(state[0])
        if keep.ndim:  # a loop that is already under `vmap`
            new = [
                jnp.where(keep.reshape(keep.shape + (1,) * (a.ndim - keep.ndim)), a, b)
                for a, b in zip(new, carry, strict=True)
            ]
        return new, {key: jnp.maximum(turns[key], count) for key, count in inner.items()} | {name: turns[name] + 1}

    start = inputs[tests + bodies :]
    none = dict.fromkeys([name, *jax.eval_shape(body, start)[1]], jnp.int32(0))
    with jax.named_scope(name):
        return jax.lax.while_loop(lambda state: wanted(state[0]).any(), turn, (start, none))


def _scan(params: Any, inputs: list[Any], names: _Names, place: tuple[int, ...]) -> tuple[list[Any], Turns]:
    fixed, carried = params["num_consts"], params["num_carry"]

    def step(carry: list[Any], row: list[Any]) -> tuple[list[Any], Any]:
        outputs, turns = _evaluate(params["jaxpr"], inputs[:fixed] + carry + row, names, place)
        return outputs[:carried], (outputs[carried:], turns)

    start, rows = inputs[fixed : fixed + carried], inputs[fixed + carried :]
    carry, (stacked, turns) = jax.lax.scan(step, start, rows, params["length"], params["reverse"])
    return carry + stacked, {name: counts.max() for name, counts in turns.items()}
