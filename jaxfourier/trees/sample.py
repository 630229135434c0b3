"""Labelled random points, bit-sliced on the host, and what they say about a subcube."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from jaxfourier.core.bits import pack, unpack
from jaxfourier.core.programs import program
from jaxfourier.core.sizes import round_up
from jaxfourier.core.watching import Purpose, asking_for
from jaxfourier.kernels.bits import WORD
from jaxfourier.proofs.measuring import MOST_SAMPLES, Measured, Tally
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.frontier import Frontier
from jaxfourier.trees.nested import Nested, says_minus

Cube = frozenset[tuple[int, int]]  # the fixed variables, each with its bit
WHOLE: Cube = frozenset()
_WORDS_IN_CACHE = 1 << 16
_USUAL_SAMPLES = 1 << 18
_POINTS_AT_ONCE = 1 << 16


def halves(cube: Cube, variable: int) -> tuple[Cube, Cube]:
    return cube | {(variable, 0)}, cube | {(variable, 1)}


def ones(words: np.ndarray) -> np.ndarray:
    pairs = words.view(np.uint64) if words.shape[-1] % 2 == 0 and words.flags.c_contiguous else words  # half the work
    return np.bitwise_count(pairs).sum(-1, dtype=np.uint32).astype(np.int64)


@dataclass(frozen=True)
class Sample:
    words: np.ndarray  # [variables, words]
    minus: np.ndarray  # [words]: where the label is -1

    @staticmethod
    def draw(sampler: Sampler, count: int) -> "Sample":
        """At least `count` new points, in whole batches."""
        words = sampler.draw(round_up(count, sampler.batch))
        return Sample(words, pack(sampler.label(words) < 0))

    @staticmethod
    def joined(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Sample":
        return Sample(*map(np.hstack, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return WORD * len(self.minus)

    def errors(self, tree: Nested) -> np.ndarray:
        """Where the tree is wrong, packed."""
        return says_minus(tree, self.words) ^ self.minus

    def counts(self, cube: Cube) -> tuple[int, int]:
        """How many of the cube's labels are +1, and how many -1."""
        inside = self._inside(cube)
        minus = int(ones(inside & self.minus))
        return int(ones(inside)) - minus, minus

    def gains(self, cube: Cube) -> np.ndarray:
        """For each variable, how far splitting the cube on it lowers the sum of squared errors. CART ranks by this."""
        inside, (plus, minus) = self._inside(cube), self.counts(cube)
        blocks = np.array_split(self.words, 1 + self.words.size // _WORDS_IN_CACHE)
        high, high_minus = (np.hstack([ones(b & mask) for b in blocks]) for mask in (inside, inside & self.minus))
        total = plus + minus
        surplus = high_minus - high * (minus / max(total, 1))
        return surplus**2 * total / np.maximum(high * (total - high), 1)

    def table(self, cube: Cube, variables: np.ndarray) -> np.ndarray:
        """The cube's counts of +1 and of -1 at each value of a few variables, as [2, 2**k]."""
        index = np.zeros(self.size, np.min_scalar_type((2 << len(variables)) - 1))
        for row in self.minus, *self.words[variables[::-1]]:
            index += index
            index |= unpack(row)
        inside = unpack(self._inside(cube))
        return np.bincount(index.compress(inside), minlength=2 << len(variables)).reshape(2, -1)

    def _inside(self, cube: Cube) -> np.ndarray:
        return inside(self.words, cube)


def inside(words: np.ndarray, cube: Cube) -> np.ndarray:
    """Which of the packed points lie in the cube."""
    found = ~np.zeros_like(words[0])
    for variable, bit in cube:
        found &= words[variable] if bit else ~words[variable]
    return found


@asking_for(Purpose.MEASURING)
def measure_all(sampler: Sampler, frontier: Frontier, count: int, delta: float) -> tuple[Frontier, Measured]:
    """The errors of all its trees on `count` new points, in whole batches, and the interval of the largest tree's."""
    count -= count % sampler.batch
    errors = np.zeros(len(frontier.roots), np.int64)
    for first in range(0, count, _POINTS_AT_ONCE):
        sample = Sample.draw(sampler, min(count - first, _POINTS_AT_ONCE))
        errors += ones(frontier.says_minus(sample.words, sampler.variables) ^ sample.minus)
    return frontier.with_errors(errors / count), from_counts(int(errors[-1]), count, delta)


def from_counts(errors: int, samples: int, delta: float) -> Measured:
    counts: Any = np.int32(samples), np.int32(errors), np.float32(2 * errors)
    most = _USUAL_SAMPLES if samples <= _USUAL_SAMPLES else MOST_SAMPLES  # each compiles once
    return program(_measured)(most, Tally(*counts), np.float32(delta))


def _measured(most: int, tally: Tally, delta: Array) -> Measured:
    return tally.measured(delta, most)
