"""Choosing a Pallas kernel, and checking it against its definition before a GPU first relies on it."""

import functools
import importlib
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

Sample = tuple[tuple[Any, ...], dict[str, int]]  # arrays, and sizes
TOLERANCE = 1e-5  # of the largest value: a hundred times float32's rounding, and a hundredth of TF32's


def is_default() -> bool:
    return jax.default_backend() == "gpu" and "cuda" in jax.devices()[0].client.platform_version.lower()


@functools.cache
def has_triton() -> bool:
    """JAX 0.12 has dropped the backend that the kernels are written for."""
    return find_spec("jax.experimental.pallas.triton") is not None


def kernel_for(definition: Callable[..., Any], *arrays: Any, **sizes: Any) -> Callable[..., Any] | None:
    """None if plain JAX is to run. Without a GPU a program can only be compiled, so there is nothing to check."""
    name = definition.__name__
    if name not in SAMPLES or not has_triton() or (jax.default_backend() == "gpu" and not is_sound(definition)):
        return None
    return getattr(_pallas(), name) if _pallas().SUITS[name](*arrays, **sizes) else None


@functools.cache
def is_sound(definition: Callable[..., Any]) -> bool:
    try:
        with ThreadPoolExecutor(1) as thread:  # which is outside the trace that is being lowered
            miss = thread.submit(worst_miss, definition).result()
        cause = "" if miss < TOLERANCE else f"it is off by {miss:.1e}"
    except Exception as error:  # whatever a driver, a compiler or a newer JAX may raise
        cause = f"{type(error).__name__}: {str(error)[:200]}"
    if cause:
        warnings.warn(
            f"the Pallas kernel {definition.__name__} failed its check on this GPU ({cause}), so plain JAX runs in "
            "its place. Results are not affected, and JAXFOURIER_KERNELS=plain skips the check",
            stacklevel=1,
        )
    return not cause


def worst_miss(definition: Callable[..., Any], **options: Any) -> float:
    """The kernel's largest difference from its definition on the samples, as a share of the largest value."""
    name, misses = definition.__name__, []
    for arrays, sizes in SAMPLES[name](np.random.default_rng(0)):
        got = jax.jit(functools.partial(getattr(_pallas(), name), **sizes, **options))(*arrays)
        want = jax.jit(functools.partial(definition, **sizes))(*arrays)
        pairs = zip(*(map(np.asarray, jax.tree.leaves(result)) for result in (got, want)), strict=True)
        misses += [np.abs(a.astype(float) - b).max() / np.abs(b).max() for a, b in pairs]
    return float(np.max(misses))


def _pallas() -> Any:
    return importlib.import_module("jaxfourier.kernels.pallas")


def _words(rng: Any, *shape: int) -> np.ndarray:
    return rng.integers(1 << 32, size=shape, dtype=np.uint32)


def _floats(rng: Any, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _pools(rng: Any) -> Iterator[Sample]:
    labels = rng.choice(np.array([-1, 1], np.int8), (4, 1 << 14))
    coefficients = np.round(4 * _floats(rng, 256)) / 64  # whose sums are exact, so no value is near a threshold
    yield (_words(rng, 256, 4), coefficients, np.int32(150), labels, np.int32(9000), np.float32(0.3)), {}


def _descents(rng: Any) -> Iterator[Sample]:
    rule = *np.array([3, 0.2, 0.6], np.float32), np.int32(3)
    return (((*arrays, *rule), sizes) for arrays, sizes in _pools(rng))


def _pairs(rng: Any) -> Iterator[Sample]:
    table, counts = np.exp(_floats(rng, 4, 1024)), np.array([512, 15, 250, 3], np.int32)
    left, right, floors = _words(rng, 17, 4), _words(rng, 256, 4), np.ones(256, np.float32)
    yield (table, counts[0], left, counts[1], right, counts[2], floors, counts[3], np.float32(0.5)), {"count": 256}


def _characters(rng: Any) -> Iterator[Sample]:
    sets = _words(rng, 100, 2) & _words(rng, 100, 2) & _words(rng, 100, 2)
    yield (sets, np.int32(90), _words(rng, 64, 40), _floats(rng, 100)), {}


def _trees(rng: Any) -> Iterator[Sample]:
    nodes = np.arange(31, dtype=np.int32)
    yield (np.where(nodes < 15, 3 * nodes, -1), 2 * nodes + 1, _words(rng, 64, 10)), {"count": 300}


# They reach each kernel's largest use of shared memory, which is what a smaller GPU would refuse.
SAMPLES: dict[str, Callable[[Any], Any]] = {
    "transform": lambda rng: (((_floats(rng, 1, 1 << bits),), {}) for bits in (7, 12, 21)),
    "coset_gradient": _pools,
    "coset_spectra": _pools,
    "descent": _descents,
    "best_pairs": _pairs,
    "largest": lambda rng: [((_floats(rng, 4, 8192), np.int32(5000)), {"count": 16})],
    "evaluate": _characters,
    "xor_rows": lambda rng: [((_words(rng, 99, 2), np.int32(90), _words(rng, 64, 3) >> 20), {"dense": True})],
    "leaves_reached": _trees,
    "project": lambda rng: (((_floats(rng, 3, length), np.float32(16)), {}) for length in (1024, 1 << 14)),
}
