"""Queries from the host, where the tree functions do their work."""

import jax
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
_BATCHES_IN_A_CALL = 8  # of a compiled oracle, for which a call costs more than a batch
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
        assert words.shape[1] // words_for(self.batch) * self.batch <= self.left
        step = words_for(self.batch) * (_BATCHES_IN_A_CALL if self.oracle.traceable else 1)
        return np.concatenate([self._label(words[:, at : at + step]) for at in range(0, words.shape[1], step)])

    def _label(self, words: np.ndarray) -> np.ndarray:
        count = words.shape[1] // words_for(self.batch) * self.batch
        if self.budget == self.batch < USUAL_BATCH:  # a small table goes point by point, so all sizes share a program
            size, grain = USUAL_BATCH, 1
        else:
            size, grain = self.batch * (_BATCHES_IN_A_CALL if self.oracle.traceable else 1), self.batch
        points = np.zeros((self.oracle.n, words_for(size)), np.uint32)
        points[self.variables, : words.shape[1]] = words
        labels = np.asarray(self.ask(Points(points, size), count, grain))[:count]  # type: ignore[arg-type]
        if self.batch >= WORD and self.queries * max(self.k, 256) <= _BITS_KEPT:
            self.first_answers.append((words.copy(), pack(labels < 0)))
        return labels


def variables_read(oracle: Oracle) -> np.ndarray:
    read = oracle.reads()
    return read if len(read) else np.zeros(1, int)
