"""`fit_tree` beside scikit-learn's CART and, where it is installed, pystreed; `certify`; `optimal_tree`."""

import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

import jax
import numpy as np

import jaxfourier as jf
from experiments import weak_trees
from experiments.benchmarks.timing import timed
from experiments.tables import Row
from experiments.targets import CIRCUITS, EPS, PLANTED

T = 16
_MOST_SEEDS = 5
_POINTS = 100_000  # for judging, and as many others for CART
_STREED_POINTS, _STREED_DEPTH, _STREED_SECONDS = 20_000, 5, 5
_OUTPUTS_PER_FILE = 4
_MARGIN = 0.005
# For each of CIRCUITS, the error of the best 16-leaf tree that another method found.
_KNOWN = 0.186, 0.102, 0.086, 0.186, 0.109, 0.492, 0.100, 0.109, 0.0, 0.008


class _Judge:
    """Points of our own: one set for the peers to learn from, and one to measure everybody on."""

    def __init__(self, f: jf.Oracle) -> None:
        self.train, self.test = 1 - 2 * np.random.default_rng(f.n).integers(2, size=(2, _POINTS, f.n), dtype=np.int8)
        self.train_y, self.test_y = np.asarray(f(self.train)), np.asarray(f(self.test))

    def error(self, predict: Callable[[np.ndarray], Any]) -> float:
        return float(np.mean(np.asarray(predict(self.test)) != self.test_y))

    def cart(self, inputs: Any = slice(None)) -> float:
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_leaf_nodes=T, random_state=0).fit(self.train[:, inputs], self.train_y)
        return self.error(lambda x: tree.predict(x[:, inputs]))

    def streed(self, inputs: np.ndarray) -> float | str:
        """The best tree of limited depth that it finds in its time, on the inputs that matter."""
        if importlib.util.find_spec("pystreed") is None:
            return "not installed"
        from pystreed import STreeDClassifier

        x, y = (self.train[:_STREED_POINTS, inputs] < 0).astype(int), (self.train_y[:_STREED_POINTS] < 0).astype(int)
        errors = []
        for depth in range(_STREED_DEPTH - 1, _STREED_DEPTH + 1):  # the deeper search may end with less
            tree = STreeDClassifier(max_depth=depth, max_num_nodes=T - 1, time_limit=_STREED_SECONDS / 2).fit(x, y)
            errors.append(self.error(lambda x, tree=tree: 1 - 2 * tree.predict((x[:, inputs] < 0).astype(int))))
        return min(errors)


def _inputs_that_matter(f: jf.Oracle) -> np.ndarray:
    """Those seen to change a label. The peers get only these, which spares them time and false leads."""
    x, other = 1 - 2 * np.random.default_rng(0).integers(2, size=(2, 2048, f.n), dtype=np.int8)
    y, groups, found = np.asarray(f(x)), [np.arange(f.n)], []
    for group in groups:
        changed = x.copy()
        changed[:, group] = other[:, group]
        if (np.asarray(f(changed)) != y).any():
            groups += np.array_split(group, 2) if len(group) > 1 else []
            found += group.tolist() * (len(group) == 1)
    return np.sort(found)


def _fit(f: jf.Oracle, seed: int) -> tuple[Any, float]:
    return timed(jf.fit_tree, jax.random.key(seed), f, t=T, eps=EPS)


def planted(seeds: int) -> Iterator[Row]:
    for name in ("clean", "flips", "parity", "decoy", "wide"):
        runs = []
        for seed in range(min(seeds, _MOST_SEEDS)):
            truth, f = PLANTED[name].draw(seed)
            judge, (fit, elapsed) = _Judge(f), _fit(f, seed)
            runs.append((judge.error(fit.predict) - judge.error(truth), int(fit.queries), elapsed))
        excess, queries, elapsed = zip(*runs, strict=True)
        yield {
            "target": name,
            "worst error above planted": max(excess),
            "CART's, last seed": judge.cart() - judge.error(truth),
            "median queries": int(median(queries)),
            "warm s": min(elapsed),
            "met": max(excess) <= EPS,
        }


def circuits(seeds: int, data: Path) -> Iterator[Row]:
    for (file, output, _), known in zip(CIRCUITS, _KNOWN, strict=True):
        f = jf.load_oracle(data / file, output)
        jax.clear_caches()
        fits, elapsed = zip(*(_fit(f, seed) for seed in range(min(seeds, 2))), strict=True)
        judge, inputs = _Judge(f), _inputs_that_matter(f)
        exact = fits[0].error_interval[0] == fits[0].error_interval[1]
        worst = float(fits[0].error) if exact else max(judge.error(fit.predict) for fit in fits)
        yield {
            "output": f"{Path(file).stem}/{output}",
            "worst error": worst,
            "CART": judge.cart(inputs),
            "pystreed": judge.streed(inputs),
            "queries": int(fits[0].queries),
            "cold s": elapsed[0],
            "warm s": elapsed[-1],
            "error mark": known + _MARGIN,
            "met (30 s)": worst <= known + _MARGIN and elapsed[0] < 30,
        }


def _outputs(path: Path) -> int:
    with path.open("rb") as file:
        return int(file.readline().split()[4])


def _hard_outputs(path: Path, taken: set[int]) -> Iterator[tuple[jf.Oracle, _Judge, float]]:
    """In a fixed random order, those that CART does not learn already, with its error."""
    for output in np.random.default_rng(0).permutation(_outputs(path)).tolist():
        f = jf.load_oracle(path, output)
        inputs = () if output in taken else _inputs_that_matter(f)
        if len(inputs) > T.bit_length() and (cart := (judge := _Judge(f)).cart(inputs)) > _MARGIN:
            yield f, judge, cart


def other_outputs(data: Path) -> Iterator[Row]:
    everything: list[tuple[float, float]] = []
    for file in dict.fromkeys(file for file, _, _ in CIRCUITS):
        hard = _hard_outputs(data / file, {output for other, output, _ in CIRCUITS if other == file})
        chosen = zip(range(_OUTPUTS_PER_FILE), hard, strict=False)
        pairs = [(judge.error(_fit(f, 0)[0].predict), cart) for _, (f, judge, cart) in chosen]
        everything += pairs
        yield _against_cart(Path(file).stem, pairs, 0)
    yield _against_cart("all (a fifth better)", everything, 0.2)


def _against_cart(name: str, pairs: list[tuple[float, float]], gain_mark: float) -> Row:
    ours, cart = map(mean, zip(*pairs, strict=True))
    behind = max(mine - theirs for mine, theirs in pairs)
    return {
        "circuit": name,
        "outputs": len(pairs),
        "mean error": ours,
        "CART": cart,
        "mean share saved": mean(1 - mine / theirs for mine, theirs in pairs),
        "most above CART": behind,
        "met": behind <= _MARGIN and ours <= (1 - gain_mark) * cart,
    }


def certificate(seeds: int) -> Iterator[Row]:
    """On `flips`, where opt_t is 0.1. The gap is from the top of a run's interval down to the bound."""
    for budget in (10**4, 10**5, 10**6):
        runs = []
        for seed in range(min(seeds, _MOST_SEEDS)):
            key, f = jax.random.key(seed), PLANTED["flips"].draw(seed)[1]
            proof, elapsed = timed(jf.certify, key, f, t=T, max_queries=budget)
            high = jf.agnostic_learn(key, f, t=T, eps=EPS).error_interval[1]
            runs.append((float(proof.lower_bound), float(high - proof.lower_bound), elapsed))
        bounds, gaps, elapsed = zip(*runs, strict=True)
        yield {
            "queries": budget,
            "least bound": min(bounds),
            "median bound": median(bounds),
            "widest gap": max(gaps),
            "median s": median(elapsed),
            "met (0.088, 0.02)": min(bounds) >= 0.088 and max(gaps) <= EPS if budget == 10**6 else "",
        }


def circuit_certificates(data: Path) -> Iterator[Row]:
    for (file, output, _), mark in zip(CIRCUITS, (0.175, 0.085), strict=False):
        f = jf.load_oracle(data / file, output)
        proof, elapsed = timed(jf.certify, jax.random.key(0), f, t=T, max_queries=10**7)
        bound = float(proof.lower_bound)
        yield {
            "output": f"{Path(file).stem}/{output}",
            "bound": bound,
            "s": elapsed,
            "mark": mark,
            "met": bound >= mark,
        }


def proofs(data: Path) -> Iterator[Row]:
    """The gap is from the top of the tree's interval down to the bound."""
    for file, output, _ in CIRCUITS:
        f = jf.load_oracle(data / file, output)
        fit, elapsed = timed(jf.fit_tree, jax.random.key(0), f, t=T, eps=EPS, prove=True)
        yield {
            "output": f"{Path(file).stem}/{output}",
            "error": float(fit.error),
            "bound": float(fit.lower_bound),
            "gap": float(fit.error_interval[1] - fit.lower_bound),
            "proved": bool(fit.proved),
            "queries": int(fit.queries),
            "s": elapsed,
        }


def weak(seeds: int) -> Iterator[Row]:
    """The six hard cases, and then as many drawn at random as there are seeds."""
    x = 1 - 2 * np.random.default_rng(0).integers(2, size=(2 * _POINTS, weak_trees.N), dtype=np.int8)
    for seed, target in enumerate(weak_trees.WEAK + weak_trees.grid(0, seeds)):
        tree, f = target.draw(100 + seed)
        fit, y = jf.fit_tree(jax.random.key(seed), f, t=target.t, eps=target.eps), f(x)
        excess = float(np.mean(fit.predict(x) != y) - np.mean(tree(x) != y))
        yield {
            "tree": str(target),
            **{name: getattr(target, name) for name in ("rho", "t", "eps")},
            "error above planted": excess,
            "queries": int(fit.queries),
            "status": jf.Status(int(fit.status)).name,
            "met": excess <= target.eps or bool(fit.status != jf.Status.CONVERGED),
        }


def optimal() -> Iterator[Row]:
    for n, t in ((12, 16), (12, 64), (14, 16), (16, 16)):
        f = jf.from_table(np.random.default_rng(n).choice([-1, 1], 1 << n))
        best, elapsed = timed(jf.optimal_tree, f, t=t)
        yield {"n": n, "t": t, "error on a random table": float(best.error), "cold s": elapsed}
