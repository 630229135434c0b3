"""Slow, plain NumPy and SciPy versions of what the library computes. None of them uses the library."""

import functools

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import linprog


def cube(n):
    return 1.0 - 2 * (np.arange(1 << n)[:, None] >> np.arange(n) & 1)


def uniform(seed, count, n):
    return np.random.default_rng(seed).choice(np.float32([-1, 1]), (count, n))


def random_table(seed, n):
    return uniform(seed, 1, 1 << n)[0].astype(float)


def members(index):
    return tuple(i for i in range(int(index).bit_length()) if index >> i & 1)


def coefficients(table):
    return hadamard(len(table)) @ np.asarray(table, float) / len(table)


def values(coefficients):
    return hadamard(len(coefficients)) @ np.asarray(coefficients, float)


def evaluate(terms, x):
    return sum((c * x[..., list(s)].prod(-1) for s, c in terms.items()), np.zeros(x.shape[:-1]))


def as_array(terms, n):
    out = np.zeros(1 << n)
    for variables, c in terms.items():
        out[sum(1 << i for i in variables)] = c
    return out


def project(c, radius):
    c = np.asarray(c, float)
    if np.abs(c).sum() <= radius:
        return c
    ordered = np.sort(np.abs(c))[::-1]
    level = ((np.cumsum(ordered) - radius) / np.arange(1, len(c) + 1)).max()
    return np.sign(c) * np.maximum(np.abs(c) - level, 0)


def loss(p_values, means):
    return np.mean((1 + means) * np.abs(p_values - 1) + (1 - means) * np.abs(p_values + 1)) / 2


def least_loss(means, t):
    """min E|P - y| over L1(P) <= t, as a linear program in P's positive and negative parts and each point's loss."""
    size = len(means)
    basis = np.hstack([hadamard(size), -hadamard(size)])
    lines = [(np.ones(size), -means), (-np.ones(size), means), (-means, np.ones(size))]
    rows = [np.hstack([slope[:, None] * basis, -np.eye(size)]) for slope, _ in lines]
    rows.append(np.r_[np.ones(2 * size), np.zeros(size)][None])
    limits = np.concatenate([-intercept for _, intercept in lines] + [[t]])
    return linprog(np.r_[np.zeros(2 * size), np.ones(size) / size], np.vstack(rows), limits).fun


def best_tree_error(table, leaves, p=None):
    n = len(table).bit_length() - 1
    grid = (np.sign(table) * (1 if p is None else masses(p) * len(table))).reshape((2,) * n)

    @functools.cache
    def mistakes(fixed, leaves):
        part = grid[tuple(slice(None) if bit is None else bit for bit in fixed)]
        best = min(np.sum(part * (part > 0)), -np.sum(part * (part < 0)))
        for i in (i for i in range(n) if fixed[i] is None and best):
            low, high = (fixed[:i] + (bit,) + fixed[i + 1 :] for bit in (0, 1))
            best = min([best] + [mistakes(low, k) + mistakes(high, leaves - k) for k in range(1, leaves)])
        return best

    return mistakes((None,) * n, leaves) / len(table)


def walk(tree, x, depth=None):
    """A tree's labels, by following each point down. Past `depth` the answer is +1."""
    variable, child, value = map(np.asarray, (tree.variable, tree.first_child, tree.value))
    node = np.zeros(len(x), int)
    for _ in range(len(variable) if depth is None else depth):
        node = np.where(variable[node] < 0, node, child[node] + (x[np.arange(len(x)), variable[node]] < 0))
    return np.where(variable[node] < 0, value[node], 1)


def read_truth(path):
    """The first output of a `.truth` file."""
    return np.array([1.0 - 2 * int(bit) for bit in reversed(path.read_text().split()[0])])


def masses(p):
    """The chance of each point of the cube, where input i is -1 with probability p[i]."""
    return np.where(cube(len(p)) < 0, p, 1 - np.asarray(p)).prod(1)
