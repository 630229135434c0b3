"""What an error alone hides: the best constant's error, the error on each class, and each leaf's purity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.core.sizes import power_below
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import largest_terms
from jaxfourier.fourier.transform import fwht
from jaxfourier.kernels.bits import WORD
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.tree import LEAF, DecisionTree, outline
from jaxfourier.trees.result import TreeFit

Batches = Iterator[tuple[np.ndarray, np.ndarray]]  # bits [n, count], and their labels or mean labels
POINTS = 8192  # a class of 1% gets about 80
_BITS_IN_FLIGHT = 1 << 24
_FEW_TERMS = 1024  # up to here, summing them over a batch is quicker than compiling a transform
_STREAM = 0xC1A55  # keeps these draws apart from the learner's


@dataclass(frozen=True)
class Classes:
    """How many points of each label fall in each cell. A cell is a node of a tree, or one of a fit's two answers."""

    counts: np.ndarray  # [cells, 2], for the labels +1 and -1
    answers: np.ndarray  # [cells]: whether the hypothesis says -1 there
    points: int
    exact: bool  # whether those are all the points of the inputs that matter

    @property
    def sizes(self) -> np.ndarray:
        return self.counts.sum(0)

    @property
    def constant_error(self) -> float:
        return float(self.sizes.min() / self.sizes.sum())

    @property
    def errors(self) -> list[float | None]:
        wrong = self.counts[self.answers, 0].sum(), self.counts[~self.answers, 1].sum()
        return [float(count / size) if size else None for count, size in zip(wrong, self.sizes, strict=True)]

    @property
    def sole_answer(self) -> int | None:
        """The bit that the hypothesis gave at all of these points, if it gave only one."""
        given = np.unique(self.answers[self.counts.any(1)])
        return int(given[0]) if len(given) == 1 else None


def exact_classes(fit: Fit | TreeFit, oracle: Oracle, most: int) -> Classes | None:
    """From every point of the inputs that matter, if there are at most so many."""
    oracle = oracle.without_noise()
    own = fit.tree.reads() if isinstance(fit, TreeFit) else _members(fit)
    variables = oracle.reads() if is_constant(fit) else np.union1d(oracle.reads(), own)
    points = 1 << len(variables)
    return None if oracle.random or points > most else _count(fit, _cube(oracle, variables), points, exact=True)


def sampled_classes(fit: Fit | TreeFit, oracle: Oracle, seed: int, count: int) -> Classes:
    """From `count` fresh points."""
    return _count(fit, _samples(oracle, seed, count), count, exact=False)


def classes_of_rows(fit: TreeFit, bits: np.ndarray, labels: np.ndarray) -> Classes:
    return _count(fit, iter([(bits, labels)]), len(labels), exact=False)


def constant_error(oracle: Oracle, seed: int) -> float:
    return float(1 - abs(some_labels(oracle, seed).mean())) / 2


def some_labels(oracle: Oracle, seed: int, signs: bool = True) -> np.ndarray:
    """The labels at uniform points, or at all points where those are no more."""
    variables = oracle.reads()
    if oracle.without_noise().random or 1 << len(variables) > POINTS:
        batches = _samples(oracle, seed, POINTS, signs)
    else:
        batches = _cube(oracle.without_noise(), variables)
    return np.concatenate([labels for _, labels in batches])


def is_constant(fit: Fit | TreeFit) -> bool:
    """Whether its form alone shows that it has one answer."""
    if isinstance(fit, TreeFit):
        return len(set(_answers(fit)[np.asarray(fit.tree.variable) == LEAF])) == 1
    coefficients, varies = np.asarray(fit.polynomial.coefficients, float), np.asarray(fit.polynomial.sets).any(1)
    margin, swing = coefficients[~varies].sum() - float(fit.threshold), abs(coefficients[varies]).sum()
    return bool(margin > swing or margin <= -swing)


def leaves_of(tree: DecisionTree, classes: Classes | None, of_rows: bool) -> list[dict[str, Any]]:
    """Each leaf's share of all points or rows, and the share of its own that it labels rightly, if any were seen."""
    leaves = []
    for line in outline(tree):
        if line.value is not None:
            counts = classes.counts[line.node] if classes else np.zeros(2)
            purity = float(counts[int(line.value < 0)] / counts.sum()) if counts.any() else None
            share = float(counts.sum() / classes.points) if classes and of_rows else 0.5**line.depth
            leaves.append({"node": line.node, "share": share, "purity": purity})
    return leaves


def _batch(oracle: Oracle) -> int:
    return max(min(POINTS, power_below(_BITS_IN_FLIGHT / oracle.n)), WORD)


def _cube(oracle: Oracle, variables: np.ndarray) -> Batches:
    """A small cube is repeated to fill a batch, since each size would compile anew."""
    batch, size = _batch(oracle), 1 << len(variables)
    for start in range(0, size, batch):
        bits = np.zeros((oracle.n, batch), bool)
        bits[variables] = np.arange(start, start + batch) >> np.arange(len(variables))[:, None] & 1
        yield bits[:, :size], _labels(oracle, bits, None)[:size]


def _samples(oracle: Oracle, seed: int, count: int, signs: bool = True) -> Batches:
    draw, batch = np.random.default_rng([seed, _STREAM]), _batch(oracle)
    for start in range(0, count, batch):
        bits = draw.integers(2, size=(oracle.n, min(batch, count - start)), dtype=bool)
        labels = _labels(oracle, bits, jax.random.key(int(draw.integers(1 << 31))) if oracle.random else None)
        if signs and (wrong := labels[abs(labels) != 1]).size:
            raise ValueError(f"the oracle returned {wrong[0]:g}, but labels must be +1 or -1")
        yield bits, labels


def _labels(oracle: Oracle, bits: np.ndarray, key: jax.Array | None) -> np.ndarray:
    count = bits.shape[1]
    words = np.packbits(np.pad(bits, [(0, 0), (0, -count % WORD)]), axis=1, bitorder="little").view("<u4")
    return np.asarray(oracle.label(Points(jnp.asarray(words), count), key), float)


def _count(fit: Fit | TreeFit, batches: Batches, points: int, exact: bool) -> Classes:
    """Hypotheses are evaluated in NumPy, since every size of tree or polynomial would compile anew."""
    answers = _answers(fit)
    cells_at = partial(_leaves_at, fit.tree) if isinstance(fit, TreeFit) else _classifier(fit, points)
    counts = np.zeros((len(answers), 2))
    for bits, means in batches:
        cells = cells_at(bits)
        counts += np.stack([np.bincount(cells, (1 + sign * means) / 2, len(answers)) for sign in (1, -1)], axis=1)
    return Classes(counts, answers, points, exact)


def _answers(fit: Fit | TreeFit) -> np.ndarray:
    return np.asarray(fit.tree.value) < 0 if isinstance(fit, TreeFit) else np.array([False, True])


def _leaves_at(tree: DecisionTree, bits: np.ndarray) -> np.ndarray:
    variable, first_child = np.asarray(tree.variable), np.asarray(tree.first_child)
    node = np.zeros(bits.shape[1], int)
    while (inner := np.flatnonzero(variable[node] != LEAF)).size:
        node[inner] = first_child[node[inner]] + bits[variable[node[inner]], inner]
    return node


def _members(fit: Fit) -> np.ndarray:
    sets = np.asarray(fit.polynomial.sets, "<u4")[np.asarray(fit.polynomial.coefficients) != 0]
    return np.flatnonzero(np.unpackbits(np.bitwise_or.reduce(sets).view(np.uint8), bitorder="little"))


def _classifier(fit: Fit, points: int) -> Callable[[np.ndarray], np.ndarray]:
    """Term by term, or by one transform where the terms or the points are many."""
    p, variables, threshold = fit.polynomial, _members(fit), float(fit.threshold)
    few = np.count_nonzero(p.coefficients) <= _FEW_TERMS and points <= POINTS
    if few or len(variables) > LARGEST_DENSE_N:
        terms = largest_terms(p, None)
        return lambda bits: _evaluate(terms, bits) <= threshold
    sets, spectrum = np.asarray(p.sets), np.zeros(1 << len(variables), np.float32)
    index = np.zeros(len(sets), np.uint32)
    for place, variable in enumerate(variables.tolist()):
        index |= (sets[:, variable // WORD] >> variable % WORD & 1) << place
    np.add.at(spectrum, index, np.asarray(p.coefficients))
    table = np.asarray(fwht(spectrum)) <= threshold
    return lambda bits: table[(1 << np.arange(len(variables))) @ bits[variables]]


def _evaluate(terms: list[tuple[tuple[int, ...], float]], bits: np.ndarray) -> np.ndarray:
    values = np.zeros(bits.shape[1])
    for members, coefficient in terms:
        values += np.where(np.logical_xor.reduce(bits[list(members)]), -coefficient, coefficient)
    return values
