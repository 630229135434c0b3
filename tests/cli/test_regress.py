import json
from pathlib import Path

import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

BITS = (brute.cube(6) < 0).astype(int)
FITNESS = 1.5 + 0.25 * BITS[:, 0] + 2 * (BITS[:, 1] ^ BITS[:, 4])


def write_table(labels):
    rows = [",".join(["AG"[bit] for bit in bits] + [str(label)]) for bits, label in zip(BITS, labels, strict=False)]
    Path("t.csv").write_text("\n".join(["p0,p1,p2,p3,p4,p5,fitness", *rows]))


def test_names_the_interactions_and_fills_in_unmeasured_rows(command):
    write_table(["" if row % 5 == 0 else value for row, value in enumerate(FITNESS)])
    code, out, _ = command("regress", "t.csv", "--save", "m.json")
    assert code == 0 and "-1.0000  p1 * p4" in out and "-0.1250  p0\n" in out and "rows     51" in out
    assert jf.load("m.json").r2 == pytest.approx(1)
    np.testing.assert_allclose(json.loads(command("predict", "m.json", "t.csv", "--json")[1])["predictions"], FITNESS)


def test_a_label_that_is_always_zero_is_predicted_as_zero(command):
    write_table([0] * 64)
    assert json.loads(command("regress", "t.csv", "--json")[1])["terms"] == []


def test_a_function_is_asked_within_its_budget(command):
    Path("model.py").write_text("def score(x):\n    return 3 * x[:, 2] * x[:, 19] + 1\n")
    code, out, _ = command("regress", "model.py:score", "-n", 20, "--max-queries", 100, "--json")
    result = json.loads(out)
    assert (code, result["n"], result["queries"], result["r2"]) == (0, 20, 100, pytest.approx(1))
    assert result["terms"][0] == {"variables": [2, 19], "coefficient": pytest.approx(3)}


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [(5, [], "t.csv: too few rows"), (64, ["--max-queries", 9], "leave it out"), (64, ["-n", 3], "has 6 inputs")],
)
def test_bad_input_exits_with_a_sentence(command, rows, flags, message):
    write_table(FITNESS[:rows])
    code, out, err = command("regress", "t.csv", *flags)
    assert (code, out) == (2, "") and message in err
