"""`km`: the large Fourier coefficients of an oracle."""

from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Array, Int32

from jaxfourier.core.checks import (
    check_budget,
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
from jaxfourier.core.sizes import power_below
from jaxfourier.core.status import Status, status_name
from jaxfourier.fourier.bits import WORD
from jaxfourier.fourier.polynomial import Polynomial, zero
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.search.coset import batch_size
from jaxfourier.search.plain import ExactSearch, HashedSearch, Search, Signal, proven_search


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

    If `max_queries` is too few for that, a smaller search runs, and its status is `BUDGET_SPENT`. `degree`
    is a hint that the large terms have at most that many variables. The guarantee never rests on it.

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
    search, status = proven_search(oracle.n, float(theta) / float(bound), float(delta)), Status.CONVERGED
    if max_queries is not None and check_integer("max_queries", max_queries, 1) < search.queries(oracle.random):
        search, status = _within_budget(search, int(max_queries)), Status.BUDGET_SPENT
    check_fits(search.queries(oracle.random), search.words_held, "km", "raise theta, or set max_queries")
    found, ledger = _run((search, float(bound), status), oracle, check_key(key))
    ledger.raise_if_bad()
    return replace(found, polynomial=replace(found.polynomial, names=oracle.names))


def _within_budget(search: Search, budget: int) -> Search:
    n = search.n
    if isinstance(search, ExactSearch) and budget >= 1 << n:
        return replace(search, passes=budget >> n)
    check_budget(budget, min(WORD * (n + 2), 1 << n), f"one round of the search on {n} inputs takes more")
    to_hash = max(budget * 3 // 4, WORD * (n + 1)) // (n + 1)
    # Fewer rounds lose less than fewer buckets, down to the two that give a set a second chance.
    buckets = max(power_below(min(to_hash // 2, 2 * (n + 4) / search.theta**2)), WORD)
    left = budget - to_hash // buckets * buckets * (n + 1)
    batch = batch_size(n, max(power_below(left // 8), WORD))
    return HashedSearch(n, search.theta, buckets, to_hash // buckets, left // batch * batch, batch)


@driven
def _run(settings: tuple[Search, float, Status], driver: Driver, key: Array) -> tuple[Coefficients, Ledger]:
    search, bound, status = settings
    label_key, search_key = jax.random.split(key)
    signal = Signal(zero(search.n, 1), _Scaled(bound))
    found, ledger = search.run(driver, Ledger.open(label_key, bound), search_key, signal)
    return Coefficients(bound * found, ledger.queries, ledger.verdict(status.value)), ledger


@dataclass(frozen=True)
class _Scaled:
    bound: float

    def __call__(self, _: Array, labels: Array) -> Array:
        return labels / self.bound
