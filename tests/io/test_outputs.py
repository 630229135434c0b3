"""Truth tables in hexadecimal, the names of inputs and outputs, and `load_oracles`."""

import numpy as np
import pytest

import jaxfourier as jf
from tests import brute


def tables(path, text):
    path.write_text(text)
    return ["".join("01"[v < 0] for v in f(brute.cube(f.n)).tolist()[::-1]) for f in jf.load_oracles(path).values()]


def test_hexadecimal_truth_tables(tmp_path):
    path = tmp_path / "f.truth"
    assert tables(path, "E8\r\n0x10\r\n\r\n0 f\r\n00010110") == ["11101000", "00010000", "00001111", "00010110"]
    assert tables(path, "0110") == ["0110"]
    with pytest.warns(UserWarning, match="Line 1 has only 0s and 1s"):
        assert tables(path, "01\n80") == ["00000001", "10000000"]
    for text, cause in ("E8\nE", "line 2 has 4 bits"), ("E8F", "power of two"), ("0g", "holds 'g'"), ("0x", "0 values"):
        with pytest.raises(ValueError, match=cause):
            tables(path, text)


def test_the_command_says_that_zeros_and_ones_are_binary(command, tmp_path):
    (tmp_path / "f.truth").write_text("0110")
    assert "read as binary" in command("info", "f.truth")[2] and "read as binary" in command("spectrum", "f.truth")[2]


def test_every_input_and_output_gets_a_name_of_its_own(tmp_path):
    (path := tmp_path / "c.aag").write_text(
        "aag 3 3 0 4 0\n2\n4\n6\n2\n4\n6\n3\ni1 x0\ni2 x0\no1 0\no2 y\x1b\no3 y\x1b\n"
    )
    oracles, x = jf.load_oracles(path), brute.cube(3)
    assert list(oracles) == ["0_0", "0", "y\\x1b", "y\\x1b_3"] and oracles["0"].names == ("x0_0", "x0", "x0_2")
    np.testing.assert_array_equal([f(x) for f in oracles.values()], [*x.T, -x[:, 0]])


def test_a_table_has_one_output(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b,y\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n")
    assert {name: f(brute.cube(2)).tolist() for name, f in jf.load_oracles(path).items()} == {"y": [1, 1, 1, -1]}
