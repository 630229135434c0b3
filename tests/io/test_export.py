from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.io.circuits.export import SUFFIXES, as_logic
from tests import brute
from tests.io.logic import read, simulate

BITS = brute.cube(8) < 0
PLAIN = "z", "a[3]", "wire", "7", "u1/n.2", "$b", "x);", "a%20"
ODD = "a b", "a_b", "#c\\", "\\d\n.end", "`define", '/*"//', "é", ""


def round_trip(path, names, outputs):
    tree = replace(jf.random_tree(jax.random.key(0), 8, 24), names=names)
    trees = [tree, *(replace(tree, value=np.full_like(tree.value, sign)) for sign in (1, -1))]
    trees.append(jf.DecisionTree(np.array([-1]), np.array([0]), np.array([-1.0]), 8))
    path.write_text(as_logic(path.suffix, trees, outputs, [*names, "\\"]), encoding="utf-8")
    circuit = read(path)
    np.testing.assert_array_equal(simulate(circuit, BITS), [tree(BITS) < 0, *np.tile([[0], [1], [1]], 256)])
    return circuit.input_names + circuit.output_names


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_exported_trees_read_back_with_their_names(tmp_path, suffix):
    names = round_trip(tmp_path / f"t{suffix}", PLAIN, ["f[0]", None, "output", "k"])
    assert names == (*PLAIN, "f[0]", "y1", "output", "k")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_name_stays_a_name(tmp_path, suffix):
    with pytest.warns(UserWarning, match="a b as a_b"):
        names = round_trip(tmp_path / f"t{suffix}", ODD, ["a b", "y", "y", "\x1b"])
    assert len(set(names)) == 12 and names[1] == "a_b"
