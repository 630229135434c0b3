import numpy as np
import pytest

import jaxfourier as jf
from jaxfourier.io.circuits.bench import parse_bench
from jaxfourier.io.circuits.survey import shares_of_ones, wired_inputs
from tests import brute
from tests.io.logic import abc, mutations, read, simulate

GATES = {"AND": np.logical_and, "OR": np.logical_or, "XOR": np.logical_xor}


def random_bench(seed, n=6, gates=25):
    """The text, with its gates shuffled, and the values of its four outputs on the cube."""
    draw, nets, lines = np.random.default_rng(seed), dict(zip("123abc", (brute.cube(n) < 0).T, strict=True)), []
    ports = [f"INPUT({name})" for name in nets]
    for gate in range(gates):
        kind, negated = draw.choice([*GATES, "BUFF"]), bool(draw.integers(2))
        reads = draw.choice(list(nets), 1 if kind == "BUFF" else draw.integers(1, 6))
        nets[f"g[{gate}]"] = GATES.get(kind, np.logical_or).reduce([nets[name] for name in reads]) ^ negated
        kind = {"BUFF": "NOT", "XOR": "XNOR"}.get(kind, f"N{kind}") if negated else kind
        lines.append(
            f"g[{gate}] = {draw.choice([kind, kind.lower()])}({draw.choice([', ', ',']).join(reads)}) # {gate}"
        )
    outputs = draw.choice(list(nets), 4)
    ports += [f"OUTPUT( {name} )" for name in outputs]
    return "\n".join([*ports, *draw.permutation(lines)]), np.array([nets[name] for name in outputs])


def test_random_netlists_compute_what_their_gates_say():
    for seed in range(100):
        text, expected = random_bench(seed)
        circuit = parse_bench(text)
        assert circuit.input_names == tuple("123abc")
        np.testing.assert_array_equal(simulate(circuit, brute.cube(6) < 0), expected)
        assert list(shares_of_ones(circuit, dict(enumerate(wired_inputs(circuit)))).values()) == list(expected.mean(1))


@pytest.mark.parametrize("commands", [[], ["if -K 5"]])
def test_look_up_tables_mean_what_abc_wrote(tmp_path, commands):
    tables = np.random.default_rng(0).integers(2, size=(3, 64))
    rows = [f"{i:06b}"[::-1] + " " + "".join(map(str, column)) for i, column in enumerate(tables.T)]
    (tmp_path / "f.pla").write_text("\n".join([".i 6", ".o 3", *rows, ".e\n"]))
    abc(f"read {tmp_path / 'f.pla'}", "strash", *commands, f"write_bench {tmp_path / 'f.bench'}")
    assert "LUT" in (tmp_path / "f.bench").read_text()
    np.testing.assert_array_equal(simulate(read(tmp_path / "f.bench"), brute.cube(6) < 0), tables)


def test_the_two_meanings_of_a_mux_and_rails_that_nothing_drives():
    ports = "INPUT(s)\nINPUT(a)\nINPUT(b)\nOUTPUT(p)\nOUTPUT(q)\nOUTPUT(r)\n"
    circuit = parse_bench(ports + "p = LUT 0xd8 (s, a, b)\nq = LUT 0xe4 (s, a, b)\nr = XOR(a, vdd, gnd)")
    s, a, b = (bits := brute.cube(3) < 0).T
    np.testing.assert_array_equal(simulate(circuit, bits), [np.where(s, a, b), np.where(s, b, a), ~a])


def test_damaged_netlists_are_read_or_refused():
    refused = 0
    for text in mutations(random_bench(0, gates=5)[0] + "\nm = LUT 0xe8 (a, b, c)\nOUTPUT(m)", 0, 1500):
        try:
            simulate(circuit := parse_bench(text), np.ones((1, circuit.n), bool))
        except ValueError as error:
            assert ": " in str(error)
            refused += 1
    assert 500 < refused < 1500


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = DFF(a)", "line 3, 'y' is a flip-flop"),
        ("y = AND(a, b)", "'b' is undriven"),
        ("y = NOT(p)\np = AND(a, q)\nq = NOT(p)", "'p' depends on itself"),
        ("y = NOT(a)\ny = BUF(a)", "line 4, the net 'y' has more than one driver"),
        ("y = NOT(a, a)", "give it 1"),
        ("y = MAJ(a, a, a)", "'MAJ' is unknown"),
        ("y = LUT 0x8 (a)", "more than 2 bits"),
        ("y = LUT 1 (a)", "not of the form y = LUT"),
        (f"y = LUT 0x1 ({'a, ' * 16}a)", "the limit is 16"),
        ("y = MUX(a, a, a)", "s . a : b to ABC and s . b : a to other tools"),
        ("y = AND(a, a", "not of the form"),
    ],
)
def test_refusals_name_the_cause(body, cause):
    with pytest.raises(ValueError, match=cause):
        parse_bench(f"INPUT(a)\nOUTPUT(y)\n{body}")


def test_a_long_chain_needs_no_recursion_and_wide_outputs_are_sampled():
    chain = [f"INPUT(i{k})\nn{k + 1} = XOR(n{k}, i{k})" for k in range(3000)]
    circuit = parse_bench(
        "\n".join([*chain, "n0 = gnd\ny = AND(n3000, i0)\nz = NAND(i2999, i5, i70)\nOUTPUT(y)\nOUTPUT(z)"])
    )
    wired = wired_inputs(circuit)
    assert wired == [list(range(3000)), [5, 70, 2999]]
    assert shares_of_ones(circuit, dict(enumerate(wired))) == {0: pytest.approx(0.25, abs=0.007), 1: 0.875}


def test_the_public_cone(data):
    f, x = jf.load_oracle(path := data / "netlists/b17_C.bench"), brute.uniform(0, 64, 409)
    nets = dict(zip(f.names, (x < 0).T, strict=True))
    for line in path.read_text().splitlines():  # ABC wrote it in order
        if "=" in line:
            name, kind, *reads = line.translate(str.maketrans("=(,)", "    ")).split()
            nets[name] = np.all([nets[read] for read in reads], 0) ^ (kind == "NOT")
    np.testing.assert_array_equal(f(x) < 0, nets["out789"])
    assert read(path).output_names == ("out789",)
