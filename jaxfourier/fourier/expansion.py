"""A tree's terms. A node that reads x, with children L for +1 and R for -1, is `(L + R) / 2 + x (L - R) / 2`."""

from collections import defaultdict

import numpy as np

_MOST_TERMS = 1 << 20
Terms = dict[int, float]  # a set is the bits of an integer, one for each variable that the tree reads


def expansion(variable: np.ndarray, first_child: np.ndarray, value: np.ndarray) -> dict[tuple[int, ...], float]:
    """The nonzero terms of the tree with these arrays."""
    read, bits = np.unique(variable, return_inverse=True)
    children, order = first_child.tolist(), [0]
    for node in order:
        order += [children[node], children[node] + 1] if variable[node] >= 0 else []
    terms: dict[int, Terms] = {}
    for node in reversed(order):
        if variable[node] < 0:
            terms[node] = {0: float(value[node])}
        else:
            terms[node] = _joined(terms.pop(children[node]), terms.pop(children[node] + 1), 1 << int(bits[node]))
    variables = read.tolist()
    return {tuple(variables[bit] for bit in _bits_of(members)): c for members, c in terms[0].items()}


def _joined(plus: Terms, minus: Terms, variable: int) -> Terms:
    joined = defaultdict[int, float](float)
    for terms, sign in (plus, 1), (minus, -1):
        for members, c in terms.items():
            joined[members] += c / 2
            joined[members ^ variable] += sign * c / 2
    nonzero = {members: c for members, c in joined.items() if c}
    if len(nonzero) > _MOST_TERMS:
        raise ValueError(
            f"this tree has more than {_MOST_TERMS:,} terms, since a leaf at depth d has 2**d: "
            "use km for the large ones"
        )
    return nonzero


def _bits_of(members: int) -> list[int]:
    bits = []
    while members:
        bits.append((members & -members).bit_length() - 1)
        members &= members - 1
    return bits
