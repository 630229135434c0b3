"""`prove=True`: go on until the error and a lower bound on opt_t are within eps.

Look j = 0, 1, ... learns, measures and bounds, all twice as finely as the look before. Its interval and its bound
each get `share_of_look(delta, j)`, so that all of them together fail with probability at most delta.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxfourier.core.learner import Batch, Budget, Phase, Request, own_key
from jaxfourier.core.pytree import pytree
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.core.watching import Purpose
from jaxfourier.fourier.cosets import coset_points, random_coset, whole_cube
from jaxfourier.fourier.points import Points
from jaxfourier.learners.coset_sizes import LARGEST_COSET, choose_cosets, overfit
from jaxfourier.learners.dense import Dense
from jaxfourier.learners.method import Goal, Method, State
from jaxfourier.learners.sparse import Sparse
from jaxfourier.proofs.cosets import Solver, bound_from
from jaxfourier.proofs.measuring import traced_quantile
from jaxfourier.proofs.schedule import share_of_look
from jaxfourier.search.exact import add_to_table

# Shares of a look's precision. The rest is for the hypothesis, which is seldom the very best.
_INTERVAL, _BOUND, _SOLVER = 0.25, 0.4, 0.03
_LOOKS = 5  # the last costs 256 times the first
_TRACED_COSET = 1 << 18  # a traced run solves on this many points, however few it asked


@pytree
class Proof:
    delta: Float[Array, ""]  # of the whole run
    look: Int32[Array, ""]
    cosets: Int32[Array, ""]  # in this look
    size: Int32[Array, ""]  # of each
    solved: Int32[Array, ""]
    least_error: Float[Array, ""]  # of any tree on any of those solved
    last_gap: Float[Array, ""]  # between the error and that, at the look before
    spent_before: Float[Array, ""]  # queries, when this look began
    solver: Solver | None  # on the host it exists only while it is needed


@dataclass(frozen=True, kw_only=True)
class Proving(Method):
    fixed_labels: bool = False
    traced: bool = False

    @property
    def phases(self) -> Mapping[str, Phase]:  # type: ignore[override]
        return {**super().phases, **_BOUNDING}

    @property
    def _largest_coset(self) -> int:
        return _TRACED_COSET if self.traced else LARGEST_COSET

    def suited_to(self, random: bool, traced: bool) -> Self:
        return replace(super().suited_to(random, traced), fixed_labels=not random, traced=traced)

    def first_state(self, key: Array, goal: Goal, own: Any, answers: Any) -> State:
        solver = Solver.of(jnp.zeros(_TRACED_COSET, jnp.float32)) if self.traced and not self.knows_table else None
        none, zero = jnp.int32(0), jnp.float32(0)
        proof = Proof(goal.delta, none, none, none, none, zero, zero + jnp.inf, zero, solver)
        return _with_risk(replace(super().first_state(key, goal, own, answers), proof=proof))

    def lacks_room(self, state: State, phase: str, count: Array) -> Any:
        held = 0 if state.proof.solver is None else len(state.proof.solver.labels)
        for_solver = (count != 0) & (count != held) if phase == "coset" else phase != "solve" and held > 0
        return super().lacks_room(state, phase, count) | for_solver

    def make_room(self, state: State, phase: str, count: int) -> tuple[Self, State]:
        if phase != "solve":
            solver = Solver.of(jnp.asarray(np.zeros(count, np.float32))) if phase == "coset" else None
            state = replace(state, proof=replace(state.proof, solver=solver))
        return super().make_room(state, phase, count)

    def samples_wanted(self, state: State, budget: Budget) -> Array:
        error, half_width = state.measured.error, _INTERVAL * _precision(state)
        wanted = jnp.maximum(error * (1 - error) * (state.goal.z / half_width) ** 2, 2 * state.goal.z**2 / half_width)
        share = jnp.maximum(budget.left // 3, self.grain).astype(jnp.float32)
        return jnp.minimum(jnp.maximum(wanted, super().samples_wanted(state, budget)), share)

    def after_measuring(self, state: State, budget: Budget) -> tuple[State, Request]:
        goal, error = state.goal, jnp.minimum(state.measured.error, 0.5)
        state = self._judged(state, Status.STEP_LIMIT if self.knows_table else Status.BUDGET_SPENT)
        if self.knows_table:  # its own bound is the best that there is
            return state, self.request(None)
        left, least = budget.left.astype(jnp.float32), max(self.grain, 32)
        # Where no size can do, a modest one shows what can be proved.
        left = jnp.where(self._is_hopeless(state), jnp.minimum(left, jnp.maximum(budget.spent, 2.0**20)), left)
        sizes = goal.t, error, _BOUND * _precision(state), goal.delta, left, least, self._largest_coset
        cosets, size = choose_cosets(*sizes)
        whole = jnp.maximum(jnp.int32(1) << jnp.minimum(goal.n, 30), least)
        exact = self.fixed_labels & (whole <= jnp.minimum(cosets * size, self._largest_coset))
        cosets, size = jnp.where(exact, 1, cosets), jnp.where(exact, whole, size)
        proof = replace(state.proof, cosets=cosets, size=size, solved=jnp.int32(0), least_error=jnp.float32(1))
        ends = state.proved | (cosets == 0)
        return replace(state, proof=proof), jnp.where(ends, self.request(None), self.request("coset", size))

    def _is_hopeless(self, state: State) -> Array:
        return overfit(state.goal.t, state.measured.error, jnp.float32(self._largest_coset)) > 2 * state.goal.eps

    def _is_whole_cube(self, state: State) -> Array:
        return self.fixed_labels & (state.proof.size >> jnp.minimum(state.goal.n, 30) > 0)

    def _judged(self, state: State, otherwise: Any) -> State:
        proved = self.concluded(state, state.status).proved
        return self.concluded(state, jnp.where(proved, np.int32(Status.CONVERGED), jnp.int32(otherwise)))

    def _coset_points(self, state: State, first: Array) -> Points:
        coset = random_coset(jax.random.fold_in(own_key(state.key, 1), state.proof.solved), self.n)
        cube = jnp.where(jnp.arange(self.n) < state.goal.n, whole_cube(self.n), 0)
        return coset_points(jnp.where(self._is_whole_cube(state), cube, coset), first, self.batch)

    def _add_labels(self, state: State, proof: Proof, batch: Batch) -> Proof:
        assert proof.solver
        return replace(
            proof, solver=replace(proof.solver, labels=add_to_table(self, state, proof.solver.labels, batch))
        )

    def _begin_solving(self, state: State, budget: Budget) -> tuple[State, Request]:
        proof, labels = state.proof, state.proof.solver.labels
        if self.traced:  # repeating a table changes no error
            labels = labels[jnp.arange(len(labels), dtype=jnp.int32) & (proof.size - 1)]
        return replace(state, proof=replace(proof, solver=Solver.of(labels))), self.request("solve")

    def _solve(self, state: State, budget: Budget) -> tuple[State, Request]:
        proof = state.proof
        solver, done = proof.solver.step(state.goal.t, _SOLVER * _precision(state))
        least = jnp.where(done, jnp.minimum(proof.least_error, solver.least_error), proof.least_error)
        solver = replace(solver, labels=jnp.where(done, 0, solver.labels))
        proof = replace(proof, solver=solver, solved=proof.solved + done.astype(jnp.int32), least_error=least)
        request = jnp.where(proof.solved < proof.cosets, self.request("coset", proof.size), self.request("bound"))
        return replace(state, proof=proof), jnp.where(done, request, self.request("solve"))

    def _bound(self, state: State, budget: Budget) -> tuple[State, Request]:
        """Book the look's bound. Then end, or begin the next look."""
        goal, proof = state.goal, state.proof
        sampled = bound_from(proof.least_error, proof.cosets, proof.size, goal.delta)
        bound = jnp.where(self._is_whole_cube(state), proof.least_error, sampled)
        state = replace(state, lower_bound=jnp.maximum(state.lower_bound, bound))

        # Each look costs four times the last. If the gap, shrinking as it did, outlasts those, it will not close.
        left, cost = budget.left.astype(jnp.float32), budget.spent - proof.spent_before
        affordable = jnp.ceil(jnp.log(jnp.maximum(left / cost, 1)) / np.float32(np.log(4)))
        looks = jnp.minimum(affordable, (_LOOKS - 1 - proof.look).astype(jnp.float32))
        gap = state.measured.error - proof.least_error
        stuck = (gap > goal.eps) & (gap * jnp.minimum(gap / proof.last_gap, 1) ** looks > goal.eps)
        out_of_room = stuck | self._is_hopeless(state) | (proof.look + 1 == _LOOKS)
        ending = jnp.where(
            out_of_room & (affordable > 0), np.int32(Status.CAPACITY_FULL), np.int32(Status.BUDGET_SPENT)
        )
        state = self._judged(state, ending)
        ends = state.proved | out_of_room | (affordable == 0)

        proof = replace(proof, look=proof.look + 1, last_gap=jnp.maximum(gap, 1e-9), spent_before=budget.spent)
        again = replace(state, key=own_key(state.key, 0), proof=proof, status=jnp.int32(RUNNING))
        again, can_learn = self.refined(_with_risk(again))
        request = jnp.where(can_learn & (budget.left > goal.reserve), self.request("fit"), self.request("round"))
        state = jax.tree.map(lambda old, new: old if old is new else jnp.where(ends, old, new), state, again)
        return state, jnp.where(ends, self.request(None), request)


_BOUNDING = {
    "coset": Phase(
        Proving._begin_solving,
        Proving._coset_points,
        Proving._add_labels,
        "proof",
        in_place=True,
        purpose=Purpose.PROVING,
    ),
    "solve": Phase(Proving._solve, repeats=True),
    "bound": Phase(Proving._bound),
}


@dataclass(frozen=True, kw_only=True)
class ProvingSparse(Proving, Sparse):  # type: ignore[misc]
    pass


@dataclass(frozen=True, kw_only=True)
class ProvingDense(Proving, Dense):  # type: ignore[misc]
    pass


def _precision(state: State) -> Array:
    return state.goal.eps * 0.5 ** state.proof.look.astype(jnp.float32)


def _with_risk(state: State) -> State:
    delta = share_of_look(state.proof.delta, state.proof.look.astype(jnp.float32))
    return replace(state, goal=replace(state.goal, delta=delta, z=traced_quantile(delta)))
