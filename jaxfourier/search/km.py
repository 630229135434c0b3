"""`km`: the large Fourier coefficients of an oracle."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from jaxfourier.core.checks import (
    LARGEST_DENSE_N,
    check_fits,
    check_fraction,
    check_integer,
    check_key,
    check_number,
    check_untraced,
)
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.driver import Driver, driven
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.core.status import Status, status_name
from jaxfourier.kernels.bits import WORD
from jaxfourier.fourier.polynomial import Polynomial, from_spectrum, keep_largest
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.search.exact import analyse, read_cube
from jaxfourier.search.lean.policy import Aim
from jaxfourier.search.lean.search import FINEST_THETA, MOST_WORDS, LeanSearch
from jaxfourier.search.plain import passes_needed

_SMALL_CUBE = 1024  # points: a search would hardly save any
_COSET_POINTS = 96  # over theta**2: enough for a proof when the labels are pure noise


@pytree
class Coefficients:
    """What `km` found, the queries that it took, and a `Status`."""

    polynomial: Polynomial
    queries: QueryCount
    status: Int32[Array, "*runs"]

    def __repr__(self) -> str:
        if not is_readable(self.status) or np.ndim(self.status):
            return f"Coefficients({self.polynomial!r})"
        return f"Coefficients({self.polynomial!r}, queries={self.queries:,}, status={status_name(self.status)})"


def km(
    key: Array,
    oracle: Oracle,
    *,
    theta: float,
    delta: float = 0.05,
    bound: float = 1.0,
    degree: int | None = None,
    max_queries: int | None = None,
) -> Coefficients:
    """The Kushilevitz-Mansour search: the large Fourier coefficients of `f`, from queries, where `|f| <= bound`.

    When the status is `CONVERGED`, then with probability 1 - delta the result Q has

    - (A) `|f_S - Q_S| <= theta` for every set S, and
    - (B) `|f_S| >= theta / 2` for every set in Q.

    It adapts to the function, and stops as soon as fresh queries prove both. At any `max_queries` it returns its
    best so far, with `BUDGET_SPENT`. `degree` is a hint that the large terms have at most that many variables:
    it saves queries, and the guarantee never rests on it.

    >>> from jaxfourier import from_table
    >>> km(jax.random.key(0), from_table([1, -1, -1, 1]), theta=0.5).polynomial.to_dict()
    {(0, 1): 1.0}
    """
    check_oracle(oracle)
    check_untraced(theta=theta, delta=delta, bound=bound)
    check_number("theta", theta, lambda v: v > 0, "above 0: it is the size of coefficient to find")
    check_number("bound", bound, lambda v: v > 0, "above 0: it is the largest absolute value of the oracle")
    check_fraction("delta", delta)
    if degree is not None:
        check_integer("degree", degree, 0)
    share = float(theta) / float(bound)
    if share < FINEST_THETA:
        raise ValueError(
            f"theta = {theta:g} is too fine for float32 where bound = {bound:g}: "
            f"raise it to {FINEST_THETA * bound:g} or more, or use spectrum"
        )
    budget = MOST_WORDS * WORD if max_queries is None else check_integer("max_queries", max_queries, 1)
    route, search_budget = _choose_route(oracle, share, float(delta), degree, budget)
    aim = Aim(jnp.float32(share), jnp.float32(delta), jnp.int32(min(search_budget // WORD, MOST_WORDS)))
    found, ledger = _run(route, oracle, check_key(key), aim, np.float32(bound))
    ledger.raise_if_bad()
    return replace(found, polynomial=replace(found.polynomial, names=oracle.names))


@dataclass(frozen=True)
class _Route:
    """A search, or passes over the whole cube, or the one and then, if it proves nothing, the other."""

    search: LeanSearch | None
    passes: int
    enough_passes: bool = True


def _choose_route(oracle: Oracle, theta: float, delta: float, degree: int | None, budget: int) -> tuple[_Route, int]:
    """The route, and the part of the budget that its search may spend."""
    n, coset = oracle.n, _COSET_POINTS / theta**2
    cube = 1 << min(n, 64)
    if cube <= min(_SMALL_CUBE, budget):
        wanted = passes_needed(n, theta, delta) if oracle.random else 1
        passes = min(wanted, budget // cube)
        check_fits(passes * cube, 0, "km", "raise theta, or set max_queries")
        return _Route(None, passes, passes == wanted), 0
    if not oracle.random and n <= LARGEST_DENSE_N and cube <= min(4 * coset, budget):
        budget = min(cube // 2, budget - cube)
        return _Route(LeanSearch.sized(n, min(coset, cube), degree) if budget >= WORD else None, 1), budget
    return _Route(LeanSearch.sized(n, min(coset, 64 * budget), degree), 0), budget


@driven
def _run(route: _Route, driver: Driver, key: Array, aim: Aim, bound: Array) -> tuple[Coefficients, Ledger]:
    # Not `split`, whose first keys a caller may well have used to draw the target.
    label_key, search_key = (jax.random.fold_in(key, ~np.uint32(i)) for i in range(2))
    ledger = Ledger.open(label_key, bound)

    def read_whole(ledger: Ledger, capacity: int | None) -> tuple[Polynomial, Array, Ledger]:
        table, ledger = read_cube(driver, ledger, route.passes)
        p, fits = _large_terms(table / bound, aim.theta, capacity or len(table))
        status = Status.CONVERGED if route.enough_passes else Status.BUDGET_SPENT
        return p, jnp.where(fits, status.value, Status.CAPACITY_FULL.value).astype(jnp.int32), ledger

    if route.search is None:
        p, status, ledger = read_whole(ledger, None)
    else:
        state, ledger = route.search.run(driver, ledger, search_key, aim)
        p, status = state.best(aim.theta), state.status
        if route.passes:
            unproved, capacity = (status != Status.CONVERGED.value) & ~ledger.bad, len(p.sets)
            p, status, ledger = driver.when(unproved, lambda old: read_whole(old[2], capacity), (p, status, ledger))
    return Coefficients(p * bound, ledger.queries, ledger.verdict(status)), ledger


@jax.jit(static_argnums=2)
def _large_terms(table: Array, theta: Array, capacity: int) -> tuple[Polynomial, Array]:
    """The terms of 3 * theta / 4 and more, and whether there is room for them all."""
    coefficients = analyse(table)
    large = jnp.abs(coefficients) >= 0.75 * theta
    return keep_largest(from_spectrum(jnp.where(large, coefficients, 0)), capacity), large.sum() <= capacity
