import jax
import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.io.circuits.aiger import parse_aiger
from jaxfourier.io.circuits.survey import wired_inputs
from tests import brute

# a XOR b, with its gates out of order and gaps in their numbers; the carry, twice; a constant
HALF_ADDER = (
    b"aag 20 2 0 4 3\n4\n2\n40\n12\n12\n1\n40 13 31\n30 3 5\n12 2 4\ni0 a\ni1 b\no0 sum\no1 carry out\nc\nany\n"
)
BINARY_AND = b"aig 3 2 0 1 1\n6\n\x02\x02"


def load(tmp_path, content, target=None):
    path = tmp_path / "circuit.aag"
    path.write_bytes(content)
    return jf.load_oracle(path, target)


def truth(oracle):
    return (np.asarray(oracle(brute.cube(oracle.n))) < 0).astype(int).tolist()


@pytest.mark.parametrize(
    "saved",
    [
        HALF_ADDER,
        HALF_ADDER.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + HALF_ADDER,
        HALF_ADDER.replace(b"\n", b" \n\n"),
        HALF_ADDER.replace(b" 0 4 3", b" 0 2 3 2 0 0 0"),  # the last two as bad-state properties
    ],
)
def test_ascii_as_people_save_it(tmp_path, saved):
    assert load(tmp_path, saved, "sum").names == ("a", "b")
    got = [truth(load(tmp_path, saved, target)) for target in ("sum", "carry out", "2", 3)]
    assert got == [[0, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 1], [1, 1, 1, 1]]


def test_a_single_output_needs_no_target(tmp_path):
    assert truth(load(tmp_path, BINARY_AND + b"cn\x00\x00\x04top\n")) == [0, 0, 0, 1]  # a comment with no line end
    assert truth(load(tmp_path, BINARY_AND)) == [0, 0, 0, 1]
    assert truth(load(tmp_path, b"aag 1 1 0 1 0\n2\n3")) == [1, 0]


def test_real_circuits_match_the_reference(data, reference):
    for name in ("epfl/adder.aig", "epfl/mem_ctrl.aig", "epfl/voter.aig", "iscas85/c17.aig", "iscas85/c6288.aig"):
        circuit, probes = parse_aiger((data / name).read_bytes()), reference[name]["probe_outputs"]
        assert (circuit.n, len(circuit.outputs)) == (reference[name]["n"], reference[name]["outputs"])
        r, i = np.ogrid[:4, : circuit.n]
        for output in range(len(probes[0]))[::-21]:
            got = circuit.oracle(output)((i * (2 * r + 1) + r) % 7 < 3)
            assert got.tolist() == [1 - 2 * int(probe[output]) for probe in probes], (name, output)


def test_the_adder_adds(data):
    x = brute.uniform(0, 5000, 256)
    numbers = [[sum(1 << i for i in np.flatnonzero(half < 0).tolist()) for half in row.reshape(2, 128)] for row in x]
    got = jf.load_oracle(data / "epfl/adder.aig", "f[79]")(x)
    assert got.tolist() == [1 - 2 * (a + b >> 79 & 1) for a, b in numbers]


@pytest.mark.parametrize("name", ["ex08", "ex47"])
def test_circuits_match_their_truth_tables(data, name):
    f = jf.load_oracle(data / f"iwls2022/{name}.aig", 0)
    np.testing.assert_array_equal(f(brute.cube(f.n)), brute.read_truth(data / f"iwls2022/{name}.truth"))


def test_the_program_does_not_grow_with_the_gates(tmp_path):
    def program_lines(gates):
        body = "".join(f"{2 * g + 6} {2 * g + 5} {2 + 2 * (g % 2)}\n" for g in range(gates))
        f = load(tmp_path, f"aag {gates + 2} 2 0 1 {gates}\n2\n4\n{2 * gates + 4}\n{body}".encode())
        return jax.jit(lambda f, x: f(x)).lower(f, brute.cube(2)).as_text().count("\n")

    assert program_lines(50_000) == program_lines(5)


@pytest.mark.parametrize(
    ("content", "target", "cause"),
    [
        (b"", None, "empty"),
        (b"module top;", None, "starts with"),
        (b"aag 1 0 1 2 0\n2 3\n2\n3\n", 0, "latches"),
        (b"aag 0 0 0 1 0\n1\n", 0, "no inputs"),
        (b"aag 1 1 0 0 0\n2\n", 0, "no outputs"),
        (b"aag 1 1 0 1 0 0 1\n2\n2\n3\n", 0, "constraints"),
        (b"aig 9000000001 1 0 1 9000000000\n2\n", 0, "limits"),
        (BINARY_AND[:-1], 0, "truncated"),
        (HALF_ADDER[:40], 0, "truncated"),
        (b"aag 12 2 0 1 1\n2\n20\n24\n24 2 2", 0, "truncated"),  # of "24 2 20"
        (b"aig 3 2 0 1 1\n6\n\x07\x02", 0, "does not exist"),
        (b"aig 3 2 0 1 1\n8\n\x02\x02", 0, "not defined"),
        (b"aag 3 1 0 1 2\n2\n4\n4 6 2\n6 4 2\n", 0, "cycle"),
        (b"aag 3 1 0 1 1\n2\n4\n4 6 2\n", 0, "no input or gate defines"),
        (b"aag 2 1 0 1 1\n2\n2\n2 2 2\n", 0, "of its own"),
        (b"aag 3 1 0 1 1\n2\n4\n4 2 2\n6 2 4\n", 0, "counts are wrong"),
        (HALF_ADDER, None, "choose a target"),
        (HALF_ADDER, 4, "0 to 3"),
        (HALF_ADDER, -1, "0 to 3"),
        (HALF_ADDER, "sun", "did you mean 'sum'"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, target, cause):
    with pytest.raises(ValueError, match=f"circuit.aag: .*{cause}"):
        load(tmp_path, content, target)


@pytest.mark.parametrize("sound", [HALF_ADDER, b"aig 5 2 0 1 3\n10\n\x02\x02\x03\x02\x01\x02i0 a\n"])
def test_damaged_bytes_give_a_circuit_or_a_clear_error(sound):
    rng, parsed = np.random.default_rng(0), 0
    for _ in range(2000):
        content = bytearray(sound)
        for at in rng.integers(len(content), size=2):
            content[at : at + rng.integers(3)] = bytes(rng.choice(list(b"0123456789 \n\x00\x80\xffc"), 1).tolist())
        try:
            circuit = parse_aiger(bytes(content))
        except ValueError as error:
            assert type(error) is ValueError and len(str(error)) > 30
            continue
        parsed += 1
        assert (circuit.gates >> 1 <= circuit.n + np.arange(len(circuit.gates))[:, None]).all()
        assert wired_inputs(circuit)[0] == np.flatnonzero(circuit.cone(0)[1 : 1 + circuit.n]).tolist()
    assert parsed
