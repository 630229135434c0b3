"""A column of texts, and which of them mean the same."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Levels = tuple[str, str]  # the texts of bit 0 (+1) and of bit 1 (-1)
Where = Callable[[int], str]  # how a message names a row
BITS: Levels = ("0", "1")
SIGNS: Levels = ("1", "-1")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\{mark}\d]\d+)?") for mark in ".,"}
_SPACED = re.compile(r"[+-]?\d{1,3}( \d{3})+([.,]\d+)?")
_WORDS = {"false": "0", "no": "0", "true": "1", "yes": "1"}


@dataclass(frozen=True)
class Column:
    """Each distinct text is held once, so that a long column of two values costs a byte a row."""

    texts: np.ndarray  # distinct, without surrounding spaces
    codes: np.ndarray  # for each row

    @staticmethod
    def of(values: Any) -> "Column":
        """Of any values. A missing one has the empty text."""
        import pandas as pd

        try:
            codes, distinct = pd.factorize(values)
        except TypeError:
            raise TypeError("each entry of the argument must be a string, a number or a boolean") from None
        written = (f"{value + 0:.15g}" if isinstance(value, float) else str(value) for value in distinct.tolist())
        texts = [unicodedata.normalize("NFC", text.strip()) for text in written] + [""] * bool((codes < 0).any())
        merged, distinct = pd.factorize(np.array(texts, object))
        return Column(distinct, merged.astype(np.int8 if len(distinct) < 128 else np.int32)[codes])

    def __getitem__(self, rows: np.ndarray | slice) -> "Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return Column(self.texts[used], (np.cumsum(used) - 1).astype(codes.dtype)[codes])

    def cell(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def rows_where(self, test: Callable[[str], Any]) -> np.ndarray:
        return np.array([bool(test(text)) for text in self.texts], bool)[self.codes]

    @property
    def filled(self) -> np.ndarray:
        return (self.texts != "")[self.codes]

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def merged(self) -> "Column":
        """With one text, the commonest, for each value."""
        meanings = [canonical(text) for text in self.texts]
        if len(set(meanings)) == 1 and meanings[0].isalpha():  # as the alleles 'A' and 'a', or 'AA', 'Aa' and 'aa'
            return self
        counts = self.counts
        spelling = {meanings[at]: self.texts[at] for at in np.argsort(counts[::-1], kind="stable") * -1 - 1}
        places = {meaning: place for place, meaning in enumerate(spelling)}
        renumbering = np.array([places[meaning] for meaning in meanings], self.codes.dtype)
        return Column(np.array(list(spelling.values()), object), renumbering[self.codes])


def as_typed(text: str) -> str:
    """Without a typesetter's minus signs, wide digits, and spaces between thousands."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return text.replace(" ", "") if " " in text and _SPACED.fullmatch(text) else text


def canonical(text: str) -> str:
    """One spelling for texts that mean the same, such as '1,0', '+1', 'TRUE' and 'yes'."""
    text = as_typed(text).casefold()
    if not NUMBER.fullmatch(text):  # with one mark it is a decimal; with more, one of them groups digits
        text = next((text.replace(mark, "") for mark, form in GROUPED.items() if form.fullmatch(text)), text)
    return f"{float(text.replace(',', '.')) + 0:.15g}" if NUMBER.fullmatch(text) else _WORDS.get(text, text)


def is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(canonical(text)))


def row_number(row: int) -> str:
    return f"row {row}"
