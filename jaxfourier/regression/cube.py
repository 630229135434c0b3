"""Whole tables on the host, in float64."""

from collections.abc import Sequence

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Set, largest


def transform(table: np.ndarray) -> np.ndarray:
    """`fwht`, which itself would round to float32 and compile for each length."""
    table = np.array(table, float)
    for _ in range(len(table).bit_length() - 1):
        even, odd = table[0::2], table[1::2]
        table = np.concatenate([even + odd, even - odd])
    return table


def set_at(index: int, variables: Sequence[int]) -> Set:
    return tuple(variable for place, variable in enumerate(variables) if index >> place & 1)


def table_of(terms: Terms, variables: Sequence[int]) -> np.ndarray:
    """The values on the cube of `variables`, averaged over all other variables."""
    coefficients, bits = np.zeros(1 << len(variables)), {i: 1 << place for place, i in enumerate(variables)}
    for members, c in terms.items():
        if all(i in bits for i in members):
            coefficients[sum(bits[i] for i in members)] = c
    return transform(coefficients)


def outside(terms: Terms, variables: Sequence[int]) -> Terms:
    """The terms that `table_of` averages away."""
    inside = set(variables)
    return {members: c for members, c in terms.items() if not inside.issuperset(members)}


def terms_of(table: np.ndarray, variables: Sequence[int], most: int) -> Terms:
    """The `most` largest terms of a table."""
    coefficients = transform(table) / len(table)
    kept = largest(np.abs(coefficients), most).tolist()
    return {set_at(index, variables): float(coefficients[index]) for index in kept}
