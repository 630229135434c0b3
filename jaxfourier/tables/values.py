"""What a cell's text means: a number, or nothing."""

import numpy as np

from jaxfourier.tables.coding.columns import BITS, GROUPED, SIGNS, Column, Levels, as_typed, canonical, is_number

__all__ = ["BITS", "SIGNS", "Levels", "are_bits", "is_measurement", "is_missing", "to_numbers"]
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def is_measurement(column: Column) -> bool:
    """Whether it holds many numbers, and not all whole."""
    texts = [text for text in column.texts[:100] if not is_missing(text)]
    return (
        len(column.texts) > max(2, min(len(column.codes) // 4, 100))
        and all(map(is_number, texts))
        and any(not canonical(text).lstrip("-").isdigit() for text in texts if not text.isdigit())
    )


def to_numbers(column: Column, lines: np.ndarray, delimiter: str, name: str) -> np.ndarray:
    import pandas as pd

    def refuse(wrong: np.ndarray, why: str) -> ValueError:
        row = int(np.argmax(wrong[column.codes]))
        return ValueError(f"line {lines[row]}: the value {column.cell(row)[:40]!r} in the column {name} {why}")

    texts = [as_typed(text) for text in column.texts]
    if with_comma := [text for text in texts if "," in text]:
        could_group = all(map(GROUPED[","].fullmatch, with_comma))
        points_seen = any("." in text and not GROUPED["."].fullmatch(text) for text in texts)
        if could_group and not points_seen and delimiter != ";" and all(text.count(",") == 1 for text in with_comma):
            why = "may have a decimal comma or a thousands comma: write numbers with a decimal point only"
            raise refuse(np.array(["," in text for text in texts]), why)
        grouping = (
            ","
            if could_group and (points_seen or any(text.count(",") > 1 for text in with_comma) or delimiter != ";")
            else "."
        )
        texts = [(t.replace(grouping, "") if GROUPED[grouping].fullmatch(t) else t).replace(",", ".") for t in texts]
    elif delimiter == ";" and {bool(GROUPED["."].fullmatch(text)) for text in texts if "." in text} == {True}:
        why = "may have a decimal point or a thousands point: drop the thousands points, or use decimal commas"
        raise refuse(np.array(["." in text for text in texts]), why)
    numbers = np.asarray(pd.to_numeric(np.array(texts, object), errors="coerce"), float)
    if (wrong := ~(np.abs(numbers) <= np.finfo(np.float32).max)).any():
        raise refuse(wrong, "is not a finite number: mend it, leave it empty, or choose another column as the target")
    return numbers[column.codes]


def are_bits(label_levels: Levels | None) -> bool:
    """Whether a label is 0/1 or a pair of words, and not numbers that stand as they are."""
    return label_levels not in (None, SIGNS)
