"""Each implementation of each kernel against NumPy."""

import functools

import jax
import numpy as np
import pytest

from jaxfourier import kernels
from jaxfourier.kernels import dispatch, native

SIZES = {"baseline": 4, "avx2": 8, "avx512": 16}


@functools.cache
def compiled(function, **sizes):
    return jax.jit(functools.partial(function, **sizes))


@pytest.fixture(params=["plain", *SIZES] if dispatch.are_allowed() else ["plain"])
def call(request):
    """Calls a kernel's implementation. A machine without an instruction set uses the widest that it has."""
    if request.param == "plain":
        yield lambda kernel, *arrays, **sizes: compiled(kernel.plain, **sizes)(*arrays)
        return
    assert native.is_ready(), "the native kernels were not built: is there a C++ compiler?"
    assert native.library().jaxfourier_limit_lanes(SIZES[request.param]) <= SIZES[request.param]
    yield lambda kernel, *arrays, **sizes: jax.block_until_ready(compiled(kernel.native, **sizes)(*arrays))
    native.library().jaxfourier_limit_lanes(16)


def butterflies(a):
    a = np.array(a, float)
    for level in range(a.shape[-1].bit_length() - 1):
        pairs = a.reshape(-1, 2, 1 << level)
        pairs[:, 0], pairs[:, 1] = pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]
    return a


def words(rng, *shape):
    return rng.integers(1 << 32, size=shape, dtype=np.uint32)


def bits(packed):
    return np.unpackbits(packed.view(np.uint8), axis=-1, bitorder="little").astype(int)


@pytest.mark.parametrize("log", range(21))
def test_transform_at_every_length_with_odd_batches(call, log):
    a = np.random.default_rng(log).standard_normal((3 if log < 19 else 1, 1 << log), np.float32)
    np.testing.assert_allclose(call(kernels.transform, a), butterflies(a), atol=4e-6 * 2 ** (log / 2))


@pytest.mark.parametrize("shape", [(4099, 2), (37, 3, 4096), (9, 1 << 16)])
def test_transform_shares_many_rows_among_threads(call, shape):
    a = np.random.default_rng(0).integers(-8, 8, shape).astype(np.float32)
    np.testing.assert_array_equal(call(kernels.transform, a), butterflies(a))


@pytest.mark.parametrize("log", [1, 6, 13])
def test_transform_keeps_nan_and_infinity_in_their_rows(call, log):
    a = np.ones((3, 1 << log), np.float32)
    a[0, 1], a[1, 1] = np.nan, np.inf
    np.testing.assert_array_equal(call(kernels.transform, a), butterflies(a))


def pool(seed, size, capacity, terms=37):
    """Arguments, with junk beyond the live terms and points; and the characters and labels that they stand for."""
    rng = np.random.default_rng(seed)
    hashes, c = words(rng, terms + 3, 4), rng.normal(0, 0.15, terms + 3).astype(np.float32)
    labels = rng.choice(np.int8([-1, 1]), (4, capacity))
    points = np.arange(size, dtype=np.uint32) | np.uint32(1 << 31)
    chi = 1.0 - 2 * (np.bitwise_count(hashes[:terms, :, None] & points) & 1)
    return (hashes, c, terms, labels, size, np.float32(0.3)), chi, np.tensordot(c[:terms], chi, 1), labels[:, :size]


@pytest.mark.parametrize(("size", "capacity"), [(1, 32), (32, 32), (96, 8192), (7200, 8192), (40960, 65536)])
def test_the_fused_step_and_the_spectra(call, size, capacity):
    arguments, chi, values, y = pool(size, size, capacity)
    miss = values - y
    g = np.clip(miss / 0.3, -1, 1)
    np.testing.assert_allclose(call(kernels.coset_gradient, *arguments), [*(chi * g).mean((1, 2)), 0, 0, 0], atol=1e-5)
    table, means = call(kernels.coset_spectra, *arguments)
    buckets = 1 << (size - 1).bit_length()
    want = butterflies(np.pad(g / size, [(0, 0), (0, buckets - size)]))
    np.testing.assert_allclose(table, np.pad(want, [(0, 0), (0, capacity - buckets)]), atol=1e-5)
    terms = g * g, abs(miss) >= 0.3, miss * g, abs(miss), np.sign(values) != y
    np.testing.assert_allclose(means, np.mean(terms, 2).T, atol=1e-4)


def test_the_fused_step_does_not_hide_nan(call):
    arguments, *_ = pool(0, 96, 8192)
    arguments[1][5] = np.nan
    assert np.isnan(call(kernels.coset_gradient, *arguments)[:37]).all()


@pytest.mark.parametrize(("lefts", "rights", "count"), [(9, 5, 64), (700, 601, 16)])
def test_best_pairs(call, lefts, rights, count):
    rng = np.random.default_rng(lefts)
    table, left, right = rng.standard_normal((4, 1024), np.float32), words(rng, lefts + 2, 4), words(rng, rights + 1, 4)
    floors = rng.uniform(0.1, 0.4, rights + 1).astype(np.float32)
    hashes = right[:, None] ^ left
    votes = table[np.arange(4), hashes % 512] * (1 - 2.0 * (hashes >> 31))
    believed = votes.mean(2) ** 2 > 0.5 * (votes**2).mean(2)
    believed[:3, 0] = True
    want = abs(votes.mean(2)) * believed * (abs(votes.mean(2)) > floors[:, None])
    want[rights:], want[:, lefts:] = 0, 0
    sizes, places = call(kernels.best_pairs, table, 512, left, lefts, right, rights, floors, 3, 0.5, count=count)
    np.testing.assert_allclose(sizes, np.sort(np.append(want, [0] * count))[::-1][:count], atol=1e-5)
    np.testing.assert_allclose(want.ravel()[places[sizes > 0]], sizes[sizes > 0], atol=1e-5)


@pytest.mark.parametrize(("live", "count"), [(0, 3), (5, 8), (900, 1), (1000, 1000)])
def test_largest_breaks_ties_by_place(call, live, count):
    values = np.random.default_rng(live).integers(-50, 50, (3, 1000)).astype(np.float32)
    values[0, 2] = -np.inf
    want = np.where(np.arange(1000) < live, abs(values), 0)
    sizes, places = call(kernels.largest, values, live, count=count)
    np.testing.assert_array_equal(places, np.argsort(-want, kind="stable")[:, :count])
    np.testing.assert_array_equal(sizes, -np.sort(-want)[:, :count])


@pytest.mark.parametrize(("n", "terms", "live", "width"), [(1, 1, 1, 1), (65, 7, 0, 3), (70, 300, 257, 131)])
def test_characters_their_sums_and_their_correlations(call, n, terms, live, width):
    rng = np.random.default_rng(n)
    members = np.pad(rng.random((terms, n)) < 0.7 / n**0.5, [(0, 0), (0, -n % 32)])
    sets, rows = np.packbits(members, axis=1, bitorder="little").view(np.uint32), words(rng, n, width)
    in_use = (np.arange(terms) < live)[:, None]
    parities = members[:, :n] @ bits(rows) % 2 * in_use
    for dense in False, True:
        np.testing.assert_array_equal(bits(np.asarray(call(kernels.xor_rows, sets, live, rows, dense=dense))), parities)
    chi, c, y = (1 - 2 * parities) * in_use, *(rng.standard_normal(size, np.float32) for size in (terms, 32 * width))
    np.testing.assert_allclose(call(kernels.evaluate, sets, live, rows, c), c @ chi, atol=1e-4)
    np.testing.assert_allclose(call(kernels.correlate, sets, live, rows, y), chi @ y, atol=1e-3)


@pytest.mark.skipif(not dispatch.are_allowed(), reason="about the native kernels")
def test_wrong_shapes_and_dtypes_are_errors_and_wild_counts_are_clamped():
    assert native.is_ready()
    hashes, c, live, labels, size, width = pool(0, 32, 32)[0]
    for kernel, arguments in [
        (kernels.transform, [np.ones(12, np.float32)]),
        (kernels.transform, [np.ones(16, np.int32)]),
        (kernels.coset_gradient, [hashes[:, :3], c, live, labels, size, width]),
        (kernels.coset_gradient, [hashes, c[1:], live, labels, size, width]),
        (kernels.coset_spectra, [hashes, c, live, labels[:, 1:], size, width]),
        (kernels.coset_spectra, [hashes, c, live, labels.astype(np.float32), size, width]),
        (kernels.evaluate, [hashes, live, hashes, c[1:]]),
        (kernels.correlate, [hashes, live, hashes, c]),
    ]:
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="needs|dtype"):
            jax.block_until_ready(jax.jit(kernel.native)(*arguments))
    step = jax.jit(kernels.coset_gradient.native)
    np.testing.assert_array_equal(step(hashes, c, 2**30, labels, 2**30, width), step(hashes, c, 40, labels, 32, width))
    assert not step(hashes, c, -5, labels, -5, width).any()
