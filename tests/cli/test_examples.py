from pathlib import Path

import numpy as np

import jaxfourier as jf


def test_the_adder_adds(command):
    assert command("examples")[0] == 0
    outputs, bits = jf.load_oracles("examples/adder.bench"), np.random.default_rng(0).random((20, 128)) < 0.5
    sums = np.array([f(bits) for f in outputs.values()]).T < 0

    def number(row):
        return sum(int(bit) << i for i, bit in enumerate(row))

    assert [number(row) for row in sums] == [number(row[:64]) + number(row[64:]) for row in bits]


def test_examples_never_replace_a_file_of_the_users(command):
    assert command("examples", "a/b")[0] == command("examples", "a/b")[0] == 0
    Path("a/b/reactor.csv").write_text("mine")
    code, _, err = command("examples", "a/b")
    assert code == 2 and "another folder" in err and Path("a/b/reactor.csv").read_text() == "mine"
