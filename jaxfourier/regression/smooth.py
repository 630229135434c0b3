"""A polynomial with many small terms: a Gaussian process, plus the grown terms that it cannot account for."""

from dataclasses import dataclass, replace

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import influences, signs
from jaxfourier.regression.expansion import expand
from jaxfourier.regression.measurements import Model, Problem
from jaxfourier.regression.prior import naming_costs
from jaxfourier.regression.process import ROWS_PER_SUBCUBE, Kernel, Posterior, Process
from jaxfourier.regression.saturation import saturate

_MOST_ROWS, _MOST_CELLS = 10_000, 4_000_000  # beyond these, growth has rows enough to do nearly as well
_TRIAL_STEPS, _STEPS = 4, 16
_SURPRISE = 3.0  # nats beyond the cost of its name, for a term to get a variance of its own
_LUCK = 100.0  # nats times rows
_MARGIN = 3.0  # nats that tuning a kernel on pure noise can gain


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A process around the terms `own`. `extra` is the part of its length that the process does not count."""

    process: Process
    own: Terms
    extra: float
    kernel: Kernel
    posterior: Posterior

    @property
    def length(self) -> float:
        return self.posterior.length + self.extra

    def tuned(self) -> "_Candidate":
        kernel = self.process.tune(self.kernel, _STEPS)
        return replace(self, kernel=kernel, posterior=self.process.posterior(kernel))


def smoother(problem: Problem, grown: Model) -> Terms | None:
    """The terms of a process that has more evidence than the grown polynomial, if there is one."""
    design = problem.design
    if design.rows > _MOST_ROWS or design.bits.size > _MOST_CELLS:
        return None
    noise = max(_noise(problem, grown.terms), 1e-6)
    # On a handful of rows, a few terms often fit by luck.
    to_beat = grown.length + (_LUCK / design.rows if len(grown.terms) > 1 else 0)
    plain = _trial(problem, {(): 0.0}, Kernel.guess(influences(grown.terms, design.n), 1, min(noise, 0.3)))
    if plain.length < to_beat + 10 + design.rows / 50:  # near enough for more tuning to close the gap
        plain = plain.tuned()
    if plain.length >= to_beat:
        return _around_all(problem, grown.terms, noise)
    if len(own := _surprising(problem, plain, grown.terms)) > 1:
        rest = influences({members: c * (members not in own) for members, c in grown.terms.items()}, design.n)
        mixed = _trial(problem, own, Kernel.guess(rest, min(rest.sum() + noise, 1), min(noise, 0.3))).tuned()
        if mixed.length < plain.length:
            return _terms(mixed)
    return saturate(plain.process, plain.kernel, plain.posterior, _terms(plain))


def _around_all(problem: Problem, grown: Terms, noise: float) -> Terms | None:
    """The grown terms plus a process, if what they leave is more than noise."""
    alike = np.zeros(problem.design.n)
    around = _trial(problem, grown, Kernel.guess(alike, noise / 2, noise / 2))
    white = around.process.posterior(Kernel.guess(alike, 1e-9, noise))
    gain = white.length - white.kernel.prior()[0] - around.posterior.length
    return _terms(around.tuned()) if gain > _MARGIN else None


def _trial(problem: Problem, own: Terms, start: Kernel) -> _Candidate:
    design = problem.design
    # Subcubes share no feature, so there the terms keep their grown coefficients.
    features = (_deviations(own)[:, None] * design.matrix(list(own)))[: len(own) * (design.rows <= ROWS_PER_SUBCUBE)]
    process = Process(signs(design.bits), problem.y - design.evaluate(own), problem.weights, features)
    names = naming_costs(list(own), [], design.n).sum() + (len(own) - 1) * (2 if len(features) else 5)
    kernel = process.tune(start, _TRIAL_STEPS)
    return _Candidate(process, own, names + np.log(problem.weights).sum() / 2, kernel, process.posterior(kernel))


def _deviations(own: Terms) -> np.ndarray:
    return np.array([abs(c) if members else 1.0 for members, c in own.items()])


def _noise(problem: Problem, terms: Terms) -> float:
    residual = problem.y - problem.design.evaluate(terms)
    return float(problem.weights @ residual**2 / (problem.design.rows - len(terms)))


def _terms(candidate: _Candidate) -> Terms:
    process, posterior, own = candidate.process, candidate.posterior, candidate.own
    terms = expand(posterior, process.x)
    changes = _deviations(own) * (process.features @ posterior.dual if len(process.features) else 0)
    for (members, c), change in zip(own.items(), changes.tolist(), strict=True):
        terms[members] = terms.get(members, 0.0) + c + change
    return terms


def _surprising(problem: Problem, candidate: _Candidate, grown: Terms) -> Terms:
    """The constant, and the grown terms that are far larger than the process expects."""
    process, sets = candidate.process[:ROWS_PER_SUBCUBE], list(grown)
    characters = problem.design.matrix(sets)[:, :ROWS_PER_SUBCUBE]
    whitened = characters @ process.invert(candidate.kernel)[0]
    scores = (whitened @ process.y) ** 2 / (whitened * characters).sum(1)
    profits = (scores - 1 - np.log(np.maximum(scores, 1))) / 2 - naming_costs(sets, [], problem.design.n)
    return {(): 0.0} | {s: grown[s] for s, profit in zip(sets, profits, strict=True) if s and profit > _SURPRISE}
