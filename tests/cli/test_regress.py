import io
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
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
    assert code == 0 and "-1.0000  p1 * p4" in out and "-0.1250  p0 " in out and "rows     51" in out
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
    [
        (64, ["--reference", "p0=T"], "must be A or G"),
        (64, ["--sigma", "p1"], "line 2"),
        (64, ["--max-queries", 9], "leave it out"),
        (64, ["-n", 3], "has 6 inputs"),
    ],
)
def test_bad_input_exits_with_a_sentence(command, rows, flags, message):
    write_table(FITNESS[:rows])
    code, out, err = command("regress", "t.csv", *flags)
    assert (code, out) == (2, "") and message in err


def lines_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_effects_are_stated_in_the_tables_own_levels(command):
    runs = list(itertools.product([-1, 1], ["low", "high"], ["Off", "On"], [500, 600]))
    y = [3 * a + 4 * (b == "high") - 2 * (c == "On") + (d == 600) + 5 * (a > 0) * (c == "On") for a, b, c, d in runs]
    Path("t.csv").write_text(
        lines_of([[*"ABCD", "yield"], *([*run, value] for run, value in zip(runs, y, strict=True))])
    )
    out = command("regress", "t.csv", "--terms", "terms.csv")[1]
    assert "the label is 'yield'" in out and "a positive coefficient means that +1 raises P" in out
    for words in "A: -1 -> +1 raises yield", "B: high -> low lowers yield", "D: 500 -> 600 raises yield":
        assert words in out
    terms = pd.read_csv("terms.csv", index_col="term")
    assert terms.effect.to_dict() == pytest.approx(
        {"mean": np.mean(y), "A": 8.5, "B": -4, "C": 0.5, "D": 1, "A * C": 5}
    )
    assert terms.loc["A * C", ["order", "coefficient", "standard_error"]].tolist() == pytest.approx([2, -1.25, 0])
    command("regress", "t.csv", "--terms", "terms.csv", "--reference", "B=low,A=1", "--save", "m.json")
    assert pd.read_csv("terms.csv", index_col="term").effect[["A", "B"]].tolist() == pytest.approx([-8.5, 4])
    np.testing.assert_allclose(
        json.loads(command("predict", "m.json", "t.csv", "--json")[1])["predictions"], y, atol=1e-5
    )


def test_a_scan_is_weighted_by_its_errors_and_predicted_in_either_form(command):
    singles = [(f"{'AVKTLM'[:i]}{new}{'AVKTLM'[i + 1 :]}", i + (new == "G") / 2) for i in range(6) for new in "CG"]
    rows = [[s, y, 0.01] for s, y in [("AVKTLM", 0), *singles] * 2] + [["AVKTLC", 90.5, 100]]
    Path("t.csv").write_text(lines_of([["seq", "fitness", "sigma"], *rows]))
    fit = json.loads(command("regress", "t.csv", "--sigma", "sigma", "--degree", 1, "--save", "m.json", "--json")[1])
    assert fit["label"] == "fitness" and fit["variance_by_order"] == {"1": 1} and fit["reach"]["farthest"] == 1
    for header, variants in ("seq", ["AVKTLC", "AGKCLM"]), ("mutations", ["M6C", "V2G:T4C"]):
        Path("x.csv").write_text(lines_of([["id", header], *zip(["v1", "=v2"], variants, strict=True)]))
        _, out, err = command("predict", "m.json", "x.csv")
        table = pd.read_csv(io.StringIO(out))
        assert table.prediction.tolist() == pytest.approx([5, 4.5], abs=0.01) and "1 of 2 rows lie outside" in err
        assert table.iloc[:, 1:].to_numpy().tolist() == [["no", "v1", variants[0]], ["yes", "'=v2", variants[1]]]


@pytest.mark.parametrize(
    "layout",
    [
        lambda text: "Plate 3\n\n" + text + "64 rows in all\n",
        lambda text: text * 2,
        lambda text: text.replace("\n", "\n-,-,-,-,-,-,-,\n", 1),
        lambda text: text.split("\n", 1)[1],
        lambda text: text.replace(",", ";").replace(".", ","),
    ],
    ids=["title and footer", "pasted twice", "units", "no header", "semicolons"],
)
def test_predict_reads_every_layout_that_regress_does(command, layout):
    rows = [[f"r{i}", *("AG"[bit] for bit in bits), y] for i, (bits, y) in enumerate(zip(BITS, FITNESS, strict=True))]
    Path("t.csv").write_text(layout(lines_of([["id", *"abcdef", "fitness"], *rows])))
    assert command("regress", "t.csv", "--save", "m.json")[0] == 0
    result = json.loads(command("predict", "m.json", "t.csv", "--json")[1])
    np.testing.assert_allclose(result["predictions"][-64:], FITNESS)
    assert len(result["predictions"]) % 64 == 0 and [*result["identifiers"].values()][0][:2] == ["r0", "r1"]


@pytest.mark.parametrize("step", ["through_log_odds", "smooth", "_shares"])
def test_ctrl_c_saves_the_best_terms_so_far(command, monkeypatch, step):
    def stop(*_):
        raise KeyboardInterrupt

    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(300, 6))
    y = 5 + 2 * (x[:, 2] == 1) + rng.normal(0, 0.1, 300)
    rows = [",".join([*("AVK"[i] for i in row), str(value)]) for row, value in zip(x, y, strict=True)]
    Path("t.csv").write_text("\n".join(["a,b,c,d,e,f,y", *rows]))
    monkeypatch.setattr(f"jaxfourier.regression.selection.{step}", stop)
    code, out, _ = command("regress", "t.csv", "--save", "m.json")
    assert code == 130 and "partial, because it was interrupted" in out and "c: A -> V raises y" in out
    predictions = json.loads(command("predict", "m.json", "t.csv", "--json")[1])["predictions"]
    np.testing.assert_allclose(predictions, 5 + 2 * (x[:, 2] == 1), atol=0.15)


def test_a_function_that_fails_leaves_a_fit_to_its_answers_so_far(command):
    Path("box.py").write_text("left = [0] * 3\ndef f(x):\n    left.pop()\n    return 2 * x[:, 4]\n")
    code, out, err = command("regress", "box.py:f", "-n", 20, "--batch-size", 20, "--save", "m.json", "--json")
    assert code == 2 and "IndexError" in err and json.loads(out)["interrupted"] and json.loads(out)["queries"] == 60
    assert {(): 0} | jf.load("m.json").polynomial.to_dict() == pytest.approx({(): 0, (4,): 2})


def test_boolean_answers_are_said_to_be_signs(command):
    Path("game.py").write_text("def wins(votes):\n    return votes @ [3, 2, 1] >= 4\n")
    assert "True is -1" in command("regress", "game.py:wins", "-n", 3, "--bits")[2]
