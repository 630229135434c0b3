"""The subcube program, in each implementation, against plain recursion and against its definition."""

import functools

import numpy as np
import pytest

from jaxfourier.kernels import native as compiled
from jaxfourier.kernels import subcubes
from jaxfourier.kernels.subcubes import native, plain
from jaxfourier.trees import subcubes as reading
from jaxfourier.trees.nested import count_leaves

LANES = {"baseline": 4, "avx2": 8, "avx512": 16}


@pytest.fixture(params=["plain", *LANES])
def implementation(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setenv("JAXFOURIER_KERNELS", "plain")
        yield
        return
    compiled.library().jaxfourier_limit_lanes(LANES[request.param])
    yield
    compiled.library().jaxfourier_limit_lanes(16)


def by_recursion(weights, leaves):
    @functools.cache
    def best(points, leaves):
        options = [weights[:, points].sum(1).min()]
        for i in range(weights.shape[1].bit_length() - 1):
            low, high = (tuple(x for x in points if x >> i & 1 == bit) for bit in (0, 1))
            options += [best(low, a) + best(high, leaves - a) for a in range(1, leaves) if low and high]
        return min(options)

    return [best(tuple(range(weights.shape[1])), size) for size in range(1, min(leaves, weights.shape[1]) + 1)]


def random_weights(seed, k, tables, scale):
    """Counts up to `scale`, or with no scale, fractions of very different sizes."""
    rng, shape = np.random.default_rng(seed), (2, 1 << k, tables)
    return rng.integers(scale + 1, size=shape) if scale else rng.random(shape) ** 8


@pytest.mark.parametrize("scale", [0, 1, 37, 10_000, 10**10])
def test_the_least_mistakes_are_those_of_a_recursion(implementation, scale):
    for k, leaves in (0, 3), (1, 1), (3, 20), (4, 3), (4, 6):
        weights = random_weights(k, k, 3, scale)
        expected = np.transpose([by_recursion(weights[..., table], leaves) for table in range(3)])
        np.testing.assert_allclose(
            subcubes.least_mistakes(weights, leaves), expected, subcubes.rounding(k) * (not scale)
        )


@pytest.mark.parametrize("scale", [0, 1, 300, 10**6])
def test_every_layer_is_as_defined(implementation, scale, monkeypatch):
    monkeypatch.setattr(native, "_MOST_IN_A_CALL", 1 << 20)
    for k, leaves, tables in (9, 12, 1), (10, 4, 1), (7, 200, 2), (6, 5, 37), (2, 4, 300):
        weights = random_weights(k, k, tables, scale)
        for found, expected in zip(
            subcubes.solve_layers(weights, leaves), plain.solve_layers(weights, leaves), strict=True
        ):
            np.testing.assert_allclose(found, expected, subcubes.rounding(k) * (not scale))


def test_a_batch_is_solved_in_groups_with_the_same_results(implementation, monkeypatch):
    monkeypatch.setattr(native, "_CELLS_IN_CACHE", 1 << 15)
    weights = random_weights(0, 6, 23, 1)
    assert np.array_equal(subcubes.least_mistakes(weights, 8), plain.solve_layers(weights, 8)[0][:, 0, 0])


@pytest.mark.parametrize("scale", [0, 3])
@pytest.mark.parametrize("cells_kept", [1, 1 << 20])
def test_each_tree_makes_the_mistakes_of_its_size(scale, cells_kept, monkeypatch):
    def label(tree, x):
        return tree if isinstance(tree, int) else label(tree[1 + (x >> tree[0] & 1)], x)

    monkeypatch.setattr(reading, "_CELLS_KEPT", cells_kept)
    weights = random_weights(1, 6, 1, scale)[..., 0]
    best = reading.BestTrees(weights, 12)
    for leaves, mistakes in enumerate(best.mistakes, 1):
        tree = best.tree(leaves)
        assert count_leaves(tree) <= leaves
        assert sum(weights[int(label(tree, x) > 0), x] for x in range(64)) == pytest.approx(mistakes, 1e-5)
