"""Trees under inputs that are not uniform: against brute force on small cubes, and against CART on circuits."""

import functools
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import jax
import numpy as np

import jaxfourier as jf
from experiments import soundness
from experiments.benchmarks.timing import timed
from experiments.tables import Row
from experiments.targets import CIRCUITS, EPS

T, N = 16, 40
_POINTS = 100_000  # for judging, and as many others for CART
_MARGIN = 0.005
_RARE = 1e-5  # a delta at which one wrong bound in a thousand cases would be no chance


def _by_recursion(table: np.ndarray, p: np.ndarray, t: int) -> float:
    bits = np.arange(len(table))[:, None] >> np.arange(len(p)) & 1
    signed = (table * np.where(bits, p, 1 - p).prod(1)).reshape((2,) * len(p))

    @functools.cache
    def least(cube: tuple[int | None, ...], leaves: int) -> float:
        part = signed[tuple(slice(None) if bit is None else bit for bit in cube)]
        options = [(np.abs(part).sum() - abs(part.sum())) / 2]
        for i in (i for i, bit in enumerate(cube) if bit is None):
            low, high = ((*cube[:i], bit, *cube[i + 1 :]) for bit in (0, 1))
            options += [least(low, a) + least(high, leaves - a) for a in range(1, leaves)]
        return min(options)

    return least((None,) * len(p), t)


def hidden_cubes(seeds: int) -> Iterator[Row]:
    for family, make in soundness.FAMILIES.items():
        runs = []
        for seed in range(max(seeds // 4, 1)):
            rng = np.random.default_rng(seed)
            table, t, p = np.float32(make(rng)), int(rng.integers(2, 9)), rng.uniform(0.05, 0.95, N)
            spots = rng.permutation(N)[: soundness.SPOTS]
            opt = _by_recursion(table, p[spots], t)
            f = jf.from_jax(soundness.lookup, N, params=(table, spots))
            fit, seconds = timed(jf.fit_tree, jax.random.key(seed), f, t=t, eps=EPS, prove=True, p=p)
            miss = abs(float(jf.optimal_tree(jf.from_table(table), t=t, p=p[spots]).error) - opt)
            runs.append((miss, bool(fit.proved), int(fit.queries), seconds))
        misses, proved, queries, times = zip(*runs, strict=True)
        yield {
            "family": family,
            "optimal_tree's worst miss": f"{max(misses):.0e}",
            "proved": f"{sum(proved)}/{len(proved)}",
            "median queries": int(median(queries)),
            "median s": median(times),
            "met": max(misses) < 1e-6 and all(proved),
        }


def bounds(cases: int = 1000) -> Iterator[Row]:
    """`certify`, with its own pilot, on the cases of `soundness`."""

    def bound(key: jax.Array, f: jf.Oracle, t: int, p: np.ndarray) -> object:
        return jf.certify(key, f, t=t, p=p, delta=_RARE, max_queries=1 << 16)

    rows = list(soundness.violations(range(cases // len(soundness.FAMILIES)), bound=bound, biased=True))
    totals = {name: sum(row[name] for row in rows) for name in ("cases", "bound above 0", "violations")}
    yield totals | {"met": totals["violations"] == 0}


def circuits(data: Path) -> Iterator[Row]:
    from sklearn.tree import DecisionTreeClassifier

    errors = []
    for file, output, _ in CIRCUITS:
        f = jf.load_oracle(data / file, output)
        wired = f.reads()
        for p in 0.2, 0.8:
            train, test = np.random.default_rng(f.n).random((2, _POINTS, f.n), np.float32) < p
            cart = DecisionTreeClassifier(max_leaf_nodes=T, random_state=0).fit(train[:, wired], np.asarray(f(train)))
            fit, seconds = timed(jf.fit_tree, jax.random.key(0), f, t=T, eps=EPS, p=p)
            labels = np.asarray(f(test))
            ours, theirs = (float(np.mean(y != labels)) for y in (fit.predict(test), cart.predict(test[:, wired])))
            errors.append((ours, theirs))
            yield _against_cart(f"{Path(file).stem}/{output}", p, ours, theirs, int(fit.queries), seconds, _MARGIN)
    yield _against_cart("mean", "both", *map(mean, zip(*errors, strict=True)), "", "", 0)


def _against_cart(name: str, p: object, ours: float, cart: float, queries: object, s: object, margin: float) -> Row:
    return {
        "output": name,
        "p": p,
        "error": ours,
        "CART": cart,
        "queries": queries,
        "s": s,
        "met": ours < cart + margin,
    }
