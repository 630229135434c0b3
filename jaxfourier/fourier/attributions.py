"""Game-theoretic values of a polynomial, from its terms. A coalition is the True bits, where x is -1."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfourier.fourier.evaluation import weigh_members
from jaxfourier.fourier.sets import Sets, sizes

MOST_MOBIUS_TERMS = 1 << 20
Terms = dict[tuple[int, ...], float]


@jax.jit(static_argnums=2)
def shapley_values(sets: Sets, coefficients: Float[Array, " terms"], n: int) -> Float[Array, " n"]:
    """A term of odd size goes from c to -c as everyone joins, and its members share that change equally."""
    size = sizes(sets)
    share = -2 * coefficients / jnp.maximum(size, 1).astype(coefficients.dtype)
    return weigh_members(sets, jnp.where(size % 2 == 1, share, 0), n)


@jax.jit(static_argnums=2)
def banzhaf_values(sets: Sets, coefficients: Float[Array, " terms"], n: int) -> Float[Array, " n"]:
    """Over uniform coalitions, every term but a variable's own averages out."""
    return weigh_members(sets, jnp.where(sizes(sets) == 1, -2 * coefficients, 0), n)


def mobius_terms(terms: Terms) -> Terms:
    """Substitute `x_i = 1 - 2 b_i`: shift each variable by 1, then scale it by -2."""
    if 1 << max(map(len, terms), default=0) > MOST_MOBIUS_TERMS:
        raise _too_large(terms)
    shifted = shift_variables(terms, {i: 1.0 for members in terms for i in members}, MOST_MOBIUS_TERMS)
    if shifted is None:
        raise _too_large(terms)
    expansion = [(members, (-2) ** len(members) * total) for members, total in shifted.items() if total]
    return dict(sorted(expansion, key=lambda term: -abs(term[1])))


def shift_variables(terms: Terms, shifts: Mapping[int, float], most: int) -> Terms | None:
    """The terms of `P(x + shifts)`, or None if there are more than `most`.

    Going one variable at a time visits a subset once, however many terms share it.
    """
    shifted = dict(terms)
    holding = defaultdict(list)
    for members in terms:
        for i in members:
            holding[i].append(members)
    for i in sorted(shifts):
        for members in holding.pop(i, ()):
            place = members.index(i)
            rest = members[:place] + members[place + 1 :]
            if rest not in shifted:
                shifted[rest] = 0.0
                for later in rest[place:]:
                    holding[later].append(rest)
            shifted[rest] += shifts[i] * shifted[members]
            if len(shifted) > most:
                return None
    return shifted


def _too_large(terms: Terms) -> ValueError:
    size = min(sum(1 << len(members) for members in terms), 1 << len(set().union(*terms)))
    written = f"{size:,}" if size < 10**21 else f"{Decimal(size):.1e}"
    return ValueError(
        f"the Möbius expansion is too large: it has up to {written} terms, as a term of degree d spreads over 2**d "
        f"(the degree here is {max(map(len, terms))}), and the limit is {MOST_MOBIUS_TERMS:,}. "
        "Drop the terms of high degree first, or use shapley() or banzhaf()"
    )
