"""From a run's result to its row, with the errors that the learner does not measure itself."""

import functools
import threading
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core import bits
from jaxfourier.core.asking import Asker, is_allowed
from jaxfourier.core.learner import own_key
from jaxfourier.core.programs import is_tracing
from jaxfourier.core.sizes import batch_size
from jaxfourier.core.status import Status
from jaxfourier.fourier.cosets import coset_points, whole_cube
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.kernels.bits import pack
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.noise import averaged, under_the_noise
from jaxfourier.proofs.measuring import Measured, Tally, fresh_points, most_samples
from jaxfourier.sweeps.grid import Grid, Params, oracle_for
from jaxfourier.sweeps.hypotheses import kept_form, predictions, rule_in, status_of, values_at
from jaxfourier.sweeps.results import NO_COUNT, NO_STATUS, Finished, blank_rows
from jaxfourier.trees.optimal import least_errors

_FEWEST_CLEAN_SAMPLES = 1 << 14  # a standard error of at most 0.004, and all points up to n = 14
_SCORING_KEY = 0xC1EA  # a purpose that no learner has
_LABELS_HELD = 1 << 25
_GRAIN = 4096  # points in one call of an oracle
Function = tuple[str, Params, int]  # a target, and the parameters and the seed that made it
Numbers = dict[str, Any]


@dataclass(frozen=True)
class Scoring:
    """The part that needs the run's oracle and its result. It can be traced."""

    samples: int  # for an error at the run's eps
    delta: float | None  # of the interval, where the sweep measures the error. None where the learner does
    exact: bool
    keep: bool

    @staticmethod
    def of(grid: Grid, number: int) -> "Scoring":
        setting, plan = grid.settings[number], grid.plans[number]
        samples = most_samples(setting.eps, plan.delta if plan else grid.delta)
        if callable(grid.learners[setting.learner]):
            return Scoring(samples, grid.delta, grid.exact, grid.keep)
        return Scoring(max(samples, _FEWEST_CLEAN_SAMPLES), None, grid.exact, grid.keep)

    def score(self, result: Any, spent: tuple[Any, Any], oracle: Oracle, key: Array) -> tuple[Numbers, Any]:
        """A row's columns, and what is kept. `spent` is the queries for measuring, and for proving."""
        key = own_key(key, _SCORING_KEY)
        # A Python function's answers may cost money, so it is asked no more than the error takes.
        clean = [averaged(f) for f in [under_the_noise(oracle)] if f and f.traceable]
        if self.delta is None:
            numbers = _as_reported(result, spent)
            clean_errors: Any = _compare(result, clean, key, self.samples)[0] if clean else []
        else:
            numbers, clean_errors = self._measured(result, oracle, clean, key, self.delta)
        if clean:
            numbers["clean_error"] = clean_errors[-1]
        if self.exact:
            numbers["guesses"] = pack(predictions(result, values_at(result, _cube(oracle.n), key)) < 0)
        return numbers, kept_form(result, is_tracing()) if self.keep else None

    def _measured(
        self, result: Any, oracle: Oracle, clean: list[Oracle], key: Array, delta: float
    ) -> tuple[Numbers, Array]:
        samples = max(self.samples, _FEWEST_CLEAN_SAMPLES) if clean and oracle.traceable else self.samples
        errors, losses, sound, is_exact = _compare(result, [oracle, *clean], key, samples)
        if is_exact:
            measured = Measured(errors[0], (errors[0], errors[0]), losses[0])
        else:
            tally = Tally(jnp.int32(samples), jnp.round(errors[0] * samples).astype(jnp.int32), losses[0] * samples)
            measured = tally.measured(jnp.float32(delta), samples)
        numbers = {
            "error": measured.error,
            "error_low": measured.error_interval[0],
            "error_high": measured.error_interval[1],
            "loss": measured.loss if isinstance(rule_in(result), Polynomial) else np.nan,
            "status": jnp.where(sound, status_of(result, NO_STATUS), np.int32(Status.BAD_ORACLE)),
            "lower_bound": 0.0,  # its own may be for another t
        }
        counts = {name: getattr(result, name, None) for name in ("queries", "steps")}
        return numbers | {name: count for name, count in counts.items() if count is not None}, errors


def _as_reported(result: Any, spent: tuple[Any, Any]) -> Numbers:
    numbers = {name: getattr(result, name) for name in ("error", "queries", "status")}
    numbers["error_low"], numbers["error_high"] = result.error_interval
    numbers["queries_measuring"], numbers["queries_proving"] = spent
    numbers["lower_bound"] = 0.0  # a learner that bounds nothing has still shown that much
    return numbers | {
        name: getattr(result, name) for name in ("loss", "steps", "lower_bound", "proved") if hasattr(result, name)
    }


def _compare(result: Any, oracles: list[Oracle], key: Array, samples: int) -> tuple[Array, Array, Array, bool]:
    """The errors and the losses against each oracle; whether the first gave only +1 and -1; whether those are exact.

    They are from fresh points, or from the whole cube if that is no larger and the labels are known to be fixed.
    """
    rule, n = rule_in(result), oracles[0].n
    is_random = any(f.random or f.repeats for f in oracles) or (isinstance(rule, Oracle) and rule.random)
    whole = n < samples.bit_length() and not is_random
    count = 1 << n if whole else samples
    # A polynomial with all 2**n terms costs one transform, however many points there are.
    batch = count if isinstance(rule, Polynomial) and len(rule.sets) >> n else batch_size(n, count)

    def of_batch(first: Any) -> Array:
        points = coset_points(whole_cube(n), first, batch) if whole else fresh_points(key, first, n, batch)
        own = jax.random.fold_in(key, first + 1) if is_random else key
        values = values_at(result, points, jax.random.fold_in(own, 1) if is_random else key)
        labels = jnp.stack([f.label(points, own if f.random else None) for f in oracles])
        terms = (1 - predictions(result, values) * labels) / 2, jnp.abs(values - labels), ~is_allowed(labels, None)
        return jnp.stack([term.astype(jnp.float32).mean(1) for term in terms])

    firsts = np.arange(0, count, batch, dtype=np.int32)
    errors, losses, bad = (jax.lax.map(of_batch, firsts) if is_tracing() else jnp.stack([*map(of_batch, firsts)])).mean(
        0
    )
    return errors, losses, bad[0] == 0, whole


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
        rows, guesses = blank_rows(*self._grid.locate(runs)), numbers.pop("guesses", None)
        for name, values in numbers.items():
            rows[name] = np.asarray(values)
        others = np.maximum(rows["queries_measuring"], 0) + np.maximum(rows["queries_proving"], 0)
        rows["queries_learning"] = np.where(rows["queries"] == NO_COUNT, NO_COUNT, rows["queries"] - others)
        if "proved" not in numbers:
            rows["proved"] = rows["error_high"] - rows["lower_bound"] <= self._epss[rows["setting"]]
        sound = rows["status"] != Status.BAD_ORACLE
        rows["proved"] &= sound
        if guesses is not None:
            guesses = np.asarray(guesses).reshape(len(runs), -1)
            self._add_exact([(rows[index], guesses[index]) for index in np.flatnonzero(sound)])
        return Finished(runs, rows, results if self._grid.keep else ())

    def finished_together(self, runs: np.ndarray, numbers: Numbers, kept: Any) -> Finished:
        """`kept` has a row for each run."""
        results = [jax.tree.map(lambda a, i=i: a[i], kept) for i in range(len(runs) * self._grid.keep)]
        return self.finished(runs, numbers, results)

    def _add_exact(self, runs: list[tuple[np.void, np.ndarray]]) -> None:
        functions = [self._function(row) for row, _ in runs]
        with self._solving:
            new = [function for function in dict.fromkeys(functions) if function not in self._opts]
            curves = least_errors([self._tables(*function)[0] for function in new], self._most_leaves)
            self._opts.update(zip(new, curves, strict=True))
        for (row, words), function in zip(runs, functions, strict=True):
            setting = self._grid.settings[row["setting"]]
            guesses = np.where(bits.unpack(words)[: 1 << setting.n], -1.0, 1.0)
            for name, means in zip(("exact_error", "clean_error"), self._tables(*function), strict=False):
                row[name] = (1 - guesses * means).mean() / 2
            row["opt"] = self._opts[function][: int(setting.t)][-1]

    def _function(self, row: np.void) -> Function:
        setting = self._grid.settings[row["setting"]]
        is_fixed = isinstance(self._grid.targets[setting.target], Oracle)
        return setting.target, setting.params, 0 if is_fixed else int(row["seed"])

    def _read_tables(self, name: str, params: Params, seed: int) -> list[np.ndarray]:
        """The mean labels, and then those under the noise, if there is any."""
        key = jax.random.key(seed)
        oracle = oracle_for(self._grid.targets[name], key, dict(params))
        askers = [Asker(key, averaged(f), 1.0) for f in (oracle, under_the_noise(oracle)) if f]
        return [np.asarray(asker.ask(_cube_on_host(oracle.n), grain=min(1 << oracle.n, _GRAIN))) for asker in askers]


def _cube(n: int) -> Points:
    return coset_points(whole_cube(n), 0, 1 << n) if is_tracing() else _cube_on_host(n)


@functools.lru_cache(maxsize=4)
def _cube_on_host(n: int) -> Points:
    return jax.device_get(coset_points(whole_cube(n), 0, 1 << n))
