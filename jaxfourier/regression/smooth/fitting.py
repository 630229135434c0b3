"""A polynomial with many small terms: a Gaussian process, plus the grown terms that it cannot account for."""

from dataclasses import dataclass

import numpy as np

from jaxfourier.fourier.attributions import Terms
from jaxfourier.regression.design import influences, signs
from jaxfourier.regression.measurements import Model, Problem
from jaxfourier.regression.smooth.expansion import expand
from jaxfourier.regression.smooth.process import TUNING_ROWS, Kernel, Process
from jaxfourier.regression.smooth.saturation import saturate
from jaxfourier.regression.sparse.prior import naming_costs

_MOST_ROWS = 8192  # that it is fitted to: time is cubic in them, and memory quadratic
_MOST_CELLS = 8_000_000
_STEPS = 16
_NEAR, _LUCK = 20.0, 3.0  # nats that tuning may yet gain; that it can gain on pure noise
_SURPRISE = 3.0  # nats beyond the cost of its name, for a term to get a variance of its own


def is_affordable(problem: Problem) -> bool:
    """Where it could see less than half of the rows, growth has rows enough to do as well."""
    return problem.design.rows <= 2 * _MOST_ROWS and problem.design.bits.size <= _MOST_CELLS


@dataclass(frozen=True, eq=False)
class _Tuned:
    """A process around the terms `own`. `length` is that of the rows that it was tuned on."""

    process: Process
    own: Terms
    kernel: Kernel
    length: float


def smooth(problem: Problem, grown: Terms) -> Model:
    problem = problem[:_MOST_ROWS]
    residual = problem.y - problem.design.evaluate(grown)
    noise = float(np.clip(problem.weights @ residual**2 / max(problem.design.rows - len(grown), 1), 1e-3, 0.3))
    best = _tuned(problem, {(): 0.0}, Kernel.guess(influences(grown, problem.design.n), 1, noise))
    if len(own := _surprising(problem, best, grown)) > 1:
        rest = influences({members: c * (members not in own) for members, c in grown.items()}, problem.design.n)
        mixed = _tuned(problem, own, Kernel.guess(rest, min(rest.sum() + noise, 1), noise))
        best = min(best, mixed, key=lambda tuned: tuned.length)
    if len(own) < len(grown) and (alone := _with_noise_alone(problem, grown, noise)) < best.length + _NEAR:
        around = _tuned(problem, grown, Kernel.guess(np.zeros(problem.design.n), noise / 2, noise / 2))
        best = around if around.length < min(best.length, alone - _LUCK) else best
    posterior = best.process.posterior(best.kernel)
    terms = expand(posterior, problem)
    changes = _deviations(best.own) * (best.process.features @ posterior.dual)
    for (members, c), change in zip(best.own.items(), changes.tolist(), strict=True):
        terms[members] = terms.get(members, 0.0) + c + change
    if len(best.own) == 1:
        terms = saturate(problem, best.process, posterior, terms)
    return Model(terms, posterior.length + _naming(problem, best.own) + np.log(problem.weights).sum() / 2)


def _process(problem: Problem, own: Terms) -> Process:
    design = problem.design
    features = _deviations(own)[:, None] * design.matrix(list(own))
    return Process(signs(design.bits), problem.y - design.evaluate(own), problem.weights, features)


def _tuned(problem: Problem, own: Terms, start: Kernel) -> _Tuned:
    process = _process(problem, own)
    kernel, length = process.tune(start, _STEPS)
    return _Tuned(process, own, kernel, length + _naming(problem, own))


def _with_noise_alone(problem: Problem, grown: Terms, noise: float) -> float:
    """The length to beat, for a process to show that what the grown terms leave is more than noise."""
    white = Kernel.guess(np.zeros(problem.design.n), 1e-9, noise)
    length = _process(problem[:TUNING_ROWS], grown).posterior(white).length - white.prior()[0]
    return length + _naming(problem, grown)


def _naming(problem: Problem, own: Terms) -> float:
    """The nats that it takes to name the terms, and roughly their sizes."""
    return float(naming_costs(list(own), [], problem.design.n).sum() + 2 * (len(own) - 1))


def _deviations(own: Terms) -> np.ndarray:
    return np.array([abs(c) if members else 1.0 for members, c in own.items()])


def _surprising(problem: Problem, tuned: _Tuned, grown: Terms) -> Terms:
    """The constant, and the grown terms that are far larger than the process expects."""
    process, sets = tuned.process[:TUNING_ROWS], list(grown)
    characters = problem[:TUNING_ROWS].design.matrix(sets)
    whitened = characters @ process.invert(tuned.kernel.parts(process.x), tuned.kernel)[0]
    scores = (whitened @ process.y) ** 2 / (whitened * characters).sum(1)
    profits = (scores - 1 - np.log(np.maximum(scores, 1))) / 2 - naming_costs(sets, [], problem.design.n)
    return {(): 0.0} | {s: grown[s] for s, profit in zip(sets, profits, strict=True) if s and profit > _SURPRISE}
