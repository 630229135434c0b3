import jax
import numpy as np
import pytest

import jaxfourier as jf


def tree_named(*names):
    arrays = np.int32([2, -1, 0, -1, -1]), np.int32([1, 0, 3, 0, 0]), np.float32([0, -1, 0, 1, -1])
    return jf.DecisionTree(*arrays, 3, names or None)


def test_rules_give_names_and_indices():
    assert str(tree_named("age", "idle", "smoker\n\x1b[2J")).splitlines() == [
        r"smoker\n\x1b[2J (x2) = +1 -> -1",
        r"smoker\n\x1b[2J (x2) = -1",
        "|   age (x0) = +1 -> +1",
        "|   age (x0) = -1 -> -1",
    ]
    assert str(tree_named()).startswith("x2 = +1 -> -1\n") and repr(tree_named()) == "DecisionTree(n=3, leaves=3)"
    assert str(jf.DecisionTree(np.int32([-1]), np.int32([0]), np.float32([-1]), 3)) == "always -1"


def test_graphviz_keeps_names_as_text():
    assert tree_named("a", "b", '"];\\N&lt;').to_graphviz().splitlines()[2:7] == [
        r'  0 [label="\"];\\N&amp;lt; (x2)", shape=box];',
        '  1 [label="-1", shape=ellipse];',
        '  0 -> 1 [label="+1"];',
        '  2 [label="a (x0)", shape=box];',
        '  0 -> 2 [label="-1"];',
    ]


def test_many_trees_print_briefly_and_do_not_export():
    many = jax.tree.map(lambda a: np.stack([a, a]), tree_named())
    assert str(many) == repr(many)
    with pytest.raises(ValueError, match="pick one"):
        many.to_graphviz()
