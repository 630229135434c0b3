"""A Gaussian process on the cube, fitted by marginal likelihood.

Its kernel is `sum_j a_j * exp(-SCALES[j] * D(x, x'))`, where D adds up a relevance for each variable in which the
points differ. That gives each Fourier coefficient an independent prior: the relevances say which variables matter,
and the amplitudes `a_j` how fast the weight falls with the degree. Chosen terms can have a variance of their own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack, solve

from jaxfourier.regression.cholesky import lower_factor

SCALES = np.array([0.25, 1.0, 4.0])  # each four times the last, so that its kernel is two squarings away
_TAILS = 4.0  # degrees of freedom of the prior on log relevances, heavy enough to switch most variables off
_USUAL_LOGS, _VAGUE = np.log([1.0, 0.3, 0.1, 0.05]), 1 / 25  # of the amplitudes and the noise; their precision
_CONVERGED = 0.02  # nats that another step promises
_LONGEST_STEP = 2.0
_JITTER = 1e-6
TUNING_ROWS = 1024  # time is cubic in the rows
_MOST_LEFT_OUT, _ROWS_PER_BLOCK = 1536, 256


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

    def parts(self, x: np.ndarray, others: np.ndarray | None = None) -> list[np.ndarray]:
        """The kernel matrix of each scale, without its amplitude."""
        exponent = (x * (self.relevances * SCALES[0] / 2)) @ (x if others is None else others).T
        exponent -= self.relevances.sum() * SCALES[0] / 2
        parts = [np.exp(np.maximum(exponent, -20, out=exponent), out=exponent)]  # subnormal numbers are very slow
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
    """The mean at x is `sum_k dual[k] * kernel(x, x_k)`. `variances` are those of the last few y, each given all
    the others."""

    kernel: Kernel
    dual: np.ndarray
    variances: np.ndarray
    length: float  # minus the log of the evidence

    @property
    def left_out_errors(self) -> np.ndarray:
        return self.dual[-len(self.variances) :] * self.variances


@dataclass(frozen=True, eq=False)
class Process:
    """`features` is `[terms, rows]`: the characters of the chosen terms, times their prior standard deviations."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    features: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "Process":
        return Process(self.x[rows], self.y[rows], self.weights[rows], self.features[:, rows])

    def invert(self, parts: list[np.ndarray], kernel: Kernel) -> tuple[np.ndarray, float]:
        """The inverse of the covariance of y, and minus the log of y's density."""
        covariance = self.features.T @ self.features
        for amplitude, part in zip(kernel.amplitudes, parts, strict=True):
            covariance += amplitude * part
        factor = self._factor(covariance, kernel)
        volume = np.log(np.diag(factor)).sum()
        lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        precision = lower + lower.T
        precision[np.diag_indices(len(self.y))] /= 2
        return precision, float(volume + self.y @ precision @ self.y / 2)

    def posterior(self, kernel: Kernel) -> Posterior:
        """With one matrix in memory. The corner of its Cholesky factor gives the same corner of its inverse."""
        covariance = np.zeros((len(self.y), len(self.y)))
        for at in range(0, len(self.y), _ROWS_PER_BLOCK):
            rows, later = slice(at, at + _ROWS_PER_BLOCK), slice(at, None)
            covariance[rows, later] = self.features[:, rows].T @ self.features[:, later]
            for amplitude, part in zip(kernel.amplitudes, kernel.parts(self.x[rows], self.x[later]), strict=True):
                covariance[rows, later] += amplitude * part
        factor = self._factor(covariance, kernel)
        dual = cho_solve((factor, True), self.y, check_finite=False)
        corner, _ = lapack.dtrtri(factor[-_MOST_LEFT_OUT:, -_MOST_LEFT_OUT:], lower=True)
        length = kernel.prior()[0] + np.log(np.diag(factor)).sum() + self.y @ dual / 2
        return Posterior(kernel, dual, 1 / np.square(corner).sum(0), float(length))

    def _factor(self, covariance: np.ndarray, kernel: Kernel) -> np.ndarray:
        """With the noise added, from the upper triangle and in place."""
        covariance[np.diag_indices(len(self.y))] += kernel.noise / self.weights + _JITTER
        return lower_factor(covariance)

    def tune(self, start: Kernel, steps: int) -> tuple[Kernel, float]:
        """Damped Newton steps on the evidence of the first rows, and the length that they reach."""
        sample, logs, damping = self[:TUNING_ROWS], start.logs, 1.0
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
        return Kernel(logs), length

    def quadratic(self, logs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """What tuning minimises, its gradient, and the "average information" that stands in for its Hessian."""
        kernel, x = Kernel(logs), self.x
        parts = kernel.parts(x)
        precision, length = self.invert(parts, kernel)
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
