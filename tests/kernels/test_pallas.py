"""The GPU's kernels, interpreted on the CPU, against their definitions, which `test_kernels.py` holds to NumPy."""

import functools

import jax
import numpy as np
import pytest

from jaxfourier import kernels
from jaxfourier.kernels import dispatch, gpu
from tests.kernels.test_kernels import butterflies, pool

pytestmark = pytest.mark.skipif(not gpu.has_triton(), reason="this JAX has no Triton backend")
pallas = gpu._pallas() if gpu.has_triton() else None
WITH_PALLAS = {kernel.name: kernel for kernel in dispatch.KERNELS.values() if kernel.name in gpu.SAMPLES}


def interpreted(name, **sizes):
    return functools.partial(getattr(pallas, name), interpret=True, **sizes)


@pytest.mark.parametrize("name", gpu.SAMPLES)
def test_each_kernel_under_vmap_with_counts_that_differ_between_runs(name):
    arrays, sizes = next(iter(gpu.SAMPLES[name](np.random.default_rng(1))))
    assert pallas.SUITS[name](*arrays, **sizes)
    is_count = [np.ndim(a) == 0 and a.dtype == np.int32 and a != 512 for a in arrays]  # buckets stay a power of two
    runs = [np.stack([a, a // 3, a * 0] if count else [a] * 3) for a, count in zip(arrays, is_count, strict=True)]
    got = jax.jit(jax.vmap(interpreted(name, **sizes)))(*runs)
    want = jax.jit(jax.vmap(functools.partial(WITH_PALLAS[name].plain, **sizes)))(*runs)
    if name == "best_pairs":  # an empty slot has no place
        got, want = ((found, np.where(found > 0, places, 0)) for found, places in (got, want))
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), got, want)


@pytest.mark.parametrize(
    "log", [pytest.param(log, marks=[pytest.mark.slow] * (log not in (9, 15))) for log in range(4, 23)]
)
def test_the_transform_is_exact_on_24_bits_and_keeps_nan_and_infinity_in_their_rows(log):
    a = np.random.default_rng(log).integers(-1 << 23 >> log, 1 << 23 >> log, (3, 1 << log)).astype(np.float32)
    a[0, 1], a[1, 1] = np.nan, np.inf
    np.testing.assert_array_equal(jax.jit(interpreted("transform"))(a), butterflies(a))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "capacity"), [(96, 4096), (40960, 65536), (300_000, 1 << 19)])
def test_the_fused_step_and_the_spectra_on_other_pools_and_with_x64(size, capacity):
    (hashes, c, live, labels, size, width), *_ = pool(size, size, capacity, terms=125)
    arrays = hashes, c, np.int32(live), labels, np.int32(size), width
    for name in ["coset_gradient"] + ["coset_spectra"] * pallas.SUITS["coset_spectra"](*arrays):
        with jax.enable_x64():
            got, want = jax.jit(interpreted(name))(*arrays), WITH_PALLAS[name].plain(*arrays)
        jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), got, want)


def test_the_leaders_are_exact_and_ties_go_to_the_earlier_place():
    values = np.random.default_rng(0).integers(-3000, 3000, (2, 8192)).astype(np.float32)
    sizes, places = jax.jit(interpreted("largest", count=13))(values, np.int32(8000))
    np.testing.assert_array_equal(places, np.argsort(-abs(values[:, :8000]), kind="stable")[:, :13])
    assert len(np.unique(sizes[0])) < 13


def lowered_for_cuda(function, *arrays):
    return jax.jit(function).trace(*arrays).lower(lowering_platforms=("cuda",)).as_text()


def test_a_gpu_gets_the_kernels_that_pass_their_check_and_says_which_do_not(monkeypatch):
    chosen, a = [], np.ones((2, 64), np.float32)
    monkeypatch.delenv("JAXFOURIER_KERNELS", raising=False)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(gpu, "is_default", lambda: True)
    monkeypatch.setattr(gpu, "is_sound", functools.cache(gpu.is_sound.__wrapped__))
    monkeypatch.setitem(gpu.SAMPLES, "transform", lambda rng: [((rng.standard_normal((2, 32), np.float32),), {})])
    monkeypatch.setattr(pallas, "transform", lambda a: chosen.append(a.shape) or kernels.plain.transform(a))
    lowered_for_cuda(lambda a: kernels.transform(a), a)
    lowered_for_cuda(lambda a: kernels.transform(a + 1), a)
    jax.export.export(jax.jit(lambda a: kernels.transform(a)), platforms=["cuda"])(a[:1])
    assert chosen == [(2, 32), (2, 64), (2, 64)] and dispatch.in_use() == "pallas"

    for fault, cause in (lambda a: 1.001 * kernels.plain.transform(a), "off by 1.0e-03"), (lambda a: 1 / 0, "ZeroDiv"):
        gpu.is_sound.cache_clear()
        monkeypatch.setattr(pallas, "transform", fault)
        with pytest.warns(UserWarning, match=f"transform failed its check.*{cause}.*plain JAX"):
            assert "dot_general" in lowered_for_cuda(lambda a: kernels.transform(a), a)


@pytest.mark.slow
@pytest.mark.parametrize("name", gpu.SAMPLES)
def test_each_kernel_passes_the_check_that_a_gpu_would_make(name):
    assert gpu.worst_miss(WITH_PALLAS[name].plain, interpret=True) < gpu.TOLERANCE
