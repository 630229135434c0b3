"""Sets that may explain a residual. Each search is a matrix product or a transform, of bounded cost."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.cube import set_at, transform
from jaxfourier.regression.design import Design, Set, influences, largest, members_of, signs

_NEARBY_WORK = 1e10  # multiplications in one round
_CHEAP_WORK = 1e9
_DISTANT_WORK = 1e10  # for one degree, unless the pairs alone take more
_CHARACTER_WORK = 64  # making a character takes about as long as this many multiplications with it
_GLANCE_ROWS = 8192
_FEWEST_ROWS = 256  # on fewer, a search of many sets finds only chance
_STALE = 0.5  # a whole degree is scanned again once the residual's squares fall to this share
_PARENTS_PER_BLOCK = 512
_CUBE_VARIABLES, _LARGE_CUBE_VARIABLES = 14, 18


class Proposer:
    def __init__(self, design: Design, degree: int | None) -> None:
        self.design, self.degree = design, degree or design.n
        self.visits: Counter[Set] = Counter()
        self.scanned: dict[tuple[int, int], tuple[float, list[Set]]] = {}  # the residual's squares then, and the finds

    def nearby(self, terms: Terms, residual: np.ndarray, count: int) -> list[Set]:
        """The best sets that add, drop or swap one variable of a term, and the best among the influential variables."""
        design = self.design
        held = sorted(terms, key=lambda members: -abs(terms[members]))
        parents = held + [members[:at] + members[at + 1 :] for members in held for at in range(len(members))]
        if design.rows * design.n**2 <= _CHEAP_WORK:
            parents += [(i,) for i in range(design.n)]
        parents = sorted(dict.fromkeys(parents), key=lambda members: self.visits[members])[: self._affordable]
        self.visits.update(parents)
        return _children(design, members_of(parents), residual, count) + self._in_cube(terms, residual, count)

    def distant(self, terms: Terms, residual: np.ndarray, count: int) -> Iterator[list[Set]]:
        """Ever dearer searches for terms that have no neighbour in the model: products, all pairs, all triples..."""
        if self.degree == 1:
            return
        design, squares = self.design, float(residual @ residual)
        held = sorted(terms, key=lambda members: -abs(terms[members]))
        products = [tuple(sorted(set(a) ^ set(b))) for a, b in itertools.combinations(held[:48], 2)]
        products = [members for members in dict.fromkeys(products) if members not in self.visits][: self._affordable]
        self.visits.update(products)
        if products:
            scores = np.abs(design.correlate(products, residual))
            best = [products[at] for at in largest(scores, count)]
            yield best + _children(design, members_of(products), residual, count)
        for scan in _scans(design.rows, design.n, self.degree):
            if scan not in self.scanned or squares < _STALE * self.scanned[scan][0]:
                degree, rows = scan
                part = design if rows == design.rows else Design(design.bits[:rows])
                found = _children(part, _all_sets(design.n, degree - 1), residual, 4 * count, ascending=True)
                self.scanned[scan] = squares, found
            yield self.scanned[scan][1]

    @property
    def _affordable(self) -> int:
        """How many parents one round can try."""
        return max(int(_NEARBY_WORK / (self.design.rows * (self.design.n + _CHARACTER_WORK))), 32)

    def _in_cube(self, terms: Terms, residual: np.ndarray, count: int) -> list[Set]:
        size = _LARGE_CUBE_VARIABLES if self.design.rows > 4096 else _CUBE_VARIABLES
        variables = sorted(largest(influences(terms, self.design.n), size).tolist())
        table = np.bincount(self.design.table_index(variables), residual, 1 << len(variables))
        return [set_at(index, variables) for index in largest(np.abs(transform(table)), count // 2).tolist()]


def _scans(rows: int, n: int, highest: int) -> list[tuple[int, int]]:
    """The degrees whose sets can all be tried, each with the number of rows that it can afford."""
    work, scans = max(_DISTANT_WORK, 1.2 * rows * n**2), []
    for degree in range(2, min(n, highest) + 1 if n > _CUBE_VARIABLES else 0):
        parents = math.comb(n, degree - 1)
        affordable = min(rows, int(work / (math.comb(n, degree) + _CHARACTER_WORK * parents)))
        if affordable < min(rows, _FEWEST_ROWS) or parents > work / 1e5:
            break
        scans.append((degree, affordable))
    glances = [(degree, min(some, _GLANCE_ROWS)) for degree, some in scans]
    return list(dict.fromkeys(glances + scans))


def _all_sets(n: int, degree: int) -> np.ndarray:
    """Ordered by their last variable."""
    descending = itertools.chain.from_iterable(itertools.combinations(range(n - 1, -1, -1), degree))
    return np.fromiter(descending, np.intp).reshape(-1, degree)[::-1, ::-1]


def _children(
    design: Design, parents: np.ndarray, residual: np.ndarray, count: int, *, ascending: bool = False
) -> list[Set]:
    """The sets one variable from a parent that correlate best with the residual.

    With `ascending`, parents are ordered by their last variable, and need only the variables after it.
    """
    # Centred and scaled, so that a variable that is rarely set competes fairly.
    means = design.means.astype(np.float32)
    scales = 1 / np.sqrt(np.maximum(1 - means**2, 1 / design.rows))

    def weighted(tile: slice, first: int) -> np.ndarray:
        x = signs(design.bits[tile, first:], np.float32)
        x -= means[first:]
        x *= residual[tile, None].astype(np.float32)
        return x

    tiles = list(design.tiles())
    only = weighted(tiles[0], 0) if len(tiles) == 1 else None
    best, places = np.zeros(0, np.float32), np.zeros(0, np.intp)
    for start in range(0, len(parents), _PARENTS_PER_BLOCK):
        block = parents[start : start + _PARENTS_PER_BLOCK]
        first = int(block[0, -1]) if ascending else 0
        scores: np.ndarray = np.zeros((len(block), design.n - first), np.float32)
        for tile in tiles:
            x = weighted(tile, first) if only is None else only[:, first:]
            scores += design.characters(block, tile, np.float32) @ x
        scores = np.abs(scores) * scales[first:]
        better = np.flatnonzero(scores > (best[-1] if len(best) == count else 0))
        row, column = np.divmod(better, scores.shape[1])
        best = np.append(best, scores.ravel()[better])
        places = np.append(places, (start + row) * design.n + first + column)
        kept = largest(best, count)
        best, places = best[kept], places[kept]
    return [_toggled(parents[place // design.n].tolist(), place % design.n) for place in places.tolist()]


def _toggled(members: Sequence[int], variable: int) -> Set:
    return tuple(sorted((set(members) ^ {variable}) - {-1}))
