"""A run's state as a few flat arrays. Moving its dozens of leaves one by one would take a kernel for each."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

SMALL = 1 << 14  # elements. A larger leaf has an array to itself, which is not written back if it has not changed
Row = dict[str, Array]


@dataclass(frozen=True)
class Layout:
    prefix: str  # of its arrays' names
    tree: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]

    @staticmethod
    def of(prefix: str, value: Any) -> "Layout":
        leaves, tree = jax.tree.flatten(value)
        return Layout(prefix, tree, tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves))

    @property
    def bytes(self) -> int:
        return sum(leaf.size * leaf.dtype.itemsize for leaf in self.leaves)

    def pack(self, value: Any, old: Any = None) -> Row:
        """Only the arrays in which it differs from `old`."""
        leaves, olds = jax.tree.leaves(value), jax.tree.leaves(old)
        changed = {name for name, leaf, was in zip(self._names(), leaves, olds, strict=False) if leaf is not was}
        parts = defaultdict(list)
        for name, leaf in zip(self._names(), leaves, strict=True):
            if old is None or name in changed:
                parts[name].append(jnp.ravel(jax.random.key_data(leaf) if _is_key(leaf) else leaf))
        return {name: jnp.concatenate(arrays) for name, arrays in parts.items()}

    def unpack(self, row: Row) -> Any:
        leaves, used = [], defaultdict[str, int](int)
        for name, leaf in zip(self._names(), self.leaves, strict=True):
            shape = jax.eval_shape(jax.random.key_data, leaf).shape if _is_key(leaf) else leaf.shape
            part = row[name][used[name] : used[name] + math.prod(shape)].reshape(shape)
            leaves.append(jax.random.wrap_key_data(part) if _is_key(leaf) else part)
            used[name] += part.size
        return self.tree.unflatten(leaves)

    def _names(self) -> list[str]:
        kinds = ("uint32" if _is_key(leaf) else leaf.dtype.name for leaf in self.leaves)
        return [f"{self.prefix} {i if self.leaves[i].size > SMALL else kind}" for i, kind in enumerate(kinds)]


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
