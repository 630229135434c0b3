"""How far a table's rows go from their consensus, where they keep near it, as in a library of few mutations."""

from dataclasses import dataclass

import numpy as np

from jaxfourier.core.notices import notify

_CHANCE = 1e-4
_AT_THE_LIMIT = 0.1  # of the rows: a limit by design has many at it, where a mere tail has few


@dataclass(frozen=True)
class Reach:
    """No row differs from the levels `consensus` in more than `farthest` factors."""

    consensus: tuple[int, ...]
    farthest: int

    @staticmethod
    def of(places: np.ndarray) -> "Reach | None":
        """None unless the rows keep within a limit, as rows drawn uniformly would not have."""
        consensus, distances, chances = [], np.zeros(len(places), np.int32), np.ones(1)
        for column in np.ascontiguousarray(places.T):
            counts = np.bincount(column, minlength=2)
            consensus.append(int(counts.argmax()))
            # A row does not vote on the consensus that it is compared with.
            distances += (column != consensus[-1]) | (np.diff(np.sort(counts))[-1] < 2)
            stays = 1 / np.count_nonzero(counts)
            chances = np.convolve(chances, [stays, 1 - stays])
        farthest, usual = distances.max(), chances @ np.arange(len(chances))
        limited = farthest <= usual / 2 or (farthest <= usual + 1e-9 and np.mean(distances == farthest) > _AT_THE_LIMIT)
        if not limited or chances[: farthest + 1].sum() ** len(places) > _CHANCE:
            return None
        return Reach(tuple(consensus), int((places != consensus).sum(1).max()))

    def beyond(self, places: np.ndarray) -> np.ndarray:
        """Which rows lie farther out. It says so if any do."""
        distances = (places != self.consensus).sum(1)
        if (outside := distances > self.farthest).any():
            notify(
                f"{outside.sum():,} of {len(outside):,} rows lie outside what was measured: they have up to "
                f"{distances.max()} changes (mutations) from the consensus, and the table had at most {self.farthest}. "
                "Their predictions are extrapolations, to which R2 does not apply."
            )
        return outside
