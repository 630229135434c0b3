"""What a cell's text means: one of a pair of values, a number, or nothing."""

import re
from collections.abc import Sequence

import numpy as np

from jaxfourier.io.tables.cells import Column

Levels = tuple[str, str]  # the canonical texts of bit 0 (+1) and of bit 1 (-1)
BITS: Levels = ("0", "1")
SIGNS: Levels = ("1", "-1")
_WORDS = {"false": "0", "no": "0", "true": "1", "yes": "1"}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\{mark}\d]\d+)?") for mark in ".,"}


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def canonical(text: str) -> str:
    """One spelling for texts that mean the same, such as '1,0', '+1', 'TRUE' and 'yes'."""
    text = text.casefold().replace("\N{MINUS SIGN}", "-")
    return f"{float(text.replace(',', '.')) + 0:.15g}" if _NUMBER.fullmatch(text) else _WORDS.get(text, text)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(canonical(text)) or any(form.fullmatch(text) for form in _GROUPED.values()))


def spellings(column: Column, most: int = 64) -> list[str] | None:
    """The canonical form of each of a column's texts, or None if there are clearly more than two values."""
    if len(column.texts) > most:
        return None
    spelled = [canonical(text) for text in column.texts]
    differ_only_in_case = len(set(spelled)) == 1 and spelled[0].isalpha() and len(spelled) > 1
    return list(column.texts) if differ_only_in_case else spelled  # as the alleles 'A' and 'a' do


def levels_of(values: Sequence[str]) -> Levels:
    """+1 and -1 stand as they are. Of any other pair, the first in sorted order is bit 0."""
    if set(values) == set(SIGNS):
        return SIGNS
    first, second = sorted(set(values), key=float if all(map(_NUMBER.fullmatch, values)) else str)
    return first, second


def to_signs(column: Column, spelled: Sequence[str], levels: Levels) -> np.ndarray:
    return np.array([1 - 2 * levels.index(text) for text in spelled], np.int8)[column.codes]


def to_numbers(column: Column, lines: np.ndarray, delimiter: str, name: str) -> np.ndarray:
    import pandas as pd

    def refuse(wrong: np.ndarray, why: str) -> ValueError:
        row = int(np.argmax(wrong[column.codes]))
        return ValueError(f"line {lines[row]}: the value {column.cell(row)[:40]!r} in the column {name} {why}")

    texts = [text.replace("\N{MINUS SIGN}", "-") for text in column.texts]
    if with_comma := [text for text in texts if "," in text]:
        could_group = all(map(_GROUPED[","].fullmatch, with_comma))
        points_seen = any("." in text and not _GROUPED["."].fullmatch(text) for text in texts)
        if could_group and not points_seen and delimiter != ";" and all(text.count(",") == 1 for text in with_comma):
            why = "may have a decimal comma or a thousands comma: write numbers with a decimal point only"
            raise refuse(np.array(["," in text for text in texts]), why)
        grouping = (
            ","
            if could_group and (points_seen or any(text.count(",") > 1 for text in with_comma) or delimiter != ";")
            else "."
        )
        texts = [(t.replace(grouping, "") if _GROUPED[grouping].fullmatch(t) else t).replace(",", ".") for t in texts]
    elif delimiter == ";" and {bool(_GROUPED["."].fullmatch(text)) for text in texts if "." in text} == {True}:
        why = "may have a decimal point or a thousands point: drop the thousands points, or use decimal commas"
        raise refuse(np.array(["." in text for text in texts]), why)
    numbers = np.asarray(pd.to_numeric(np.array(texts, object), errors="coerce"), float)
    if (wrong := ~(np.abs(numbers) <= np.finfo(np.float32).max)).any():
        raise refuse(wrong, "is not a finite number: mend it, leave it empty, or choose another column as the target")
    return numbers[column.codes]
