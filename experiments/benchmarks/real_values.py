"""`regress` and `tree_from_samples` beside scikit-learn on measured tables, and `approximate` on two models."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median

import jax
import numpy as np

import jaxfourier as jf
from experiments.benchmarks.timing import timed
from experiments.review import REVIEW, masked_score
from experiments.tables import Row
from experiments.targets import r_squared, uniform_points
from jaxfourier.tables.samples import Samples

_LARGE_LANDSCAPE, _SMALL_LANDSCAPE = 4096, 256  # rows
_REVIEW_QUERIES, _REVIEW_JUDGING, _REVIEW_SEEDS = 1024, 2000, 5


def _shares(rows: int) -> tuple[float, float]:
    return (0.05, 0.1) if rows > _LARGE_LANDSCAPE else (0.1, 0.25) if rows > _SMALL_LANDSCAPE else (0.5, 0.75)


def _load(path: Path) -> Samples:
    with warnings.catch_warnings(action="ignore"):  # the notes about skipped columns
        return jf.load_samples(path, 0 if path.parent.name == "itemsets" else None)


def _has_many_letters(samples: Samples) -> bool:
    return any("=" in name for name in samples.names or ())


def _five_folds(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for test in np.array_split(np.random.default_rng(0).permutation(rows), 5):
        yield np.delete(np.arange(rows), test), test


def real_tables(data: Path) -> Iterator[Row]:
    """Noisy yes/no labels, and landscapes of more than two letters, by five-fold cross-validation."""
    for path in sorted((data / "itemsets").glob("*.txt")) + sorted((data / "landscapes").glob("*.csv")):
        if _has_many_letters(samples := _load(path)) or samples.label_levels:
            yield {"table": path.stem.split("_")[0]} | _cross_validated(samples)


def _cross_validated(samples: Samples) -> Row:
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
    from sklearn.linear_model import RidgeCV

    x, y, predicted, seconds = samples.x, samples.y, np.zeros((4, len(samples.y))), []
    for train, test in _five_folds(len(y)):
        fit, spent = timed(partial(jf.regress, names=samples.names), jax.random.key(0), x[train], y[train])
        peers = RidgeCV(np.logspace(-2, 3, 21)), GradientBoostingRegressor(), HistGradientBoostingRegressor()
        models = [fit, *(peer.fit(x[train].astype(float), y[train]) for peer in peers)]
        predicted[:, test] = [model.predict(x[test].astype(float)) for model in models]
        seconds.append(spent)
    ours, ridge, *boosted = (r_squared(row, y) for row in predicted)
    mark = ridge - 0.03 if samples.label_levels else max(ridge, *boosted) - 0.01
    return {"R2": ours, "RidgeCV": ridge, "better boosting": max(boosted), "s": median(seconds), "met": ours >= mark}


def table_trees(data: Path) -> Iterator[Row]:
    """Held-out errors, by five-fold cross-validation."""
    from sklearn.tree import DecisionTreeClassifier

    for path, t in itertools.product(sorted((data / "itemsets").glob("*.txt")), (8, 16)):
        samples, runs = _load(path), []
        x, y = samples.x, samples.y
        for train, test in _five_folds(len(y)):
            fit, seconds = timed(partial(jf.tree_from_samples, t=t), jax.random.key(0), x[train], y[train])
            cart = DecisionTreeClassifier(max_leaf_nodes=t, random_state=0).fit(x[train], y[train])
            runs.append([*(np.mean(m.predict(x[test]) != y[test]) for m in (fit, cart)), float(fit.error), seconds])
        ours, greedy, reported, seconds = np.mean(runs, 0).tolist()
        yield {"table": path.stem, "t": t, "error": ours, "its own .error": reported, "CART": greedy, "s": seconds}


def probabilities() -> Iterator[Row]:
    """Boosted trees on 30 features, each kept or replaced by its mean, explained on two scales from 2,000 calls."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

    x, y = load_breast_cancer(return_X_y=True)
    masks = uniform_points(30, _REVIEW_JUDGING) < 0
    for kind in GradientBoostingClassifier, HistGradientBoostingClassifier:
        model, runs = kind(random_state=0).fit(x, y), []
        scales = model.decision_function, lambda rows, model=model: model.predict_proba(rows)[:, 1]
        for row, score in itertools.product(x[::100], scales):
            oracle = jf.from_python(lambda kept, r=row, f=score: f(np.where(kept, r, x.mean(0))), 30, bits=True)
            fit, seconds = timed(partial(jf.approximate, max_queries=2000), jax.random.key(0), oracle)
            runs.append((seconds, r_squared(fit.predict(masks), np.asarray(oracle(masks)))))
        odds, proba = np.array(runs[0::2]), np.array(runs[1::2])
        yield {
            "model": kind.__name__,
            "log-odds, s": np.median(odds[:, 0]),
            "probability, s": np.median(proba[:, 0]),
            "worst ratio": (proba[:, 0] / odds[:, 0]).max(),
            "least R2": proba[:, 1].min(),
            "met": bool((proba[:, 0] <= 3 * odds[:, 0]).all()),
        }


def landscapes(seeds: int, data: Path) -> Iterator[Row]:
    """Both learn from the same random rows, and are judged on all the others."""
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

    for path in sorted((data / "landscapes").glob("*.csv")):
        if _has_many_letters(samples := _load(path)):
            continue
        x, y = np.asarray(samples.x), np.asarray(samples.y)
        for share in _shares(len(y)):
            runs = []
            for seed in range(seeds):
                train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [round(share * len(y))])
                fit, seconds = timed(jf.regress, jax.random.key(seed), x[train], y[train])
                peers = GradientBoostingRegressor(random_state=0), HistGradientBoostingRegressor(random_state=0)
                models = [fit, *(peer.fit(x[train], y[train]) for peer in peers)]
                runs.append([*(r_squared(m.predict(x[test]), y[test]) for m in models), float(fit.r2), seconds])
            ours, classic, binned, reported, seconds = np.mean(runs, 0).tolist()
            yield {
                "landscape": path.stem.split("_")[0],
                "rows used": f"{len(train):,} of {len(y):,}",
                "mean R2": ours,
                "its own .r2": reported,
                "GradientBoosting": classic,
                "HistGradientBoosting": binned,
                "s": seconds,
                "met": ours >= max(classic, binned),
            }


def tuned_boosting(seeds: int, data: Path) -> Iterator[Row]:
    """As `landscapes` on 5% of Poelwijk2019, with boosting's settings chosen by cross-validation on those rows."""
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.model_selection import GridSearchCV

    samples, runs = _load(data / "landscapes/Poelwijk2019.csv"), []
    x, y = samples.x, samples.y
    boosting = GradientBoostingRegressor(n_estimators=300, learning_rate=0.03, random_state=0)
    grid = {"max_depth": [8, 13], "min_samples_leaf": [3, 6], "subsample": [0.4, 0.7]}
    for seed in range(min(seeds, _REVIEW_SEEDS)):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [round(0.05 * len(y))])
        fit, peer = jf.regress(jax.random.key(seed), x[train], y[train]), GridSearchCV(boosting, grid, cv=3)
        runs.append([r_squared(model.predict(x[test]), y[test]) for model in (fit, peer.fit(x[train], y[train]))])
    ours, tuned = np.mean(runs, 0).tolist()
    yield {"rows used": len(train), "mean R2": ours, "tuned boosting": tuned, "met": ours >= tuned}


def large_table() -> Iterator[Row]:
    """50 terms on 1,000 inputs, each one variable from an earlier one or from none, and noise that caps R2 at 0.9."""
    rng, sets = np.random.default_rng(0), [()]
    while len(sets) <= 50:
        parent = sets[rng.integers(len(sets))]
        sets.append(tuple(sorted({*parent, int(rng.integers(1000))})))
    p = jf.Polynomial.from_dict(1000, {members: rng.normal() for members in sets[1:]})
    for rows in (25_000, 100_000):
        x = uniform_points(1000, rows)
        y = np.asarray(p(x)) + rng.normal(0, float(p.l2()) / 3, rows)
        fit, seconds = timed(jf.regress, jax.random.key(0), x, y)
        missed = float(((fit.polynomial - p).l2() / p.l2()) ** 2)
        yield {"rows": rows, ".r2": float(fit.r2), "share of the signal missed": missed, "s": seconds}


def review(seeds: int) -> Iterator[Row]:
    """All are judged on the same uniform masks."""
    words = REVIEW.split()
    score, n = masked_score(words), len(words)
    masks = uniform_points(n, _REVIEW_JUDGING) < 0
    truth, best_peer = score(masks), -np.inf
    for name in ("SPEX", "ProxySPEX", "approximate"):
        runs = []
        for seed in range(min(seeds, _REVIEW_SEEDS)):
            asked: list[int] = []

            def counted(kept: np.ndarray, asked: list[int] = asked) -> np.ndarray:
                asked.append(len(kept))
                return score(kept)

            predict, seconds = timed(_explain, name, counted, n, seed)
            runs.append((r_squared(predict(masks), truth), sum(asked), seconds))
        scores, queries, seconds = zip(*runs, strict=True)
        yield {
            "method": name,
            "queries": max(queries),
            "mean R2": mean(scores),
            "least": min(scores),
            "most": max(scores),
            "s, with the model's": median(seconds),
            "met": mean(scores) > best_peer if name == "approximate" else "",
        }
        best_peer = max(best_peer, mean(scores))


def _explain(method: str, score: Callable, n: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """What a method believes the score to be. shapiq's Möbius values at full order are its whole surrogate."""
    if method == "approximate":
        oracle = jf.from_python(score, n, bits=True)
        return jf.approximate(jax.random.key(seed), oracle, max_queries=_REVIEW_QUERIES).predict
    import shapiq

    peer = getattr(shapiq, method)(n=n, index="FBII", max_order=n, random_state=seed)
    values = peer.approximate(_REVIEW_QUERIES, score).dict_values
    return lambda masks: sum(value * masks[:, list(members)].all(1) for members, value in values.items())
