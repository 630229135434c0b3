"""The product of two polynomials' terms: `chi_S * chi_T` is the character of the sets' symmetric difference."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.fourier.sets import Sets, every_set, group_equal
from jaxfourier.fourier.transform import analyse, fwht

_MOST_WORDS = 1 << 25  # of all the pairs' sets, which are sorted: a few seconds


def check_product(n: int, terms: int, other_terms: int, words: int) -> None:
    if not _is_dense(n, terms * other_terms) and terms * other_terms * words > _MOST_WORDS:
        raise ValueError(
            f"a product of {terms:,} terms with {other_terms:,} is too large at n = {n:,}, where the limit is "
            f"{_MOST_WORDS // words:,} pairs: drop small terms first, as with shrink"
        )


@jax.jit(static_argnums=0)
def product(n: int, sets: Sets, mine: Array, other_sets: Sets, theirs: Array) -> tuple[Sets, Array]:
    """Its sets and coefficients, in no order."""
    if _is_dense(n, len(sets) * len(other_sets)):
        return every_set(n), analyse(fwht(as_array(n, sets, mine)) * fwht(as_array(n, other_sets, theirs)))
    pairs = (sets[:, None] ^ other_sets).reshape(-1, sets.shape[1])
    order, starts = group_equal(pairs)
    slots, values = jnp.cumsum(starts, dtype=order.dtype) - 1, jnp.outer(mine, theirs).ravel()
    return jnp.zeros_like(pairs).at[slots].set(pairs[order]), jnp.zeros_like(values).at[slots].add(values[order])


def as_array(n: int, sets: Sets, coefficients: Array) -> Array:
    """All 2**n coefficients, in table order."""
    return jnp.zeros(1 << n, coefficients.dtype).at[sets[:, 0]].add(coefficients)


def _is_dense(n: int, pairs: int) -> bool:
    """Only for many pairs: a transform leaves rounding errors in sets that no pair makes."""
    return n <= LARGEST_DENSE_N and pairs > _MOST_WORDS // 32 and pairs > 1 << n
