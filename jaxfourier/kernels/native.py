"""The C++ kernels, where the package was built with a compiler."""

import ctypes
import functools
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import jax

NAMES = "transform", "coset_gradient", "coset_spectra", "best_pairs", "largest", "xor_rows", "evaluate", "correlate"


@functools.cache
def library() -> ctypes.CDLL | None:
    """Loaded, and registered with XLA."""
    spec = find_spec("jaxfourier.kernels._native")
    if spec is None:
        return None
    try:
        jax.devices("cpu")  # or registering is put off, and a refusal would then break the whole backend
        loaded = ctypes.CDLL(spec.origin)
        for name in NAMES:
            jax.ffi.register_ffi_target(f"jaxfourier_{name}", jax.ffi.pycapsule(getattr(loaded, f"jaxfourier_{name}")))
    except (OSError, RuntimeError) as error:
        warnings.warn(f"the native kernels cannot be used ({error}), so plain JAX runs: reinstall", stacklevel=1)
        return None
    return loaded


def call(name: str, results: Any) -> Callable[..., Any]:
    return jax.ffi.ffi_call(f"jaxfourier_{name}", results, vmap_method="sequential")
