"""Points on the host, and products with their characters, a tile at a time so that memory is linear in the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfourier.fourier.attributions import Terms, shift_variables

Set = tuple[int, ...]
_ROWS_PER_TILE = 2048


@dataclass(frozen=True, eq=False)
class Design:
    """`bits` is `[rows, n]`, True where x is -1."""

    bits: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.bits)

    @property
    def n(self) -> int:
        return self.bits.shape[1]

    @cached_property
    def means(self) -> np.ndarray:
        return 1 - 2 * self.bits.mean(0)

    @cached_property
    def _packed(self) -> np.ndarray:
        """A row of bytes for each variable, and a row of zeros for the padding of `members_of`."""
        return np.pad(np.packbits(np.ascontiguousarray(self.bits.T), axis=1), [(0, 1), (0, 0)])

    def tiles(self) -> Iterator[slice]:
        return (slice(at, min(at + _ROWS_PER_TILE, self.rows)) for at in range(0, self.rows, _ROWS_PER_TILE))

    def characters(self, members: np.ndarray, tile: slice, dtype: type = np.float64) -> np.ndarray:
        """`[sets, rows of the tile]` of +1 and -1."""
        packed = self._packed[:, tile.start // 8 : -(-tile.stop // 8)]
        odd = packed[members[:, 0]]
        for column in members.T[1:]:
            odd ^= packed[column]
        return signs(np.unpackbits(odd, axis=1, count=tile.stop - tile.start), dtype)

    def products(self, sets: Sequence[Set], centres: np.ndarray, tile: slice) -> np.ndarray:
        """`[sets, rows of the tile]` of the products of `x_i - centres[i]`."""
        if not centres.any():
            return self.characters(members_of(sets), tile)
        members, x = members_of(sets), np.ones((self.n + 1, tile.stop - tile.start))
        x[:-1] = signs(self.bits[tile]).T - centres[:, None]
        products = x[members[:, 0]]
        for column in members.T[1:]:
            products *= x[column]
        return products

    def matrix(self, sets: Sequence[Set]) -> np.ndarray:
        return self.characters(members_of(sets), slice(0, self.rows))

    def evaluate(self, terms: Terms) -> np.ndarray:
        members, coefficients = members_of(list(terms)), np.array(list(terms.values()))
        return np.concatenate([coefficients @ self.characters(members, tile) for tile in self.tiles()])

    def correlate(self, sets: Sequence[Set], values: np.ndarray) -> np.ndarray:
        members = members_of(sets)
        return np.sum([self.characters(members, tile) @ values[tile] for tile in self.tiles()], axis=0)

    def gram(self, left: Sequence[Set], right: Sequence[Set], weights: np.ndarray) -> np.ndarray:
        """`sum_x weights[x] * chi_S(x) * chi_T(x)`. With small integer weights, float32 is exact in a tile."""
        dtype = np.float32 if np.array_equal(weights, np.minimum(np.round(weights), 256)) else np.float64
        total, lefts, rights = np.zeros((len(left), len(right))), members_of(left), members_of(right)
        for tile in self.tiles():
            weighted = self.characters(rights, tile, dtype) * weights[tile].astype(dtype)
            total += self.characters(lefts, tile, dtype) @ weighted.T
        return total

    def table_index(self, variables: Sequence[int]) -> np.ndarray:
        return self.bits[:, variables] @ (1 << np.arange(len(variables)))


def signs(bits: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    return (1 - 2 * bits.view(np.int8)).astype(dtype)


def members_of(sets: Sequence[Set]) -> np.ndarray:
    """A row of variables for each set, padded with -1."""
    width = max(max(map(len, sets), default=0), 1)
    return np.array([members + (-1,) * (width - len(members)) for members in sets], np.intp).reshape(-1, width)


def uncentred(terms: Terms, centres: np.ndarray, most: int = 1 << 22) -> Terms:
    """Fourier terms, from the coefficients of products of `x_i - centres[i]`. Empty if there are more than `most`."""
    return shift_variables(terms, {i: -float(centres[i]) for i in np.flatnonzero(centres).tolist()}, most) or {}


def influences(terms: Terms, n: int) -> np.ndarray:
    members = members_of(list(terms))
    weights = np.repeat(np.square(list(terms.values())), members.shape[1])
    return np.bincount(members.ravel() + 1, weights, n + 1)[1:]


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The flat indices of the `count` largest values, largest first."""
    values = values.ravel()
    some = np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]


def distinct_rows(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return first, which
