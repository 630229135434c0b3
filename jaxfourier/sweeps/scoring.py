"""From a run's result to its row, with the errors that the learner does not measure itself."""

import functools
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.asking import Asker
from jaxfourier.core.learner import own_key
from jaxfourier.core.programs import is_tracing
from jaxfourier.core.sizes import batch_size
from jaxfourier.core.status import Status
from jaxfourier.fourier.cosets import coset_points, whole_cube
from jaxfourier.fourier.evaluation import classify, evaluate
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import slots_in_use
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.noise import averaged, under_the_noise
from jaxfourier.proofs.measuring import fresh_points, most_samples
from jaxfourier.sweeps.grid import Grid, oracle_for
from jaxfourier.sweeps.results import NO_STEPS, Finished, blank_rows
from jaxfourier.trees.optimal import least_errors

_FEWEST_CLEAN_SAMPLES = 1 << 14  # a standard error of at most 0.004, and all points up to n = 14
_CLEAN_KEY = 0xC1EA  # a purpose that no learner has
_LABELS_HELD = 1 << 25
_GRAIN = 4096  # points in one call of an oracle
Function = tuple[str, int]  # a target, and the seed that made it
Numbers = dict[str, Any]


def clean_samples(eps: float, delta: float) -> int:
    return max(most_samples(eps, delta), _FEWEST_CLEAN_SAMPLES)


def numbers_of(result: Any, oracle: Oracle, key: Array, samples: int) -> Numbers:
    """A row's columns. It can be traced."""
    numbers = {name: getattr(result, name) for name in ("error", "queries", "status")}
    numbers["error_low"], numbers["error_high"] = result.error_interval
    # A learner that bounds nothing has still shown that no tree's error is below 0.
    for name, otherwise in ("loss", np.nan), ("steps", NO_STEPS), ("lower_bound", 0.0):
        numbers[name] = getattr(result, name, otherwise)
    if hasattr(result, "proved"):
        numbers["proved"] = result.proved
    # A Python function's answers may cost money, so it is asked nothing beyond the run's budget.
    if (clean := under_the_noise(oracle)) and clean.traceable:
        numbers["clean_error"] = _error_against(averaged(clean), result, own_key(key, _CLEAN_KEY), samples)
    return numbers


def _error_against(oracle: Oracle, result: Any, key: Array, samples: int) -> Array:
    """On fresh points, or on the whole cube if that is no larger."""
    n, whole = oracle.n, oracle.n < samples.bit_length()
    count = 1 << n if whole else samples
    # A polynomial with all 2**n terms costs one transform, however many points there are.
    terms = len(result.polynomial.sets) if hasattr(result, "polynomial") else 0
    batch = count if terms >> n else batch_size(n, count)

    def of_batch(first: Any) -> Array:
        points = coset_points(whole_cube(n), first, batch) if whole else fresh_points(key, first, n, batch)
        labels = oracle.label(points, jax.random.fold_in(key, first + 1) if oracle.random else None)
        return (1 - _predictions(result, points) * labels).mean() / 2

    firsts = np.arange(0, count, batch, dtype=np.int32)
    return jax.lax.map(of_batch, firsts).mean() if is_tracing() else jnp.stack(list(map(of_batch, firsts))).mean()


def _predictions(result: Any, points: Points) -> Array:
    if hasattr(result, "tree"):
        return result.tree.label(points, None)
    p = result.polynomial
    return classify(
        evaluate(p.sets, p.coefficients, points, slots_in_use(p)), getattr(result, "threshold", jnp.float32(0))
    )


_compiled_predictions = jax.jit(_predictions)


class Scorer:
    """Makes rows on the host. With `exact`, runs on one function share its table, which is solved once for all t."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._epss = np.array([setting.eps for setting in grid.settings], np.float32)
        self._most_leaves = int(max(setting.t for setting in grid.settings))
        held = _LABELS_HELD >> max(setting.n for setting in grid.settings)
        self._tables = functools.lru_cache(held)(self._read_tables)
        self._opts: dict[Function, np.ndarray] = {}  # for each number of leaves
        self._solving = threading.Lock()

    def finished(self, runs: np.ndarray, numbers: Numbers, results: list[Any]) -> Finished:
        rows = blank_rows(*self._grid.locate(runs))
        for name, values in numbers.items():
            rows[name] = np.asarray(values)
        if "proved" not in numbers:
            rows["proved"] = rows["error_high"] - rows["lower_bound"] <= self._epss[rows["setting"]]
        sound = rows["status"] != Status.BAD_ORACLE
        rows["proved"] &= sound
        if self._grid.exact:
            self._add_exact([(rows[index], results[index]) for index in np.flatnonzero(sound)])
        return Finished(runs, rows, results if self._grid.keep else ())

    def _add_exact(self, runs: list[tuple[np.void, Any]]) -> None:
        functions = [self._function(row) for row, _ in runs]
        with self._solving:
            new = [function for function in dict.fromkeys(functions) if function not in self._opts]
            curves = least_errors([self._tables(*function)[0] for function in new], self._most_leaves)
            self._opts.update(zip(new, curves, strict=True))
        for (row, result), function in zip(runs, functions, strict=True):
            setting = self._grid.settings[row["setting"]]
            predict = _predictions if hasattr(result, "tree") else _compiled_predictions  # a tree compiles its own
            guesses = np.asarray(predict(result, _whole_cube(setting.n)), float)
            for name, means in zip(("exact_error", "clean_error"), self._tables(*function), strict=False):
                row[name] = (1 - guesses * means).mean() / 2
            row["opt"] = self._opts[function][: int(setting.t)][-1]

    def _function(self, row: np.void) -> Function:
        name = self._grid.settings[row["setting"]].target
        return name, 0 if isinstance(self._grid.targets[name], Oracle) else int(row["seed"])

    def _read_tables(self, name: str, seed: int) -> list[np.ndarray]:
        """The mean labels, and then those under the noise, if there is any."""
        key = jax.random.key(seed)
        oracle = oracle_for(self._grid.targets[name], key)
        askers = [Asker(key, averaged(f), 1.0) for f in (oracle, under_the_noise(oracle)) if f]
        return [np.asarray(asker.ask(_whole_cube(oracle.n), grain=min(1 << oracle.n, _GRAIN))) for asker in askers]


@functools.lru_cache(maxsize=4)
def _whole_cube(n: int) -> Points:
    return jax.device_get(coset_points(whole_cube(n), 0, 1 << n))
