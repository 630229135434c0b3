"""The hot operations. `plain.py` defines each one; `cpp/` has it for a CPU, and `cuda/` for an NVIDIA GPU."""

from typing import Any

import jax.numpy as jnp
from jax import ShapeDtypeStruct as Result

from jaxfourier.kernels import plain
from jaxfourier.kernels.bits import WORD
from jaxfourier.kernels.dispatch import Kernel, Transform
from jaxfourier.kernels.plain import COSETS


def _floats(*shape: int) -> Any:
    return Result(shape, jnp.float32)


def _sizes_and_places(*shape: int) -> tuple[Any, Any]:
    return _floats(*shape), Result(shape, jnp.int32)


transform = Transform(plain.transform)
coset_gradient = Kernel(plain.coset_gradient, lambda hashes, *_: _floats(hashes.shape[0]))
coset_spectra = Kernel(plain.coset_spectra, lambda *arrays: (_floats(*arrays[3].shape), _floats(COSETS, 5)))
best_pairs = Kernel(plain.best_pairs, lambda *_, count: _sizes_and_places(count))
largest = Kernel(plain.largest, lambda values, _, count: _sizes_and_places(*values.shape[:-1], count))
xor_rows = Kernel(plain.xor_rows, lambda sets, _, rows, **__: Result((sets.shape[0], rows.shape[1]), jnp.uint32))
evaluate = Kernel(plain.evaluate, lambda sets, live, rows, _: _floats(rows.shape[1] * WORD))
correlate = Kernel(plain.correlate, lambda sets, *_: _floats(sets.shape[0]))
project = Kernel(plain.project, lambda c, _: _floats(*c.shape))
simulate = Kernel(plain.simulate, lambda *arrays, **_: Result(arrays[2].shape[1:], jnp.uint32), attributes=("wires",))
tree_values = Kernel(plain.tree_values, lambda *_, count: _floats(count))
