"""One column that holds a whole genotype: a sequence such as `AVKT` or `0110`, or mutations such as `A12G:T40C`."""

import re
from collections import Counter

import numpy as np

from jaxfourier.tables.coding.columns import Column, Where
from jaxfourier.tables.coding.mutations import Position, chain_of, in_order, mutations_in, why_no_list

_SEQUENCE = re.compile(r"[A-Z*.-]{2,}|[a-z*.-]{2,}|[0-9]{2,}")
Letters = dict[Position, str]


def is_sequence(text: str) -> bool:
    return bool(_SEQUENCE.fullmatch(text))


def lists_mutations(column: Column) -> bool:
    """By its first few texts, so that a later one that does not is an error with a place."""
    lists = [mutations_in(text) for text in column.texts[:20]]
    return 2 * sum(map(bool, lists)) > sum(listed != [] for listed in lists)


def split_positions(
    column: Column, where: Where, known: Letters | None = None
) -> tuple[dict[Position, Column], Letters]:
    """A column for each position, counted from 1, and the wild type's letters if mutations name them.

    `known` has the wild type's letter at each position of a model.
    """
    if lists_mutations(column) or (known and all(mutations_in(text) == [] for text in column.texts)):
        return _from_mutations(column, where, dict(known or {}))
    if labelled := [position for position in known or () if isinstance(position, str)]:
        raise ValueError(
            f"{where(0)} has {column.cell(0)[:40]!r}, and a sequence does not say where the position {labelled[0]} "
            "is: give lists of mutations"
        )
    length = max(map(int, known)) if known else Counter(map(len, column.texts)).most_common(1)[0][0]
    if (wrong := column.rows_where(lambda text: len(text) != length)).any():
        row = int(wrong.argmax())
        zeros = ", and save the column as text, so that leading zeros stay" * column.cell(row).isdigit()
        raise ValueError(
            f"{where(row)} has the sequence {column.cell(row)[:40]!r}, of length {len(column.cell(row))} and not "
            f"{length}: give every sequence in full, or leave out those with insertions or deletions{zeros}"
        )
    letters = np.array([text.upper() for text in column.texts], f"U{length}").view("U1").reshape(-1, length)
    return {at + 1: _spread(letters[:, at].astype(object), column) for at in range(length)}, {}


def _from_mutations(column: Column, where: Where, wild: Letters) -> tuple[dict[Position, Column], Letters]:
    changes: dict[Position, dict[int, str]] = {position: {} for position in wild}

    def refuse(code: int, why: str) -> ValueError:
        return ValueError(f"{where(int((column.codes == code).argmax()))} has {column.texts[code][:40]!r}, {why}")

    for code, text in enumerate(column.texts):
        if (listed := mutations_in(text)) is None:
            raise refuse(code, why_no_list(text))
        for old, position, new in listed:
            if bool(chain_of(position)) != bool(chain_of(other := next(iter(wild), position))):
                raise refuse(code, f"but only one of {position} and {other} names its chain: name it in every mutation")
            if wild.setdefault(position, old) != old:
                raise refuse(code, f"but the wild type has {wild[position]} at {position}: check the numbering")
            if changes.setdefault(position, {}).setdefault(code, new) != new:
                raise refuse(code, f"which changes position {position} twice: keep one")
    columns = {}
    for position in sorted(changes, key=in_order):
        changed = changes[position]
        letters = np.full(len(column.texts), wild[position], object)
        letters[list(changed)] = list(changed.values())
        columns[position] = _spread(letters, column)
    return columns, wild


def _spread(letters: np.ndarray, column: Column) -> Column:
    """From a letter for each of a column's texts to one for each of its rows."""
    distinct = Column.of(letters)
    return Column(distinct.texts, distinct.codes[column.codes])
