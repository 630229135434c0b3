"""`regress` beside gradient boosting on measured landscapes, and `approximate` beside shapiq on a language model."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median

import jax
import numpy as np

import jaxfourier as jf
from experiments.benchmarks.timing import timed
from experiments.review import REVIEW, masked_score
from experiments.tables import Row
from experiments.targets import r_squared, uniform_points

_LARGE_LANDSCAPE, _SMALL_LANDSCAPE = 4096, 256  # rows
_REVIEW_QUERIES, _REVIEW_JUDGING, _REVIEW_SEEDS = 1024, 2000, 5


def _shares(rows: int) -> tuple[float, float]:
    return (0.05, 0.1) if rows > _LARGE_LANDSCAPE else (0.1, 0.25) if rows > _SMALL_LANDSCAPE else (0.5, 0.75)


def landscapes(seeds: int, data: Path) -> Iterator[Row]:
    """Both learn from the same random rows, and are judged on all the others."""
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

    for path in sorted((data / "landscapes").glob("*.csv")):
        with warnings.catch_warnings(action="ignore"):  # the notes about skipped columns
            samples = jf.load_samples(path)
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
