"""One name for an operation, and its implementation chosen only when a program is lowered for a platform.

So one traced program runs on native code on a CPU, on Pallas on an NVIDIA GPU, and on plain JAX in an export.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxfourier.kernels import gpu, native

Implementation = Callable[..., Any]
Axes = tuple[tuple[int | None, ...], ...]  # the `in_axes` of each enclosing `vmap`, innermost first
KERNELS: dict[str, "Kernel"] = {}  # by the names of their primitives


def are_allowed() -> bool:
    setting = os.environ.get("JAXFOURIER_KERNELS", "")
    if setting not in ("", "plain"):
        raise ValueError(f"JAXFOURIER_KERNELS is {setting!r}: set it to 'plain' to turn the kernels off, or unset it")
    return not setting


def in_use() -> str:
    """`native`, `pallas` or `plain`, for the default device."""
    if are_allowed() and jax.default_backend() == "cpu" and native.library():
        return "native"
    if (
        are_allowed()
        and gpu.is_default()
        and gpu.has_triton()
        and any(gpu.is_sound(k.plain) for k in KERNELS.values() if k.name in gpu.SAMPLES)
    ):
        return "pallas"
    return "plain"


class Kernel:
    """`plain(*arrays, **sizes)` defines the operation, and `results(*arrays, **sizes)` gives its shapes and dtypes.

    The hand-written implementations take float32 only. Derivatives come from `plain`.
    """

    def __init__(self, plain: Implementation, results: Callable[..., Any]) -> None:
        self.name, self.plain, self.results = plain.__name__, plain, results
        self.primitive = primitive = Primitive(f"jaxfourier_{self.name}")
        primitive.multiple_results, KERNELS[primitive.name] = True, self
        primitive.def_impl(lambda *arrays, **params: mapped(plain, **params)(*arrays))
        primitive.def_abstract_eval(self._shapes)
        batching.primitive_batchers[primitive] = self._batch
        ad.primitive_jvps[primitive] = self._jvp
        for platform, implementation in (None, plain), ("cpu", self._on_cpu), ("cuda", self.on_gpu):
            mlir.register_lowering(primitive, functools.partial(self._lower, implementation), platform=platform)

    def __call__(self, *arrays: Any, **sizes: Any) -> Any:
        arrays = tuple(
            jnp.int32(a) if isinstance(a, int) else jnp.float32(a) if type(a) is float else a for a in arrays
        )
        types = [jax.typeof(a) for a in arrays]
        other_floats = any(jnp.issubdtype(t.dtype, jnp.inexact) and t.dtype != jnp.float32 for t in types)
        # JAX knows how plain operations are sharded, and a size may be symbolic in an export.
        if other_floats or any(not t.sharding.mesh.empty or not all(map(_is_size, t.shape)) for t in types):
            return self.plain(*arrays, **sizes)
        outputs = self.primitive.bind(*arrays, axes=(), sizes=tuple(sizes.items()))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def native(self, *arrays: Any, **sizes: Any) -> Any:
        return native.call(self.name, self.results(*arrays, **sizes))(*arrays)

    def _on_cpu(self, *arrays: Any, **sizes: Any) -> Any:
        return (self.native if self.name in native.NAMES and native.library() else self.plain)(*arrays, **sizes)

    def on_gpu(self, *arrays: Any, **sizes: Any) -> Any:
        return (gpu.kernel_for(self.plain, *arrays, **sizes) or self.plain)(*arrays, **sizes)

    def _shapes(self, *types: Any, axes: Axes, sizes: Any) -> list[Any]:
        shapes, lead = [t.shape for t in types], []
        for in_axes in reversed(axes):
            lead.append(next(shape[0] for shape, axis in zip(shapes, in_axes, strict=True) if axis == 0))
            shapes = [shape[1:] if axis == 0 else shape for shape, axis in zip(shapes, in_axes, strict=True)]
        one_run = [jax.ShapeDtypeStruct(shape, t.dtype) for shape, t in zip(shapes, types, strict=True)]
        results = jax.tree.leaves(self.results(*one_run, **dict(sizes)))
        return [jax.core.ShapedArray((*lead, *result.shape), result.dtype) for result in results]

    def _batch(self, arrays: Any, dims: Any, *, axes: Axes, sizes: Any) -> tuple[Any, list[int]]:
        arrays = [a if dim is None else jnp.moveaxis(a, dim, 0) for a, dim in zip(arrays, dims, strict=True)]
        in_axes = tuple(None if dim is None else 0 for dim in dims)
        outputs = self.primitive.bind(*arrays, axes=(*axes, in_axes), sizes=sizes)
        return outputs, [0] * len(outputs)

    def _jvp(self, primals: Any, tangents: Any, **params: Any) -> Any:
        return jax.jvp(mapped(self.plain, **params), list(primals), list(map(ad.instantiate_zeros, tangents)))

    def _lower(self, own: Implementation, context: Any, *values: Any, **params: Any) -> Any:
        module = context.module_context
        # An export must run where this library is not, and XLA cannot split a custom call among devices.
        alone = not module.lowering_parameters.for_export and getattr(module.axis_context, "num_devices", 0) == 1
        implementation = own if alone and are_allowed() else self.plain
        return mlir.lower_fun(mapped(implementation, **params), multiple_results=True)(context, *values)


class Transform(Kernel):
    """Linear, its own transpose, and the same for every row: so it needs no rule from `plain`."""

    def __init__(self, plain: Implementation) -> None:
        super().__init__(plain, lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype))
        ad.primitive_transposes[self.primitive] = lambda cotangents, _, **__: [self(ad.instantiate_zeros(*cotangents))]

    def _batch(self, arrays: Any, dims: Any, **_: Any) -> tuple[Any, list[int]]:  # type: ignore[override]
        return [self(jnp.moveaxis(arrays[0], dims[0], 0))], [0]

    def _jvp(self, primals: Any, tangents: Any, **params: Any) -> Any:
        return [self(*primals)], [self(ad.instantiate_zeros(*tangents))]


def _is_size(size: Any) -> bool:
    return isinstance(size, int) and size > 0


def mapped(implementation: Implementation, axes: Axes, sizes: Any) -> Implementation:
    def function(*arrays: Any) -> list[Any]:
        return jax.tree.leaves(implementation(*arrays, **dict(sizes)))

    return functools.reduce(jax.vmap, axes, function)
