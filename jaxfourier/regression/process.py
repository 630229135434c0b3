"""A Gaussian process on the cube, fitted by marginal likelihood.

Its kernel is `sum_j a_j * exp(-SCALES[j] * D(x, x'))`, where D adds up a relevance for each variable in which the
points differ. That gives each Fourier coefficient an independent prior: the relevances say which variables matter,
and the amplitudes `a_j` how fast the weight falls with the degree. Chosen terms can have a variance of their own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve

from jaxfourier.regression.design import distinct_rows

SCALES = np.array([0.25, 1.0, 4.0])  # each four times the last, so that its kernel is two squarings away
_TAILS = 4.0  # degrees of freedom of the prior on log relevances, heavy enough to switch most variables off
_USUAL_LOGS, _VAGUE = np.log([1.0, 0.3, 0.1, 0.05]), 1 / 25  # of the amplitudes and the noise; their precision
_CONVERGED = 0.05  # nats that another step promises
_LONGEST_STEP = 2.0
_JITTER = 1e-7
_TUNING_ROWS, ROWS_PER_SUBCUBE = 1024, 2200  # time is cubic in the rows, and memory quadratic


@dataclass(frozen=True, eq=False)
class Kernel:
    """The logs of the n relevances, of the amplitudes, and of the noise's variance."""

    logs: np.ndarray

    @staticmethod
    def guess(influences: np.ndarray, signal: float, noise: float) -> "Kernel":
        n = len(influences)
        shares = (influences + 0.5 / n) / (influences.sum() + 0.5)
        return Kernel(np.log(np.concatenate([shares, 0.6 * signal / SCALES, [noise]])))

    @property
    def relevances(self) -> np.ndarray:
        return np.exp(self.logs[: -len(SCALES) - 1])

    @property
    def amplitudes(self) -> np.ndarray:
        return np.exp(self.logs[-len(SCALES) - 1 : -1])

    @property
    def noise(self) -> float:
        return float(np.exp(self.logs[-1]))

    def parts(self, x: np.ndarray) -> list[np.ndarray]:
        """The kernel matrix of each scale, without its amplitude."""
        scaled = x * np.sqrt(self.relevances * SCALES[0] / 2)
        exponent = scaled @ scaled.T
        exponent -= self.relevances.sum() * SCALES[0] / 2
        parts = [np.exp(np.maximum(exponent, -10, out=exponent), out=exponent)]  # subnormal numbers are very slow
        for _ in SCALES[1:]:
            squared = np.square(parts[-1])
            parts.append(np.square(squared, out=squared))
        return parts

    def prior(self) -> tuple[float, np.ndarray, np.ndarray]:
        """Minus the log prior, its gradient, and a positive stand-in for its Hessian.

        It draws the log relevances together. On the amplitudes and the noise it is vague, and only keeps them finite.
        """
        n, rest = len(self.relevances), self.logs[len(self.relevances) :] - _USUAL_LOGS
        offsets = self.logs[:n] - self.logs[:n].mean()
        pulls = (_TAILS + 1) / (_TAILS + offsets**2)
        length = (_TAILS + 1) / 2 * np.log1p(offsets**2 / _TAILS).sum() + _VAGUE * rest @ rest / 2
        slope = np.append(pulls * offsets - np.mean(pulls * offsets), _VAGUE * rest)
        curvature = np.diag(np.append(pulls, np.full(len(rest), _VAGUE)))
        curvature[:n, :n] += (pulls.mean() - pulls - pulls[:, None]) / n
        return float(length), slope, curvature


@dataclass(frozen=True, eq=False)
class Posterior:
    """The mean at x is `sum_k dual[k] * kernel(x, x_k)`. `variances` are those of each y given all the others."""

    kernel: Kernel
    dual: np.ndarray
    variances: np.ndarray
    length: float  # minus the log of the evidence

    @property
    def left_out_errors(self) -> np.ndarray:
        return self.dual * self.variances


@dataclass(frozen=True, eq=False)
class Process:
    """`features` is `[terms, rows]`: the characters of the chosen terms, times their prior standard deviations."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    features: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "Process":
        return Process(self.x[rows], self.y[rows], self.weights[rows], self.features[:, rows])

    def invert(self, kernel: Kernel, parts: list[np.ndarray] | None = None) -> tuple[np.ndarray, float]:
        """The inverse of the covariance of y, and minus the log of y's density."""
        covariance = self.features.T @ self.features
        for amplitude, part in zip(kernel.amplitudes, parts or kernel.parts(self.x), strict=True):
            covariance += amplitude * part
        covariance[np.diag_indices(len(self.y))] += kernel.noise / self.weights + _JITTER
        factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        volume = np.log(np.diag(factor)).sum()
        lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        precision = lower + lower.T
        precision[np.diag_indices(len(self.y))] /= 2
        return precision, float(volume + self.y @ precision @ self.y / 2)

    def posterior(self, kernel: Kernel) -> Posterior:
        """Exact for few rows. Many are split on the most relevant variables into independent subcubes."""
        split = self._split(kernel)
        dual, variances, length = np.zeros(len(self.y)), np.zeros(len(self.y)), kernel.prior()[0]
        for rows in self._subcubes(split):
            precision, part = self[rows].invert(kernel)
            dual[rows], variances[rows], length = precision @ self.y[rows], 1 / np.diag(precision), length + part
        logs = kernel.logs.copy()
        logs[split] = np.inf  # which says the same: points that differ there are independent
        return Posterior(Kernel(logs), dual, variances, length)

    def _split(self, kernel: Kernel) -> list[int]:
        split: list[int] = []
        while len(rows := max(self._subcubes(split), key=len)) > ROWS_PER_SUBCUBE:
            split.append(int(np.argmax(kernel.relevances * self.x[rows].var(0) ** 4)))
        return split

    def _subcubes(self, split: list[int]) -> list[np.ndarray]:
        which = distinct_rows(self.x[:, split] < 0)[1] if split else np.zeros(len(self.y), int)
        return [np.flatnonzero(which == subcube) for subcube in range(which.max() + 1)]

    def tune(self, start: Kernel, steps: int) -> Kernel:
        """Damped Newton steps on the evidence of the first rows."""
        sample, logs, damping = self[:_TUNING_ROWS], start.logs, 1.0
        length, slope, curvature = sample.quadratic(logs)
        for _ in range(steps):
            step = -solve(curvature + damping * np.eye(len(logs)), slope, assume_a="pos", check_finite=False)
            if -slope @ step < _CONVERGED:
                break
            tried = np.clip(logs + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), -16, 7)
            there = sample.quadratic(tried)
            if there[0] < length:
                logs, (length, slope, curvature), damping = tried, there, max(damping / 2, 0.1)
            else:
                damping = 4 * max(damping, 0.5)
        return Kernel(logs)

    def quadratic(self, logs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """What tuning minimises, its gradient, and the "average information" that stands in for its Hessian."""
        kernel, x = Kernel(logs), self.x
        parts = kernel.parts(x)
        precision, length = self.invert(kernel, parts)
        dual, noises = precision @ self.y, kernel.noise / self.weights
        decay = sum(factor * part for factor, part in zip(kernel.amplitudes * SCALES, parts, strict=True))
        # For each parameter, with D the covariance's derivative: `D @ dual`, and the trace of `precision @ D`.
        moved = np.column_stack(
            [
                kernel.relevances / 2 * (x * (decay @ (x * dual[:, None])) - (decay @ dual)[:, None]),
                *(amplitude * (part @ dual) for amplitude, part in zip(kernel.amplitudes, parts, strict=True)),
                noises * dual,
            ]
        )
        decay *= precision
        traces = np.concatenate(
            [
                kernel.relevances / 2 * (((decay @ x) * x).sum(0) - decay.sum()),
                kernel.amplitudes * [np.vdot(precision, part) for part in parts],
                [np.diag(precision) @ noises],
            ]
        )
        prior, prior_slope, prior_curvature = kernel.prior()
        slope = (traces - dual @ moved) / 2 + prior_slope
        return length + prior, slope, moved.T @ (precision @ moved) / 2 + prior_curvature
