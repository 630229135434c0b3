"""The best tree found for each size. They have most of their subtrees in common, and hold each once."""

from collections.abc import Sequence
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfourier.core.pytree import pytree, static
from jaxfourier.oracles.tree import DecisionTree
from jaxfourier.trees.nested import Nested, as_decision_tree

LEAVES = 1, -1  # the subtrees numbered 0 and 1
_LONGEST = 1 << 16  # of a list that only repeats its last tree, since t may be any number


@pytree
class Frontier:
    """Subtree `2 + i` asks `branches[i, 0]` and goes on to the earlier subtrees `branches[i, 1:]`.

    `roots` are the whole trees, from the smallest up, and `errors` are theirs.
    """

    branches: np.ndarray
    roots: np.ndarray
    errors: np.ndarray
    t: int = static()

    @staticmethod
    def of(trees: Sequence[Nested], variables: np.ndarray, t: int) -> "Frontier":
        """The trees number these `variables` from 0. Their errors are not known yet."""
        numbers: dict[tuple[int, int, int], int] = {}

        def number(tree: Nested) -> int:
            if isinstance(tree, int):
                return LEAVES.index(tree)
            return numbers.setdefault((tree[0], number(tree[1]), number(tree[2])), len(LEAVES) + len(numbers))

        roots = np.array([number(tree) for tree in trees], np.int32)
        branches = np.array(list(numbers), np.int32).reshape(-1, 3)
        branches[:, 0] = variables[branches[:, 0]]
        return Frontier(branches=branches, roots=roots, errors=np.ones(len(roots), np.float32), t=t)

    def says_minus(self, words: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Where each tree answers -1, packed like `words`, which has a row for each of the rising `variables`."""
        rows = np.searchsorted(variables, self.branches[:, 0]).tolist()
        answers = [np.zeros_like(words[0]), ~np.zeros_like(words[0])]
        for row, (low, high) in zip(rows, self.branches[:, 1:].tolist(), strict=True):
            answers.append(answers[low] ^ (answers[low] ^ answers[high]) & words[row])
        return np.array([answers[root] for root in self.roots])

    def with_errors(self, errors: np.ndarray) -> "Frontier":
        return replace(self, errors=np.asarray(errors, np.float32))

    def trees(self) -> list[Nested]:
        subtrees: list[Nested] = [*LEAVES]
        for variable, low, high in np.asarray(self.branches).tolist():
            subtrees.append((variable, subtrees[low], subtrees[high]))
        return [subtrees[root] for root in self.roots]

    def sizes(self) -> list[int]:
        sizes = [1] * len(LEAVES)
        for _, low, high in np.asarray(self.branches).tolist():
            sizes.append(sizes[low] + sizes[high])
        return [sizes[root] for root in self.roots]

    def gains(self) -> list[int]:
        """The numbers of the trees that err less than all smaller ones."""
        return np.flatnonzero(self.errors < np.minimum.accumulate([np.inf, *self.errors[:-1]])).tolist()

    def listed(self, like: DecisionTree) -> list[tuple[DecisionTree, Array]]:
        """At index k - 1, the best with at most k leaves, and its error. `like` lends its inputs and names."""
        trees, sizes = self.trees(), self.sizes()
        entries: list[tuple[DecisionTree, Array]] = []
        for number in self.gains():
            entries += entries[-1:] * (sizes[number] - 1 - len(entries))
            entries.append((as_decision_tree(trees[number], like), jnp.asarray(self.errors[number])))
        return entries + entries[-1:] * (min(self.t, _LONGEST) - len(entries))
