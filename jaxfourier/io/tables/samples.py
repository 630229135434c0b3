"""From a table's cells to points and labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from jaxfourier.io.notices import notify, some
from jaxfourier.io.tables.cells import Cells, Column, read_cells
from jaxfourier.io.tables.header import split_header
from jaxfourier.io.tables.values import (
    BITS,
    SIGNS,
    Levels,
    canonical,
    is_missing,
    is_number,
    levels_of,
    spellings,
    to_numbers,
    to_signs,
)
from jaxfourier.io.targets import choose_target


@dataclass(frozen=True, repr=False, eq=False)
class Samples:
    """Measured points: `x` is `[m, n]` of +1 and -1, `y` is `[m]`, and `names` names the inputs, or is None.

    `levels` has, for each input, the value that became +1 and the value that became -1. `label_levels` is
    the same for a two-valued label, and None for a real one.
    """

    x: np.ndarray
    y: np.ndarray
    names: tuple[str, ...] | None
    levels: tuple[Levels, ...] | None
    label_levels: Levels | None

    def __repr__(self) -> str:
        return f"Samples(rows={len(self.y):,}, n={self.x.shape[1]})"


@dataclass(frozen=True)
class Table:
    header: list[str] | None
    cells: Cells

    @staticmethod
    def read(path: Path) -> "Table":
        table = Table(*split_header(read_cells(path)))
        if len(table.cells.columns) < 2:
            raise ValueError(
                "it has one column, and needs inputs and a label: separate them by commas, semicolons or tabs"
            )
        repeated = [name for name, count in Counter(table.header or ()).items() if name and count > 1]
        if repeated:
            raise ValueError(f"two columns are named {repeated[0]!r}: give each its own name")
        return table

    @cached_property
    def titles(self) -> list[str]:
        """How a message names each column."""
        names = self.header or [""] * len(self.cells.columns)
        return [repr(name[:60]) if name else f"at index {index}" for index, name in enumerate(names)]

    def label_column(self, target: int | str | None) -> int:
        names = self.header or [""] * len(self.cells.columns)
        if target is None:
            return next((i for i, name in enumerate(names) if name.casefold() == "target"), len(names) - 1)
        return choose_target(names, target, "column")

    def samples(self, target: int | str | None) -> Samples:
        label = self.label_column(target)
        cells = self._measured(label)
        if target is None and not _is_measurement(cells.columns[label]) and self.titles[label].casefold() != "'target'":
            for column, title in zip(cells.columns, self.titles, strict=True):
                if _is_measurement(column):
                    raise ValueError(
                        f"the last column is {self.titles[label]}, but the column {title} looks more like a label: "
                        "choose one as the target"
                    )
        inputs = self._inputs(cells, [i for i in range(len(cells.columns)) if i != label])
        levels = {i: levels_of(spelled) for i, spelled in inputs.items()}
        x = np.stack([to_signs(cells.columns[i], inputs[i], levels[i]) for i in inputs], axis=1)
        self._skip_others(cells, x, [i for i in range(len(cells.columns)) if i != label and i not in inputs])
        y, label_levels = _labels(cells, label, self.titles[label], SIGNS if SIGNS in levels.values() else BITS)

        chosen = [
            f"{self.titles[i]}, {pair[0]!r}"
            for i, pair in [*levels.items(), (label, label_levels)]
            if pair not in (BITS, SIGNS, None)
        ]
        if chosen:
            listing = "; ".join(chosen[:30]) + "; ..." * (len(chosen) > 30)
            notify(f"Of each pair of values, the first in sorted order is bit 0, which is +1. In {listing}.")
        names = self.header and tuple(self.header[i] or f"x{place}" for place, i in enumerate(inputs))
        return Samples(x, y, names or None, tuple(levels.values()), label_levels)

    def _measured(self, label: int) -> Cells:
        column = self.cells.columns[label]
        is_sign = "+" in column.texts[:8]  # then "-" is a value, and not a gap
        missing = np.array([is_missing(text) and not (is_sign and text == "-") for text in column.texts])[column.codes]
        if missing.all():
            raise ValueError(f"the label, the column {self.titles[label]}, has no values: choose another as the target")
        if not missing.any():
            return self.cells
        line = self.cells.lines[missing][0]
        notify(f"Rows with no label are unmeasured, and skipped: {missing.sum():,}, the first on line {line}.")
        return self.cells[~missing]

    def _inputs(self, cells: Cells, candidates: Sequence[int]) -> dict[int, list[str]]:
        """The two-valued columns, with the canonical form of each of their texts."""
        spelled = {i: spellings(cells.columns[i]) or [] for i in candidates}
        inputs = {i: texts for i, texts in spelled.items() if len(set(texts)) == 2}
        for i, texts in inputs.items():
            if any(is_missing(text) and text not in ("-", "none") for text in texts):
                raise self._not_two_valued(cells, i)
        nearly = [i for i, texts in spelled.items() if len(set(texts)) == 3]
        if nearly and not inputs:  # as when a row of totals ends the table
            raise self._not_two_valued(cells, nearly[0])
        if not inputs:
            raise ValueError("no column has exactly two values, so there are no inputs (n = 0): check the separators")
        return inputs

    def _skip_others(self, cells: Cells, x: np.ndarray, others: Sequence[int]) -> None:
        for i in others:
            column, spelled = cells.columns[i], spellings(cells.columns[i])
            if spelled and len(set(spelled)) == 1:
                notify(f"The column {self.titles[i]} never changes, so it is skipped.")
            elif _is_measurement(column):
                notify(f"The column {self.titles[i]} is another measurement, not an input, so it is skipped.")
            elif _identifies_rows(column, x):
                notify(f"The column {self.titles[i]} only identifies rows, so it is skipped.")
            else:
                raise self._not_two_valued(cells, i)

    def _not_two_valued(self, cells: Cells, index: int) -> ValueError:
        column, title = cells.columns[index], self.titles[index]
        gaps = np.array([is_missing(text) and text != "-" for text in column.texts], bool)[column.codes]
        if gaps.any():
            return ValueError(
                f"line {cells.lines[gaps][0]} has no value in the column {title}: fill it in, or delete the row"
            )
        by_count = np.argsort(-np.bincount(column.codes), kind="stable")
        line = cells.lines[column.codes == by_count[-1]][0]
        return ValueError(
            f"the column {title} has {len(by_count):,} values ({some(column.texts[by_count].tolist())}; the rarest is "
            f"on line {line}), and an input must have two: mend it, split it into two-valued columns, or delete it"
        )


def _labels(cells: Cells, index: int, title: str, convention: Levels) -> tuple[np.ndarray, Levels | None]:
    """Signs if the column holds bits, signs or a pair of words, and otherwise its numbers."""
    column = cells.columns[index]
    spelled = spellings(column) or []
    levels = next((pair for pair in (convention, BITS, SIGNS) if spelled and set(spelled) <= set(pair)), None)
    if not levels and len(set(spelled)) == 2 and not any(map(is_number, spelled)):
        levels = levels_of(spelled)
    if levels:
        return to_signs(column, spelled, levels).astype(float), levels
    return to_numbers(column, cells.lines, cells.delimiter, title), None


def _is_measurement(column: Column) -> bool:
    texts = [text for text in column.texts[:100] if not is_missing(text)]
    varied = len(column.texts) > max(2, min(len(column.codes) // 4, 100))
    return (
        varied
        and all(map(is_number, texts))
        and any(not canonical(text).lstrip("-").isdigit() for text in texts if not text.isdigit())
    )


def _identifies_rows(column: Column, x: np.ndarray) -> bool:
    """Whether each row, or else each point, has a value of its own."""
    if len(column.texts) == len(x):
        return True
    one_row_of = np.zeros(len(column.texts), int)
    one_row_of[column.codes] = np.arange(len(x))
    points = np.packbits(x < 0, axis=1)
    each = points[one_row_of]
    return len(each) > 3 and np.array_equal(each[column.codes], points) and len(np.unique(each, axis=0)) == len(each)
