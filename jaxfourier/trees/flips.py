"""Which variables matter, from flipping each. Under biased inputs, a polynomial of the uniform cube is no guide."""

import numpy as np

from jaxfourier.core.bits import WORD, pack
from jaxfourier.core.sizes import round_up
from jaxfourier.trees.asking import Sampler
from jaxfourier.trees.sample import WHOLE, Cube, inside, ones

_BATCHES_AT_ONCE = 8
_STANDARD_ERRORS = 2  # by which a rate must clear the floor
_TIE_BREAK = 1e-3  # of a rate that does not: it still ranks variables that all matter equally, or not at all


class Flips:
    """Points from the inputs' distribution, and whether flipping each variable there changes the label.

    Each round drops half of the variables, down to `finalists`, and asks more about the rest.
    """

    def __init__(self, sampler: Sampler, queries: int, finalists: int) -> None:
        p = np.full(sampler.k, 0.5) if sampler.p is None else sampler.p
        self._redrawn = 2 * p * (1 - p)  # the chance that drawing a variable anew flips it
        self._rounds: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # variables, points, and changes
        end = sampler.queries + min(queries, sampler.left) // sampler.batch * sampler.batch
        running = np.arange(sampler.k)
        for rounds_left in range(max((sampler.k // finalists).bit_length(), 1), 0, -1):
            room = (end - sampler.queries) // (WORD * (len(running) + 1))
            if room == 0:
                break
            points = sampler.draw(WORD * max(room // rounds_left, 1))
            self._rounds.append((running, points, _changes(sampler, points, running)))
            ranked = np.argsort(-self.influences(WHOLE)[running], kind="stable")
            running = running[ranked[: max(len(running) // 2, finalists)]]

    def influences(self, cube: Cube, leaves: int = 0) -> np.ndarray:
        """The chance that drawing each variable anew changes the label inside the cube, less what noise does to all."""
        changes, pairs = np.zeros((2, len(self._redrawn)))
        for variables, points, changed in self._rounds:
            here = inside(points, cube)
            changes[variables] += ones(changed & here)
            pairs[variables] += ones(here)
        rates = changes / np.maximum(pairs, 1)
        floor = np.median(rates)
        doubt = _STANDARD_ERRORS * np.sqrt(floor * (1 - floor) / np.maximum(pairs, 1))
        return self._redrawn * (np.maximum(rates - floor - doubt, 0) + _TIE_BREAK * rates)


def _changes(sampler: Sampler, points: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """For each of the variables, where flipping it changes the label, packed like the points."""
    words, batch = points.shape[1], sampler.batch // WORD
    columns = np.arange(round_up(words * (len(variables) + 1), batch))
    labels = []
    for some in np.split(columns, columns[:: _BATCHES_AT_ONCE * batch][1:]):
        asked = points[:, some % words]
        (flipped,) = np.nonzero(some < words * len(variables))
        asked[variables[some[flipped] // words], flipped] ^= ~np.uint32(0)
        labels.append(pack(sampler.label(asked) < 0))
    table = np.concatenate(labels)[: words * (len(variables) + 1)].reshape(-1, words)
    return table[:-1] ^ table[-1]
