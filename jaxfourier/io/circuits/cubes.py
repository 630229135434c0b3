"""Questions about lists of cubes. A cube is a row of +1 (bit 0), -1 (bit 1) and 0 (either)."""

import numpy as np

_MOST_CELLS = 10**9  # of work on one question: about ten seconds
_CELLS_PER_SPLIT = 4000  # what NumPy's calls cost, however small their arrays
_LARGEST_TABLE = 16  # inputs: up to here, marking every point is quicker than splitting


def cover_everything(cubes: np.ndarray) -> bool:
    """Whether every point lies in some cube, by Shannon expansion."""
    waiting, work = [cubes], _Work()
    while waiting:
        cubes = work.on(waiting.pop())
        sizes = np.count_nonzero(cubes, axis=1)
        if (sizes == 0).any():
            continue
        if np.exp2(-sizes.astype(float)).sum() < 1 - 1e-9:
            return False
        cubes = cubes[:, cubes.any(0)]
        if cubes.shape[1] <= _LARGEST_TABLE:
            if not _marked(cubes).all():
                return False
            continue
        binate = (cubes > 0).any(0) & (cubes < 0).any(0)
        if not binate.all():  # an input with one sign can be set so as to miss every cube that reads it
            waiting.append(cubes[~cubes[:, ~binate].any(1)])
            continue
        column = int(np.count_nonzero(cubes, axis=0).argmax())
        waiting += [_cofactor(cubes, column, sign) for sign in (1, -1)]
    return True


def shared_point(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """A point that lies in a cube of each list, if there is one."""
    waiting, work = [(first, second)], _Work()
    while waiting:
        first, second = map(work.on, waiting.pop())
        if len(first) == 0 or len(second) == 0:
            continue
        parted = (first > 0).sum(0) * (second < 0).sum(0) + (first < 0).sum(0) * (second > 0).sum(0)
        if 4 * parted.max() >= len(first) * len(second) > _CELLS_PER_SPLIT:  # a split rules out many pairs at once
            column = int(parted.argmax())
            waiting += [(first[first[:, column] != s], second[second[:, column] != s]) for s in (1, -1)]
            for sign, pair in zip((-1, 1), waiting[-2:], strict=True):
                pair[0][:, column] = pair[1][:, column] = sign
            continue
        for cube in first:
            if (meets := (work.on(second) * cube >= 0).all(1)).any():
                return np.where(cube + second[meets.argmax()] < 0, -1, 1)
    return None


def _cofactor(cubes: np.ndarray, column: int, sign: int) -> np.ndarray:
    return np.delete(cubes[cubes[:, column] != -sign], column, axis=1)


def _marked(cubes: np.ndarray) -> np.ndarray:
    table, index = np.zeros((2,) * cubes.shape[1], bool), {1: 0, -1: 1, 0: slice(None)}
    for cube in cubes.tolist():
        table[tuple(index[sign] for sign in cube)] = True  # type: ignore[index]
    return table


class _Work:
    def __init__(self) -> None:
        self.cells = 0

    def on(self, cubes: np.ndarray) -> np.ndarray:
        self.cells += cubes.size + _CELLS_PER_SPLIT
        if self.cells > _MOST_CELLS:
            raise ValueError(
                "its rows are too many to check that they give each point one value: if they do, say `.type f`"
            )
        return cubes
