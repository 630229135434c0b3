"""The account that a run keeps of its queries."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_concrete, pytree
from jaxfourier.core.status import Status


class BadLabel(ValueError):
    """The oracle gave a value that it must not."""

    queries: QueryCount  # asked until then


@pytree
class Ledger:
    """Counts queries, keys random labels, and remembers the first value that the oracle must not give."""

    key: Array
    calls: Int32[Array, ""]
    queries: QueryCount
    bad: Bool[Array, ""]
    offender: Float[Array, ""]
    bound: Float[Array, ""] | None  # None: only the labels +1 and -1 are allowed

    @staticmethod
    def open(key: Array, bound: Array | float | None = None) -> "Ledger":
        bound = None if bound is None else jnp.asarray(bound, jnp.float32)
        return Ledger(key, jnp.int32(0), QueryCount.of(0), jnp.bool(False), jnp.float32(0), bound)

    @jax.jit
    def next_key(self) -> Array:
        return jax.random.fold_in(self.key, self.calls)

    @jax.jit
    def record(self, values: Float[Array, " m"]) -> tuple[Float[Array, " m"], "Ledger"]:
        """Book one call's answers. Bad ones become 1, so that no NaN enters a loop."""
        size = jnp.abs(values)
        fine = size == 1 if self.bound is None else size <= self.bound * (1 + 1e-6)  # float32 rounding
        fine &= size < jnp.inf
        worst = jnp.where(fine, -jnp.inf, jnp.where(size < jnp.inf, values, jnp.inf)).max()  # NaN counts as infinite
        return jnp.where(fine, values, 1), replace(
            self,
            calls=self.calls + 1,
            queries=self.queries.plus(len(values)),
            bad=self.bad | (worst != -jnp.inf),
            offender=jnp.where(self.bad, self.offender, worst),
        )

    def verdict(self, status: Array | int) -> Int32[Array, ""]:
        return jnp.where(self.bad, Status.BAD_ORACLE.value, status).astype(jnp.int32)

    def raise_if_bad(self) -> None:
        """Name the offending value. A traced run cannot, and reports `BAD_ORACLE` instead."""
        if is_concrete(self.bad) and self.bad:
            error = BadLabel(_complaint(float(self.offender), None if self.bound is None else float(self.bound)))
            error.queries = self.queries
            raise error


def _complaint(value: float, bound: float | None) -> str:
    if value == float("inf"):
        return "the oracle returned NaN or an infinite value: make it return a finite label for every point"
    if bound is not None:
        return f"the oracle returned {value:g}, outside bound = {bound:g}: pass a bound on its absolute value"
    way_out = "for 0/1 labels y, return 1 - 2 * y" if value == 0 else "for a score s, return where(s > 0, 1, -1)"
    return f"the oracle returned {value:g}, but labels must be +1 or -1: {way_out}"
