"""The best trees themselves, read from the layers of the subcube program."""

import math

import numpy as np

from jaxfourier.kernels.subcubes import rounding, solve_layers
from jaxfourier.kernels.subcubes.layers import children_of, layer_widths
from jaxfourier.trees.nested import Nested, renamed

_CELLS_KEPT = 1 << 21  # deeper subcubes are too many to keep, and each is quickly solved again


class BestTrees:
    """The best trees for one table of `weights`, [2, 2**k], with each number of leaves up to `leaves`."""

    def __init__(self, weights: np.ndarray, leaves: int) -> None:
        self._k = weights.shape[1].bit_length() - 1
        self._leaves = leaves
        self._weights = weights.reshape((2,) * (1 + self._k)).T  # an axis for each variable, then the label's
        self._margins = np.subtract(*weights, dtype=float).reshape((2,) * self._k).T
        self._layers = solve_layers(weights[..., None], leaves, _layers_kept(self._k, leaves))
        self._slack = 2 * rounding(self._k) * (weights.dtype.kind == "f")
        self._found: dict[tuple[int, int, int], Nested] = {}
        self._deeper: dict[tuple[int, int], BestTrees] = {}
        self.mistakes = self._layers[0][:, 0, 0, 0].astype(float)

    def sizes(self) -> list[int]:
        """The numbers of leaves at which a tree errs less than every smaller one."""
        return [1, *(np.flatnonzero(self.mistakes[:-1] > self.mistakes[1:] * (1 + self._slack)) + 2).tolist()]

    def tree(self, leaves: int) -> Nested:
        """The best tree with at most so many leaves. Of several, one with the fewest."""
        return self._subtree(0, 0, 0, 0, leaves)

    def _subtree(self, fixed: int, values: int, rank: int, cell: int, leaves: int) -> Nested:
        """`fixed` and `values` are bit masks over the variables. `rank` and `cell` find that subcube in its layer."""
        curve = self._layers[fixed.bit_count()][:leaves, rank, cell, 0].tolist()
        needed = next(size for size, found in enumerate(curve, 1) if found <= curve[-1] * (1 + self._slack))
        if (fixed, values, needed) not in self._found:
            if needed == 1:
                tree: Nested = 1 if self._margins[self._inside(fixed, values)].sum() >= 0 else -1
            elif fixed.bit_count() + 1 < len(self._layers):
                tree = self._split(fixed, values, rank, cell, needed)
            else:
                tree = renamed(self._solved_again(fixed, values).tree(needed), np.array(self._free(fixed)))
            self._found[fixed, values, needed] = tree
        return self._found[fixed, values, needed]

    def _split(self, fixed: int, values: int, rank: int, cell: int, leaves: int) -> Nested:
        depth = fixed.bit_count()
        ranks, places = (table[rank] for table in children_of(self._k, depth))
        bits = 1 << places
        on_plus = 2 * cell - cell % bits  # the cell's bits, with a 0 put in at the variable's place
        cells = on_plus, on_plus + bits
        low, high = (self._layers[depth + 1][:, ranks, side, 0].astype(float) for side in cells)
        shares = np.arange(max(1, leaves - len(high)), min(leaves - 1, len(low)) + 1)
        totals = low[shares - 1] + high[leaves - shares - 1]
        # Of equal trees, the one whose first question tells most.
        best = np.lexsort([low[0] + high[0], totals.min(0)])[0]
        variable, share = self._free(fixed)[best], int(shares[totals[:, best].argmin()])
        fixed |= 1 << variable
        first = self._subtree(fixed, values, ranks[best], int(cells[0][best]), share)
        second = self._subtree(fixed, values | 1 << variable, ranks[best], int(cells[1][best]), leaves - share)
        return variable, first, second

    def _solved_again(self, fixed: int, values: int) -> "BestTrees":
        if (fixed, values) not in self._deeper:
            weights = self._weights[self._inside(fixed, values)].T.reshape(2, -1)
            self._deeper[fixed, values] = BestTrees(weights, self._leaves - fixed.bit_count())
        return self._deeper[fixed, values]

    def _inside(self, fixed: int, values: int) -> tuple[int | slice, ...]:
        return tuple(values >> i & 1 if fixed >> i & 1 else slice(None) for i in range(self._k))

    def _free(self, fixed: int) -> list[int]:
        return [i for i in range(self._k) if not fixed >> i & 1]


def _layers_kept(k: int, leaves: int) -> int:
    cells = np.cumsum([width * math.comb(k, d) << d for d, width in enumerate(layer_widths(k, leaves))])
    return max(int((cells <= _CELLS_KEPT).sum()), 2)
