import json
import subprocess
import sys

import numpy as np
import pytest

from jaxfourier.cli.app import main
from tests import brute

CIRCUIT = "aag 4 3 0 2 1\n2\n4\n6\n8\n2\n8 2 7\ni0 left\ni1 idle\ni2 \x1b[31mright\no0 gate\n"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.aag").write_text(CIRCUIT)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxfourier", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_learns_a_sum_bit_of_the_adder(run, data):
    code, out, err = run("learn", data / "epfl/adder.aig", "--target", 79, "-t", 16, "--eps", 0.02, "--json")
    result, x = json.loads(out), brute.uniform(0, 4000, 256)
    assert (code, err, result["n"], result["status"]) == (0, "", 256, "converged")
    assert result["error_interval"][0] <= result["error"] <= 0.025
    values = brute.evaluate({tuple(term["variables"]): term["coefficient"] for term in result["terms"]}, x)
    numbers = [[sum(1 << i for i in np.flatnonzero(half < 0).tolist()) for half in row.reshape(2, 128)] for row in x]
    assert np.mean((values <= result["threshold"]) != [a + b >> 79 & 1 for a, b in numbers]) <= 0.025


def test_text_uses_the_inputs_names_and_keeps_them_text(run):
    code, out, _ = run("learn", "c.aag", "--target", "gate", "--mode", "dense")
    assert code == 0 and "wired to 2 of 3 inputs" in out and "error    0.0000  (exact)" in out
    assert "left * \\x1b[31mright" in out and "\x1b" not in out


def test_a_terminal_shows_progress_and_gets_the_same_result(run, monkeypatch):
    arguments = "learn", "c.aag", "--target", 0, "--mode", "dense", "--json"
    quiet = run(*arguments)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    watched = run(*arguments)
    assert "step 1" in watched[2] and quiet[2] == "" and watched[1] == quiet[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("learn missing.aig", "No such file"),
        ("learn c.aag", "choose a target"),
        ("learn c.aag --target 7", "0 to 1"),
        ("learn c.aag --target 0 --eps 2", "eps must be"),
        ("learn c.aag --target 0 -t 0", "t must be"),
        ("learn c.aag --target 0 --mode fast", "'sparse' or 'dense'"),
        ("demo --max-queries 5", "too small"),
        ("demo --seed -1", "--seed"),
    ],
)
def test_bad_input_exits_2_with_a_sentence(run, arguments, cause):
    code, out, err = run(*arguments.split(), "--json")
    assert (code, out) == (2, "") and cause in err and "Traceback" not in err


def test_importing_the_library_loads_no_command_line_tools():
    check = "import sys, jaxfourier; sys.exit(bool({'typer', 'rich', 'matplotlib', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_sweep_prints_a_summary_and_resumes(run, tmp_path):
    arguments = "sweep c.aag --target gate --seeds 3 -t 1,2 --eps 0.05 --mode dense --out runs".split()
    code, out, _ = run(*arguments)
    assert code == 0 and out.splitlines()[2].split() == "dense none 2 0.05 3/3 0.0000 +- 0.0000 8 +- 0".split()
    result = json.loads(run(*arguments, "--json")[1])
    assert [record["error"] for record in result["records"]][3:] == [0, 0, 0]
    assert (tmp_path / "runs/results.csv").read_text().count("\n") == 7
    assert "holds a sweep with delta" in run(*arguments, "--delta", 0.2)[2]
    assert "commas" in run(*arguments, "-t", "1;2")[2]
