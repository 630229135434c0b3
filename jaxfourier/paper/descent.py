"""Gopalan, Kalai and Klivans's two descents on the loss `E|P - y|`, from P = 0, with g = sgn(P - y):

    idealised (dense):    P <- proj(P - eta * g)
    efficient (sparse):   P <- KM(proj(P - eta * KM(g, theta)), theta)

proj is the projection onto the polynomials with `L1(P) <= t`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int32

from jaxfourier import kernels
from jaxfourier.core.programs import compiled
from jaxfourier.core.pytree import pytree
from jaxfourier.fourier.polynomial import Polynomial, align, from_spectrum, keep_largest, zero
from jaxfourier.fourier.transform import Table, analyse, fwht
from jaxfourier.paper.functions import Labels, Subgradient, subgradient
from jaxfourier.paper.km import KM
from jaxfourier.paper.projection import projected_step

Seen = TypeVar("Seen")


@dataclass(frozen=True, kw_only=True)
class Descent:
    """The settings of a descent."""

    n: int
    steps: int
    eta: float | optax.Schedule | None
    given: optax.GradientTransformation | None = None  # an optimizer, in place of eta and the plain step
    km: KM | None  # the inner KM, or None for the idealised descent
    outer_theta: float
    capacity: int  # the most terms of an iterate

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return self.given or optax.sgd(self.eta)


@pytree
class Iterate:
    polynomial: Polynomial
    memory: Any  # the optimizer's
    terms: Int32[Array, ""]  # if these are more than the capacity, the smallest were dropped


@pytree
class Step:
    number: Int32[Array, ""]
    before: Iterate
    slope: Polynomial  # g, or KM(g)
    after: Iterate


def descend(
    key: Array, descent: Descent, y: Labels, t: Array, visit: Callable[[Seen, Step], tuple[Seen, Any]], seen: Seen
) -> tuple[Seen, Any]:
    """The loop. After each step, `seen, record = visit(seen, step)`. It returns the last `seen`, and every record."""

    def step(carry: tuple[Iterate, Seen], number: Array) -> tuple[tuple[Iterate, Seen], Any]:
        before, seen = carry
        if descent.km:
            slope = descent.km(_keys_of_step(key, number), Subgradient(before.polynomial, y))
            after = efficient_step(descent, before, slope, t)
        else:
            slope = exact_subgradient(before.polynomial.coefficients, y.on_cube())
            after = idealised_step(descent, before, slope, t)
        seen, record = visit(seen, Step(number=number, before=before, slope=slope, after=after))
        return (after, seen), record

    (_, seen), records = y.driver.scan(step, (first_iterate(descent), seen), descent.steps)
    return seen, records


@compiled(static=1)
def first_iterate(descent: Descent) -> Iterate:
    """P = 0."""
    p = zero(descent.n, descent.capacity) if descent.km else from_spectrum(jnp.zeros(1 << descent.n, jnp.float32))
    return Iterate(polynomial=p, memory=descent.optimizer.init(p.coefficients), terms=jnp.int32(0))


@compiled(static=0)
def exact_subgradient(coefficients: Table, means: Table) -> Polynomial:
    """All 2**n coefficients of g, from those of P and the mean label at every point."""
    return from_spectrum(analyse(subgradient(fwht(coefficients), means)))


@compiled(static=1)
def idealised_step(descent: Descent, iterate: Iterate, g: Polynomial, t: Array) -> Iterate:
    """`P <- proj(P - eta * g)`."""
    p = iterate.polynomial
    coefficients, memory = projected_step(descent.optimizer, iterate.memory, p.coefficients, g.coefficients, t)
    return Iterate(polynomial=replace(p, coefficients=coefficients), memory=memory, terms=_terms(coefficients))


@compiled(static=1)
def efficient_step(descent: Descent, iterate: Iterate, g: Polynomial, t: Array) -> Iterate:
    """The `sparse_step`, put back into the slots that an iterate has."""
    p, memory = sparse_step(descent.optimizer, iterate.memory, iterate.polynomial, g, t, descent.outer_theta)
    _, kept = kernels.largest(p.coefficients, len(p.sets), count=descent.capacity)
    return Iterate(
        polynomial=keep_largest(p, descent.capacity),
        memory=moved_memory(descent.optimizer, memory, kept),
        terms=_terms(p.coefficients),
    )


def sparse_step(
    optimizer: optax.GradientTransformation, memory: Any, p: Polynomial, g: Polynomial, t: Array, theta: float
) -> tuple[Polynomial, Any]:
    """`P <- KM(proj(P - eta * g), theta)`, for a g that KM found."""
    sets, coefficients, slope = align(p, g)
    memory = moved_memory(optimizer, memory, _old_slots(p, g))
    coefficients, memory = projected_step(optimizer, memory, coefficients, slope, t)
    # We hold this polynomial, so the outer KM needs no queries: a threshold meets both of its guarantees.
    return Polynomial(sets, jnp.where(jnp.abs(coefficients) >= theta / 2, coefficients, 0), p.n), memory


def moved_memory(optimizer: optax.GradientTransformation, memory: Any, slots: Array) -> Any:
    """What the optimizer knows of each set follows it from its old slot. A set from slot -1 starts afresh."""
    fresh = optimizer.init(jnp.zeros(len(slots), jnp.float32))
    longer = jax.eval_shape(optimizer.init, jnp.zeros(len(slots) + 1, jnp.float32))

    def move(old: Array, new: Array, if_longer: Array) -> Array:
        is_by_slot = new.shape != if_longer.shape
        return jnp.where(slots < 0, new, old[..., slots]) if is_by_slot else old

    return jax.tree.map(move, memory, fresh, longer)


def _old_slots(p: Polynomial, g: Polynomial) -> Array:
    """For each set of `align(p, g)`, its slot in p, or -1."""
    numbers = jnp.where(p.coefficients != 0, 1 + jnp.arange(len(p.sets), dtype=jnp.float32), 0)
    return align(replace(p, coefficients=numbers), g)[1].astype(jnp.int32) - 1


def _terms(coefficients: Array) -> Array:
    return jnp.count_nonzero(coefficients).astype(jnp.int32)


@compiled(static=0)
def _keys_of_step(key: Array, number: Array) -> tuple[Array, Array]:
    return jax.random.fold_in(key, 2 * number), jax.random.fold_in(key, 2 * number + 1)
