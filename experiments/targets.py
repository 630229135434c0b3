"""The planted targets and the circuits that the benchmarks learn, with their marks."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

import jaxfourier as jf

EPS = 0.02
Terms = dict[tuple[int, ...], float]


def uniform_points(n: int, count: int) -> np.ndarray:
    return 1 - 2 * np.random.default_rng(n).integers(2, size=(count, n), dtype=np.int8)


def r_squared(predicted: Any, truth: np.ndarray) -> float:
    return float(1 - np.mean((np.asarray(predicted) - truth) ** 2) / np.var(truth))


@dataclass(frozen=True)
class Planted:
    """`build(key, n, leaves)` gives the function that made the labels, and the oracle that is learned."""

    build: Callable[[Array, int, int], tuple[jf.Oracle, jf.Oracle]]
    query_mark: int
    n: int = 64
    t: int = 16

    def draw(self, seed: int) -> tuple[jf.Oracle, jf.Oracle]:
        return self.build(jax.random.fold_in(jax.random.key(seed), 1), self.n, self.t)


def _flipped(clean: Callable[..., jf.Oracle], rate: float, persistent: bool = True) -> Callable[..., Any]:
    def build(key: Array, n: int, leaves: int) -> tuple[jf.Oracle, jf.Oracle]:
        clean_key, noise_key = jax.random.split(key)
        planted = clean(clean_key, n, leaves)
        return planted, jf.with_flips(noise_key, planted, rate, persistent=persistent)

    return build


def _tree_and_variables(key: Array, n: int, leaves: int, count: int) -> tuple[jf.Oracle, Array]:
    tree_key, variable_key = jax.random.split(key)
    return jf.random_tree(tree_key, n, leaves), jax.random.permutation(variable_key, n)[:count]


def _product(x: Array, variables: Array) -> Array:
    return x[:, variables].prod(1)


def _tree_times_product(x: Array, params: tuple[jf.Oracle, Array]) -> Array:
    return params[0](x) * _product(x, params[1])


def _choice_of_products(x: Array, v: Array) -> Array:
    second = jnp.where(x[:, v[1]] > 0, _product(x, v[7:12]), _product(x, v[12:17]))
    return jnp.where(x[:, v[0]] > 0, _product(x, v[2:7]), second)


def _negated_on_subcube(x: Array, params: tuple[jf.Oracle, Array]) -> Array:
    return params[0](x) * jnp.where((x[:, params[1]] < 0).all(1), -1, 1)


def _partly_majority(x: Array, params: tuple[jf.Oracle, Array, jf.Oracle]) -> Array:
    tree, voters, coin = params
    return jnp.where(coin(x) < 0, jnp.sign(x[:, voters].sum(1)), tree(x))


def _one(x: Array) -> Array:
    return jnp.ones(len(x))


def _parity(key: Array, n: int, leaves: int) -> jf.Oracle:
    return jf.from_jax(_product, n, params=jax.random.permutation(key, n)[:4])


def _masked(key: Array, n: int, leaves: int) -> jf.Oracle:
    return jf.from_jax(_tree_times_product, n, params=_tree_and_variables(key, n, leaves, 20))


def _islands(key: Array, n: int, leaves: int) -> jf.Oracle:
    return jf.from_jax(_choice_of_products, n, params=jax.random.permutation(key, n)[:17])


def _region(key: Array, n: int, leaves: int) -> tuple[jf.Oracle, jf.Oracle]:
    params = _tree_and_variables(key, n, leaves, 3)
    return params[0], jf.from_jax(_negated_on_subcube, n, params=params)


def _decoy(key: Array, n: int, leaves: int) -> tuple[jf.Oracle, jf.Oracle]:
    key, coin_key = jax.random.split(key)
    tree, voters = _tree_and_variables(key, n, leaves, 31)
    coin = jf.with_flips(coin_key, jf.from_jax(_one, n), 0.35)
    return tree, jf.from_jax(_partly_majority, n, params=(tree, voters, coin))


PLANTED = {
    "clean": Planted(_flipped(jf.random_tree, 0.0), 25_000),
    "flips": Planted(_flipped(jf.random_tree, 0.1), 50_000),
    "random-labels": Planted(_flipped(jf.random_tree, 0.1, persistent=False), 50_000),
    "wide": Planted(_flipped(jf.random_tree, 0.1), 60_000, n=1024),
    "region": Planted(_region, 150_000),
    "parity": Planted(_flipped(_parity, 0.1), 100_000),
    "masked": Planted(_flipped(_masked, 0.1), 150_000),
    "islands": Planted(_flipped(_islands, 0.1), 200_000),
    "decoy": Planted(_decoy, 500_000),
    "heavy": Planted(_flipped(jf.random_tree, 0.4), 600_000),
    "large": Planted(_flipped(jf.random_tree, 0.1), 800_000, t=64),
}

# file, output, the error to reach at t = 16
CIRCUITS = [
    ("epfl/adder.aig", 79, 0.025),
    ("iscas85/c880.aig", 18, 0.068),
    ("iscas85/c880.aig", 23, 0.055),
    ("iscas85/c2670.aig", 55, 0.02),
    ("iscas85/c5315.aig", 6, 0.02),
    ("iscas85/c5315.aig", 63, 0.02),
    ("iscas85/c5315.aig", 64, 0.032),
    ("iscas85/c7552.aig", 75, 0.031),
    ("epfl/i2c.aig", 98, 0.02),
    ("epfl/mem_ctrl.aig", 155, 0.024),
]


def noisy_tree(n: int, leaves: int, rate: float) -> Callable[[Array], jf.Oracle]:
    """A sweep's target: a new tree for each seed. The rate is traced, so all rates share one program."""
    return Partial(_noisy_tree_maker(n, leaves), rate)


@functools.cache
def _noisy_tree_maker(n: int, leaves: int) -> Callable[[float, Array], jf.Oracle]:
    return lambda rate, key: _flipped(jf.random_tree, rate)(key, n, leaves)[1]


@dataclass(frozen=True)
class Sparse:
    """A polynomial for `km` to recover at `THETA`, with the queries allowed for its sets and for a proof."""

    terms: Callable[[np.random.Generator, int], Terms]
    n: int
    degree: int | None
    budget: int
    proof_mark: int
    flips: float = 0.0

    def draw(self, seed: int) -> tuple[Terms, jf.Oracle, float]:
        """The terms, their oracle, and a bound on its values."""
        terms = self.terms(np.random.default_rng(seed), self.n)
        f = jf.from_jax(_call, self.n, params=jf.Polynomial.from_dict(self.n, terms))
        bound = 1.0 if self.terms is _complete_tree else sum(map(abs, terms.values()))
        return terms, jf.with_flips(jax.random.key(1000 + seed), f, self.flips), bound


def _call(x: Array, p: jf.Polynomial) -> Array:
    return p(x)


def _complete_tree(rng: np.random.Generator, n: int) -> Terms:
    """Depth 4, on 15 variables, with sibling leaves that disagree: 64 terms of size 1/8."""
    variables, terms = rng.permutation(n)[:15].tolist(), {}
    for node in range(8, 16):
        sign, path = rng.choice([-1, 1]), [(variables[(node >> up) - 1], node >> up - 1 & 1) for up in (1, 2, 3)]
        for chosen in itertools.chain.from_iterable(itertools.combinations(path, size) for size in range(4)):
            members = tuple(sorted([variables[node - 1], *(variable for variable, _ in chosen)]))
            terms[members] = float(sign * (-1) ** sum(turn for _, turn in chosen) / 8)
    return terms


def _unrelated(rng: np.random.Generator, n: int, degree: int | None) -> Terms:
    """32 sets, of exactly `degree` variables or drawn from all sets, with sizes from 0.12 to 0.2."""
    terms: Terms = {}
    while len(terms) < 32:
        members = rng.permutation(n)[: degree or rng.binomial(n, 0.5)]
        terms[tuple(sorted(members.tolist()))] = float(rng.choice([-1, 1]) * rng.uniform(0.12, 0.2))
    return terms


THETA = 0.06
SPARSE = {
    "tree": Sparse(_complete_tree, 64, 4, 1400, 3000),
    "noisy tree": Sparse(_complete_tree, 64, 4, 5600, 30_000, flips=0.1),
    "degree 4": Sparse(functools.partial(_unrelated, degree=4), 256, 4, 1184, 4000),
    "any degree": Sparse(functools.partial(_unrelated, degree=None), 64, None, 2600, 6000),
}
