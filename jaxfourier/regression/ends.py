"""Making a polynomial exact at the empty mask (all +1) and the full mask (all -1)."""

import itertools
from collections.abc import Iterator

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import Set

_CARRIERS = 128


def pin_ends(terms: Terms, n: int, empty: float, full: float, rounding: float) -> Terms:
    """The nearby polynomial with these two values: its even terms add up to their mean, and its odd to half their gap.

    A gap shared by k terms adds `gap**2 / k` to the mean squared error. So where the terms are few, and the gap is
    above `rounding`, new ones help to carry it.
    """
    pinned = dict(terms)
    for odd, total in enumerate([(empty + full) / 2, (empty - full) / 2]):
        carriers = dict.fromkeys(members for members in terms if len(members) % 2 == odd)
        gap = total - sum(terms[members] for members in carriers)
        if abs(gap) > rounding and len(carriers) < _CARRIERS:
            carriers |= dict.fromkeys(_odd_sets(n) if odd else _even_sets(n))
        for members in carriers:
            pinned[members] = pinned.get(members, 0.0) + gap / len(carriers)
    return pinned


def _odd_sets(n: int) -> Iterator[Set]:
    """Every rotation of a few small sets, so that all Shapley values move by the same amount."""
    shapes = [(0,), *itertools.islice(((0, *pair) for pair in itertools.combinations(range(1, n), 2)), _CARRIERS // n)]
    return (tuple(sorted((i + turn) % n for i in shape)) for shape in shapes for turn in range(n))


def _even_sets(n: int) -> Iterator[Set]:
    """These change no Shapley value."""
    by_size = (itertools.combinations(range(n), size) for size in (0, 2, 4))
    return itertools.islice(itertools.chain.from_iterable(by_size), _CARRIERS)
