from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.io.circuits.export import SUFFIXES, as_logic
from jaxfourier.io.circuits.yosys import synthesize
from tests import brute
from tests.io.logic import abc, read, simulate

BITS = brute.cube(8) < 0
PLAIN = "z", "a[3]", "wire", "7", "u1/n.2", "$b", "x);", "a%20"
ODD = "a b", "a_b", "#c\\", "\\d\n.end", "`define", '/*"//', "é|", ""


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


SOURCE = """module \\my.alu (y, a, \\s[0] , \\s[1] , b, \\reg , z);
  input [2:1] a; input [0:1] b; input \\s[0] , \\s[1] ; input [1:0] \\reg ; output [1:0] y; output z;
  assign y = \\s[0] ? a : b;
  assign z = \\s[1] & ~\\reg [1];
endmodule
"""


def test_verilog_has_the_name_ports_and_buses_of_its_source(tmp_path):
    (source := tmp_path / "source.v").write_text(SOURCE)
    functions = jf.load_oracles(source)
    trees = [jf.optimal_tree(f, t=4).tree for f in functions.values()]
    text = as_logic(".v", trees, list(functions), [])
    (name, found, _), (_, expected, _) = (synthesize(each, ".v", tmp_path) for each in (text, SOURCE))
    assert name == "my.alu" and list(found["ports"]) == list(expected["ports"])
    for ours, theirs in zip(found["ports"].values(), expected["ports"].values(), strict=True):
        assert ours | {"bits": len(ours["bits"])} == theirs | {"bits": len(theirs["bits"])}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_abc_proves_a_saved_tree_equal_to_its_source(tmp_path, suffix):
    source, logic = tmp_path / "source.blif", tmp_path / f"tree{suffix}"
    ports = ".model mux\n.inputs d[0] d[1] 7 s[4] reg[0] reg[1]\n.outputs q[2]\n"
    source.write_text(ports + ".names d[0] reg[1] 7 q[2]\n1-0 1\n-11 1\n.end\n")
    jf.save(tmp_path / "tree.json", jf.fit_tree(jax.random.key(0), jf.load_oracle(source), t=4, eps=0.1))
    jf.save(logic, jf.load(tmp_path / "tree.json"))
    assert "Networks are equivalent" in abc(f"cec {source} {logic}")
    assert suffix != ".v" or ("module mux" in logic.read_text() and "input [1:0] d;" in logic.read_text())


def test_the_names_of_a_pla_survive_abc(tmp_path):
    with pytest.warns(UserWarning, match="a_b"):
        jf.save(tmp_path / "t.pla", jf.optimal_tree(jf.from_table([1, 1, 1, -1], names=["a|b", "c"]), t=3).tree)
    assert "0=a_b 1=c" in abc(f"read {tmp_path / 't.pla'}", "print_io")


def test_a_polynomial_is_no_logic(tmp_path):
    with pytest.raises(ValueError, match="only a tree"):
        jf.save(tmp_path / "p.v", jf.Polynomial.from_dict(2, {(0,): 1.0}))
