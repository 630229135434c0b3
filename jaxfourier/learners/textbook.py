"""Gopalan, Kalai and Klivans's algorithm, to the letter. From P = 0, with g(x) = sgn(P(x) - y):

    idealised (dense):    P <- proj(P - eta * g)
    efficient (sparse):   P <- KM(proj(P - eta * KM(g, theta)), theta)

Both return the best iterate, rounded at its best threshold.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int32

from jaxfourier import kernels
from jaxfourier.core.learner import Batch, Budget, Phase, Request
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import Status
from jaxfourier.fourier.cosets import bucket, coset_points, hash_sets, sign, whole_cube
from jaxfourier.fourier.evaluation import evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, align, from_spectrum, keep_largest, slots_in_use, zero
from jaxfourier.fourier.transform import analyse, fwht
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.method import Goal, Method, State, two_keys
from jaxfourier.paper.km import ExactSearch, HashedSearch, Rounds, Search, keep_large
from jaxfourier.paper.projection import projected_step
from jaxfourier.paper.rounding import best_threshold, tally
from jaxfourier.proofs.measuring import fresh_points
from jaxfourier.search.exact import EXACT_SUM, add_to_table, cube_points


def subgradient(values: Array, means: Array) -> Array:
    """Of `E|P - y|`, for labels with these means. The sign is taken for each label: that of the mean is wrong."""
    return ((1 + means) * jnp.sign(values - 1) + (1 - means) * jnp.sign(values + 1)) / 2


def dense_step(
    optimizer: optax.GradientTransformation, memory: Any, p: Polynomial, g: Polynomial, t: Array
) -> tuple[Polynomial, Any]:
    """`P <- proj(P - eta * g)`."""
    coefficients, memory = projected_step(optimizer, memory, p.coefficients, g.coefficients, t)
    return replace(p, coefficients=coefficients), memory


def sparse_step(
    optimizer: optax.GradientTransformation, memory: Any, p: Polynomial, g: Polynomial, t: Array, theta: float
) -> tuple[Polynomial, Any]:
    """`P <- KM(proj(P - eta * g), theta)`, for a g that KM found."""
    sets, coefficients, slope = align(p, g)
    old_slots = align(
        replace(p, coefficients=jnp.sign(jnp.abs(p.coefficients)) * (1 + jnp.arange(len(p.sets), dtype="f4"))), g
    )[1]
    memory = _moved(optimizer, memory, old_slots.astype(jnp.int32) - 1)
    coefficients, memory = projected_step(optimizer, memory, coefficients, slope, t)
    # We hold this polynomial, so the outer KM needs no queries: a threshold meets both of its guarantees.
    return Polynomial(sets, jnp.where(jnp.abs(coefficients) >= theta / 2, coefficients, 0), p.n), memory


def _moved(optimizer: optax.GradientTransformation, memory: Any, slots: Array) -> Any:
    """What the optimizer knows of each set follows it from its old slot. A set from slot -1 starts afresh."""
    fresh = optimizer.init(jnp.zeros(len(slots), jnp.float32))
    return jax.tree.map(
        lambda old, new: old if old.shape == new.shape else jnp.where(slots < 0, new, old[..., slots]), memory, fresh
    )


@pytree
class Own:
    key: Array
    polynomial: Polynomial
    memory: Any  # the optimizer's
    holdout: Points | None  # that no iterate depends on, for choosing among them; None for the whole cube
    best: Polynomial
    rating: Float[Array, "3"]  # its threshold, error and loss
    rounds: Rounds | None
    candidates: Any  # from those rounds: sets, and their number
    passes: Int32[Array, ""]  # over the cube, in this step
    table: Float[Array, " length"]  # the sum of those


@pytree
class Answers:
    holdout: Float[Array, " count"]
    table: Float[Array, " length"]  # on the cube, or on a coset
    sums: Float[Array, " candidates"]


@dataclass(frozen=True, kw_only=True)
class Textbook(Method):
    eta: float | optax.Schedule | None
    given: optax.GradientTransformation | None = None  # in its place
    search: Search | None  # the inner KM; None for the dense loop
    outer_theta: float
    capacity: int
    holdout_size: int
    thresholds: int
    proven: bool  # the theorem picks the iterate by its error, and its last step ends a complete run
    random: bool = True

    @property
    def knows_table(self) -> bool:
        return self.search is None and not self.random

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return self.given or optax.sgd(self.eta)

    @property
    def _hashed(self) -> HashedSearch | None:
        return self.search if isinstance(self.search, HashedSearch) else None

    @property
    def _passes(self) -> int:
        return self.search.passes if isinstance(self.search, ExactSearch) and self.random else 1

    @property
    def phases(self) -> Mapping[str, Phase]:  # type: ignore[override]
        return {**({} if self.knows_table else _HOLDOUT), **(_HASHING if self._hashed else _CUBE), **Method.ending}

    def suited_to(self, random: bool, traced: bool) -> Self:
        return replace(self, random=random)

    def start(self, key: Array, goal: Goal) -> tuple[State, Request]:
        key, measuring_key = two_keys(key)
        holdout_key, key = jax.random.split(key)
        search = self._hashed
        table = jnp.zeros(search.buckets if search else 1 << self.n, jnp.float32)
        p = zero(self.n, self.capacity) if self.search else from_spectrum(table)
        holdout = None if self.knows_table else Points.uniform(holdout_key, self.n, self._holdout_room)
        rounds = search.blank() if search else None
        none = zero(self.n, search.rounds * search.capacity if search else 1)
        memory, rating = self.optimizer.init(p.coefficients), jnp.float32([0, 1, jnp.inf])
        own = Own(key, p, memory, holdout, p, rating, rounds, (none.sets, jnp.int32(0)), jnp.int32(0), table)
        state = self.first_state(
            measuring_key, goal, own, Answers(jnp.zeros(self._holdout_room, "f4"), table, none.coefficients)
        )
        return state, self._first_request(state) if self.knows_table else self.request("holdout", self.holdout_size)

    def polynomial(self, state: State) -> Polynomial:
        return state.own.best

    def rate(self, state: State) -> tuple[Array, Array, Array]:
        return tuple(state.own.rating)  # type: ignore[return-value]

    @property
    def _holdout_room(self) -> int:
        return -(-self.holdout_size // self.batch) * self.batch

    def _holdout_points(self, state: State, first: Array) -> Points:
        return Points(
            jax.lax.dynamic_slice_in_dim(state.own.holdout.words, first // WORD, self.batch // WORD, 1), self.batch
        )

    def _add_to_holdout(self, state: State, answers: Answers, batch: Batch) -> Answers:
        return replace(answers, holdout=add_to_table(self, state, answers.holdout, batch))

    def _begin(self, state: State, budget: Budget) -> tuple[State, Request]:
        return self._keep_best(state, state.own.polynomial)[0], self._first_request(state)

    def _first_request(self, state: State) -> Request:
        if self._hashed:
            return self.request("hash", self._hashed.buckets)
        return self.request("cube", self._next_passes(state) << self.n)

    def _next_passes(self, state: State) -> Array:
        return jnp.minimum(min(self._passes, 2**31 - 1) - state.own.passes, max(EXACT_SUM >> self.n, 1))

    def _add_to_table(self, state: State, answers: Answers, batch: Batch) -> Answers:
        return replace(answers, table=add_to_table(self, state, answers.table, batch))

    def _read_cube(self, state: State, budget: Budget) -> tuple[State, Request]:
        own = replace(
            state.own, passes=state.own.passes + self._next_passes(state), table=state.own.table + state.answers.table
        )
        state = replace(state, own=own, answers=replace(state.answers, table=own.table * 0))
        return state, jnp.where(own.passes < self._passes, self._first_request(state), self.request("step"))

    def _step_on_cube(self, state: State, budget: Budget) -> tuple[State, Request]:
        if self.knows_table:  # P = 0 competes too
            state = self._keep_best(state, state.own.polynomial)[0]
        g = from_spectrum(self._gradient(state, whole_cube(self.n), state.own.table / self._passes))
        state, request = self._step(
            state, budget, keep_large(g, self.search.theta, self.search.capacity) if self.search else g
        )
        if self.knows_table:
            return state, jnp.where(state.steps < self.step_limit, self.request("step"), request)
        state = replace(state, own=replace(state.own, passes=jnp.int32(0), table=state.own.table * 0))
        return state, jnp.where(state.steps < self.step_limit, self._first_request(state), request)

    def _gradient(self, state: State, coset: Array, means: Array) -> Array:
        """The buckets of g on a coset."""
        p, table = state.own.polynomial, state.own.polynomial.coefficients
        if self.search:
            hashes = hash_sets(coset, p.sets)
            table = jnp.zeros_like(means).at[bucket(hashes, len(means))].add(p.coefficients * sign(hashes))
        return analyse(subgradient(fwht(table), means))

    def _step_key(self, state: State, purpose: int) -> Array:
        return jax.random.fold_in(state.own.key, 2 * state.steps + purpose)

    def _coset(self, state: State) -> Array:
        assert self._hashed
        return self._hashed.coset(self._step_key(state, 0), state.own.rounds)

    def _coset_points(self, state: State, first: Array) -> Points:
        return coset_points(self._coset(state), first, self.batch)

    def _read_coset(self, state: State, budget: Budget) -> tuple[State, Request]:
        search = self._hashed
        assert search
        rounds = search.read(state.own.rounds, self._gradient(state, self._coset(state), state.answers.table))
        state = replace(
            state, own=replace(state.own, rounds=rounds), answers=replace(state.answers, table=state.own.table)
        )
        more = rounds.cosets < search.rounds * (self.n + 1)
        return state, jnp.where(more, self._first_request(state), self.request("candidates"))

    def _list_candidates(self, state: State, budget: Budget) -> tuple[State, Request]:
        search = self._hashed
        assert search
        own = replace(state.own, candidates=search.candidates(state.own.rounds), rounds=search.blank())
        return replace(state, own=own), self.request("estimate", search.samples)

    def _sample_points(self, state: State, first: Array) -> Points:
        return fresh_points(self._step_key(state, 1), first, self.n, self.batch)

    def _add_to_sums(self, state: State, answers: Answers, batch: Batch) -> Answers:
        p = state.own.polynomial
        g = subgradient(evaluate(p.sets, p.coefficients, batch.points, slots_in_use(p)), batch.labels)
        return replace(answers, sums=answers.sums + kernels.correlate(*state.own.candidates, batch.points.words, g))

    def _step_on_estimates(self, state: State, budget: Budget) -> tuple[State, Request]:
        search = self._hashed
        assert search
        g = Polynomial(state.own.candidates[0], state.answers.sums / search.samples, self.n)
        state = replace(state, answers=replace(state.answers, sums=state.answers.sums * 0))
        state, request = self._step(state, budget, keep_large(g, search.theta, search.capacity))
        return state, jnp.where(state.steps < self.step_limit, self._first_request(state), request)

    def _step(self, state: State, budget: Budget, g: Polynomial) -> tuple[State, Request]:
        own, t = state.own, state.goal.t
        if self.search:
            p, memory = sparse_step(self.optimizer, own.memory, own.polynomial, g, t, self.outer_theta)
        else:
            p, memory = dense_step(self.optimizer, own.memory, own.polynomial, g, t)
        terms = jnp.count_nonzero(p.coefficients).astype(jnp.int32)
        if self.search:
            memory = _moved(
                self.optimizer, memory, kernels.largest(p.coefficients, len(p.sets), count=self.capacity)[1]
            )
            p = keep_largest(p, self.capacity)
        state, loss = self._keep_best(replace(state, own=replace(own, polynomial=p, memory=memory)), p)
        overflowed = (state.verdict == Status.CAPACITY_FULL.value) | (terms > self.capacity)
        complete = np.int32(Status.CONVERGED if self.proven else Status.STEP_LIMIT)
        state = replace(state, verdict=jnp.where(overflowed, np.int32(Status.CAPACITY_FULL), complete))
        return self.note(state, budget, loss, terms), self.request("round")

    def _keep_best(self, state: State, p: Polynomial) -> tuple[State, Array]:
        own = state.own
        if own.holdout is None:
            values, labels = fwht(p.coefficients), own.table
        else:
            values = evaluate(p.sets, p.coefficients, own.holdout, slots_in_use(p))[: self.holdout_size]
            labels = state.answers.holdout[: self.holdout_size]
        threshold, error = best_threshold(tally(values, labels, self.thresholds), len(values))
        rating = jnp.stack([threshold, error, jnp.abs(values - labels).mean()])
        better = (rating < own.rating)[1 if self.proven else 2]
        best, best_rating = jax.tree.map(
            lambda new, old: jnp.where(better, new, old), (p, rating), (own.best, own.rating)
        )
        return replace(state, own=replace(own, best=best, rating=best_rating)), rating[2]


_HOLDOUT = {"holdout": Phase(Textbook._begin, Textbook._holdout_points, Textbook._add_to_holdout, "answers")}
_CUBE = {
    "cube": Phase(Textbook._read_cube, cube_points, Textbook._add_to_table, "answers"),
    "step": Phase(Textbook._step_on_cube, repeats=True),
}
_HASHING = {
    "hash": Phase(Textbook._read_coset, Textbook._coset_points, Textbook._add_to_table, "answers"),
    "candidates": Phase(Textbook._list_candidates),
    "estimate": Phase(Textbook._step_on_estimates, Textbook._sample_points, Textbook._add_to_sums, "answers"),
}
