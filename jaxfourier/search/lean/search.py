"""The lean search: each step asks one request, learns from it or takes a proof further, and chooses the next."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from jaxfourier.core.driver import Driver, only_if
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import pytree
from jaxfourier.core.sizes import power_above, power_below
from jaxfourier.core.status import RUNNING, Status
from jaxfourier.kernels.bits import WORD, scramble
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.fourier.transform import fwht
from jaxfourier.search.lean import policy
from jaxfourier.search.lean.answers import Answers
from jaxfourier.search.lean.model import Misfit, Model, refine
from jaxfourier.search.lean.policy import Aim, Memory
from jaxfourier.search.lean.probe import PEAKS, Peaks, Probe, add_peaks, find_peaks, read_peaks
from jaxfourier.search.lean.proof import Proof, Risk, after_sample, after_scan, least_slack, scan_size
from jaxfourier.search.lean.requests import Kind, Request, Tally, gather
from jaxfourier.search.lean.syndromes import Code

_COSET_SIZES = [1 << bits for bits in range(14, 25, 2)]  # so few that most settings share a compiled program
_MOST_TERMS, _MOST_ANSWERS, _MOST_ANSWER_BITS = 1 << 14, 1 << 19, 1 << 27
_GUESSED_DEGREE = 8
_MOST_STEPS = 256
FINEST_THETA = 1e-5  # below this, float32 cannot tell a coefficient from rounding
MOST_WORDS = 1 << 30  # of points; they are counted in int32


@pytree
class State:
    answers: Answers
    model: Model
    misfit: Misfit
    probe: Probe
    peaks: Peaks
    proof: Proof
    memory: Memory
    request: Request
    steps: Int32[Array, ""]
    status: Int32[Array, ""]

    @property
    def learned(self) -> Bool[Array, ""]:
        """Whether the last step fitted the model anew, as opposed to working on a proof."""
        return (self.status != Status.CONVERGED.value) & ~self.request.is_(Kind.SCAN)

    def best(self, theta: Array) -> Polynomial:
        """What the proof vouches for, or else every set that seems large enough."""
        p = self.model.polynomial
        unproved = jnp.where(jnp.abs(p.coefficients) >= theta / 2, p.coefficients, 0)
        return replace(p, coefficients=jnp.where(self.status == Status.CONVERGED.value, self.proof.claims, unproved))


@dataclass(frozen=True)
class LeanSearch:
    """The sizes of a search for labels of size at most 1."""

    n: int
    terms: int
    answers: int
    coset: int
    code: Code | None
    hinted: bool  # the code's degree is the caller's, not a guess

    @staticmethod
    def sized(n: int, points: float, degree: int | None = None) -> "LeanSearch":
        """With room for cosets of this many points, if that can be had."""
        coset = next((size for size in _COSET_SIZES if size >= points), _COSET_SIZES[-1])
        answers = min(2 * coset, _MOST_ANSWERS, max(power_below(_MOST_ANSWER_BITS / n), _COSET_SIZES[0]))
        code = Code(n, _GUESSED_DEGREE if degree is None else max(degree, 1))
        saves = code.length < (n / 2 if degree is None else n)
        terms = min(coset // 16, _MOST_TERMS, max(power_above(2 ** min(n, 30)), PEAKS))
        return LeanSearch(n, terms, answers, coset, code if saves else None, saves and degree is not None)

    @jax.jit(static_argnums=0)
    def start(self) -> State:
        model, zero, zeros = Model.empty(self.n, self.terms), jnp.float32(0), jnp.zeros(PEAKS, jnp.float32)
        return State(
            Answers.empty(self.n, self.answers),
            model,
            Misfit(zero + 1, zero + 1, zero + 1),
            Probe(jnp.zeros(self.n, jnp.uint32), jnp.zeros(self.coset, jnp.float32), jnp.int32(WORD)),
            Peaks(zeros.astype(jnp.uint32), zeros, zero, zero),
            Proof.none(self.terms),
            policy.first_memory(),
            Request(jnp.int32(Kind.SAMPLE), jnp.int32(0), jnp.int32(1), jnp.bool(False)),
            jnp.int32(0),
            jnp.int32(RUNNING),
        )

    def step(self, driver: Driver, ledger: Ledger, key: Array, aim: Aim, state: State) -> tuple[State, Ledger]:
        """The first step asks nothing. The aim may change between steps, but not during a proof."""
        key, known = jax.random.fold_in(key, state.steps), (state.answers, state.model, state.probe)
        tally, ledger = gather(driver, ledger, key, state.request, self.code, known, state.peaks.buckets)
        return self._think(aim, state, tally, ledger), ledger

    def run(self, driver: Driver, ledger: Ledger, key: Array, aim: Aim) -> tuple[State, Ledger]:
        return driver.loop(
            lambda run: run[0].status == RUNNING,
            lambda run: self.step(driver, run[1], key, aim, run[0]),
            (self.start(), ledger),
        )

    @jax.jit(static_argnums=0)
    def _think(self, aim: Aim, state: State, tally: Tally, ledger: Ledger) -> State:
        request = state.request
        table = only_if(request.is_(Kind.PROBE, Kind.SCAN), lambda values: fwht(values) / request.count, tally.on_coset)
        state = replace(state, answers=tally.answers, memory=state.memory.after(request), steps=state.steps + 1)
        state, scan = self._prove(aim, state, tally, table)
        proved = request.is_(Kind.CHECK, Kind.SCAN) & state.proof.holds
        kind = jnp.where(scan > 0, jnp.int32(Kind.SCAN), jnp.int32(Kind.SAMPLE))
        state = replace(state, request=replace(request, kind=kind, count=scan))
        state = only_if(~proved & (scan == 0), lambda state: self._learn(aim, state, request, tally, table), state)
        status = jnp.where(
            (state.status == RUNNING) & (state.steps >= _MOST_STEPS), Status.STEP_LIMIT.value, state.status
        )
        return replace(state, status=ledger.verdict(jnp.where(proved, Status.CONVERGED.value, status)))

    def _prove(self, aim: Aim, state: State, tally: Tally, table: Float[Array, " capacity"]) -> tuple[State, Array]:
        """Take the attempt further, if there is one. Returns the size of its next scan, or 0 if it has none."""
        request, model, memory = state.request, state.model, state.memory
        risk, count = Risk.of_attempt(aim.delta, memory.attempts - 1), request.count.astype(jnp.float32)
        checking, scanning = request.is_(Kind.CHECK), request.is_(Kind.SCAN)
        sampled = after_sample(risk, model, tally.moments, count, aim.theta)
        scanned = after_scan(risk, model, state.proof, tally.coset, table, count, aim.theta)
        proof = jax.tree.map(lambda first, later: jnp.where(checking, first, later), sampled, scanned)

        seen = jnp.maximum(jnp.sqrt(tally.moments.inside[1] / count), state.misfit.spread)
        wanted = scan_size(risk, seen, proof.spread, aim.theta, least_slack(model, proof, aim.theta), memory.peak)
        allowed = jnp.minimum(aim.words - memory.words, 2**30).astype(jnp.float32) * WORD
        begin = checking & (wanted <= self.coset) & (risk.scans * wanted <= jnp.minimum(allowed, memory.proof_limit))
        scan = jnp.where(proof.holds, 0, jnp.where(begin, wanted, jnp.where(scanning & (proof.scans > 0), count, 0)))
        return replace(state, proof=proof), scan.astype(jnp.int32)

    def _learn(self, aim: Aim, state: State, request: Request, tally: Tally, table: Array) -> State:
        fresh = Probe(tally.coset, table, request.count)
        probe = only_if(request.is_(Kind.PROBE), lambda _: fresh, state.probe)

        def decode(_: tuple[Model, Array]) -> tuple[Model, Array]:
            sets, valid = read_peaks(probe, state.peaks, request.length, tally.moved, self.code, request.coded)
            return add_peaks(state.model, probe, state.peaks, sets, valid)

        model, decoded = only_if(request.is_(Kind.MOVE), decode, (state.model, jnp.float32(0)))
        seed = scramble(tally.coset[0])
        model, misfit = refine(seed, state.answers, model, jnp.maximum(aim.theta / 256, 1e-6))
        peaks = find_peaks(probe, model)
        lesson = policy.Lesson(request, model, misfit, state.misfit, probe.size, peaks, decoded)
        room = policy.Room(self.n, self.coset, self.code, self.hinted, state.answers.count == self.answers)
        request, memory, status = policy.decide(aim, room, state.memory, lesson)
        return State(state.answers, model, misfit, probe, peaks, state.proof, memory, request, state.steps, status)
