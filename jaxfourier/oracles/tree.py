"""Decision trees."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from jaxfourier.core.checks import check_integer, check_key, check_n
from jaxfourier.core.pytree import pytree, static
from jaxfourier.fourier.bits import WORD, signs
from jaxfourier.fourier.points import Points
from jaxfourier.oracles.base import Oracle

LEAF = -1


@pytree
class DecisionTree(Oracle):
    """A decision tree, which is an oracle too. `leaves` is its number of leaves; its arrays are unstable.

    Node 0 is the root. An inner node reads `variable[node]` and goes to `first_child[node]` on +1 and to the
    next node on -1. A leaf has `variable` -1 and answers `value[node]`.
    """

    variable: Int32[Array, " nodes"]
    first_child: Int32[Array, " nodes"]
    value: Float[Array, " nodes"]
    n: int = static()
    names: tuple[str, ...] | None = static(default=None)

    @property
    def leaves(self) -> int:
        return (self.variable.shape[-1] + 1) // 2

    @jax.jit
    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        point = jnp.arange(points.count, dtype=jnp.uint32)

        def descend(node: Array) -> Array:
            variable = self.variable[node]
            bit = points.words[variable, point // WORD] >> point % WORD & 1
            return jnp.where(variable == LEAF, node, self.first_child[node] + bit.astype(jnp.int32))

        root = jnp.zeros(points.count, jnp.int32)
        return self.value[jax.lax.while_loop(lambda node: (self.variable[node] != LEAF).any(), descend, root)]

    def __repr__(self) -> str:
        return f"DecisionTree(n={self.n}, leaves={self.leaves})"


def random_tree(key: Array, n: int, leaves: int) -> DecisionTree:
    """A random tree with exactly `leaves` leaves, in which sibling leaves disagree.

    It grows by splitting a uniformly chosen leaf on a uniformly chosen variable that is not yet on its path.

    >>> random_tree(jax.random.key(0), 64, 16)
    DecisionTree(n=64, leaves=16)
    """
    n, leaves = check_n(n), check_integer("leaves", leaves, 1)
    if leaves > 1 << n:
        raise ValueError(f"a tree on n = {n} inputs has at most {1 << n} leaves, not {leaves}")
    return _grow(check_key(key), n, leaves)


@jax.jit(static_argnums=(1, 2))
def _grow(key: Array, n: int, leaves: int) -> DecisionTree:
    nodes = 2 * leaves - 1
    shape_key, value_key = jax.random.split(key)

    def split(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        variable, first_child, unused = state
        child = 2 * index + 1
        luck = jax.random.uniform(jax.random.fold_in(shape_key, index), (nodes + n,), jnp.float32)
        can_split = (variable == LEAF) & (jnp.arange(nodes) < child) & unused.any(1)
        node = jnp.argmax(jnp.where(can_split, luck[:nodes], -1))
        read = jnp.argmax(jnp.where(unused[node], luck[nodes:], -1)).astype(jnp.int32)
        unused = unused.at[child + jnp.arange(2)].set(unused[node].at[read].set(False))
        return variable.at[node].set(read), first_child.at[node].set(child), unused

    start = jnp.full(nodes, LEAF, jnp.int32), jnp.zeros(nodes, jnp.int32), jnp.ones((nodes, n), bool)
    variable, first_child, _ = jax.lax.fori_loop(jnp.int32(0), jnp.int32(leaves - 1), split, start)
    node = jnp.arange(nodes)  # siblings are 2k - 1 and 2k: they share a coin and differ in parity
    coins = jax.random.bits(value_key, (leaves,), jnp.uint32) & 1 == 1
    return DecisionTree(variable, first_child, signs(coins[(node + 1) // 2] ^ (node % 2 == 1)), n)
