"""Queries from the host, where the tree functions do their work."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.asking import Asker
from jaxfourier.core.bits import pack
from jaxfourier.core.sizes import power_below
from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import WORD, words_for
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.inputs import Chances, chances_of, draw_words

USUAL_BATCH, _LARGEST_BATCH = 1024, 8192
_FEWEST_BATCHES = 128  # in a budget, so that little of it goes to filling up batches
_BITS_IN_FLIGHT = 1 << 24
_BITS_KEPT = 1 << 24


class Sampler(Asker):
    """An asker with a budget, for points packed on the `variables` that the oracle may read, numbered from 0.

    Every call of the oracle has the same size, since each new size would compile again.
    """

    def __init__(
        self, key: Array, oracle: Oracle, budget: int, bound: float | None = None, repeats: int = 0, p: Chances = None
    ) -> None:
        super().__init__(key, oracle, bound, repeats=repeats)
        self.budget = budget
        self.variables = variables_read(oracle)
        self.p = chances_of(p, self.variables)
        self.batch = max(power_below(min(budget / _FEWEST_BATCHES, _BITS_IN_FLIGHT / oracle.n, _LARGEST_BATCH)), WORD)
        self.rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        self.first_answers: list[tuple[np.ndarray, np.ndarray]] = []  # for a run that is stopped

    @property
    def k(self) -> int:
        return len(self.variables)

    @property
    def left(self) -> int:
        """The queries that remain, in whole batches."""
        return (self.budget - self.queries) // self.batch * self.batch

    @property
    def asked(self) -> int:
        """The queries that have reached the oracle."""
        return self.queries

    def draw(self, count: int) -> np.ndarray:
        """New points from the inputs' distribution."""
        if self.p is None:
            return self.rng.integers(1 << WORD, size=(self.k, words_for(count)), dtype=np.uint32)
        return draw_words(self.rng, self.p, words_for(count))

    def label(self, words: np.ndarray) -> np.ndarray:
        """The values at whole batches of points, packed as [variables, words]."""
        batches = np.hsplit(words, words.shape[1] // words_for(self.batch))
        assert len(batches) * self.batch <= self.left
        return np.concatenate([self._label(batch) for batch in batches])

    def _label(self, words: np.ndarray) -> np.ndarray:
        # A small table is asked point by point, so that all sizes share one program.
        size, grain = (USUAL_BATCH, 1) if self.budget == self.batch < USUAL_BATCH else (self.batch, self.batch)
        points = np.zeros((self.oracle.n, words_for(size)), np.uint32)
        points[self.variables, : words.shape[1]] = words
        labels = np.asarray(self.ask(Points(jnp.asarray(points), size), self.batch, grain))[: self.batch]
        if self.batch >= WORD and self.queries * max(self.k, 256) <= _BITS_KEPT:
            self.first_answers.append((words.copy(), pack(labels < 0)))
        return labels


def variables_read(oracle: Oracle) -> np.ndarray:
    read = oracle.reads()
    return read if len(read) else np.zeros(1, int)
