import json
import os
import stat
import sys
from pathlib import Path

import pytest

import jaxfourier as jf

TABLE = "a,b,y\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n"
BOX = "raise AssertionError('the work has started')\n"
P = jf.Polynomial.from_dict(2, {(0,): 0.5})


@pytest.fixture
def run(command):
    Path("t.csv").write_text(TABLE)
    Path("box.py").write_text(BOX)
    Path("soft.png").symlink_to("t.csv")
    Path("hard").hardlink_to("t.csv")
    Path("here").symlink_to(".")
    Path("dangling").symlink_to("new")
    Path("loop").symlink_to("loop")
    Path("runs").mkdir()
    Path("runs/results.csv").hardlink_to("t.csv")
    return lambda arguments: command(*arguments.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("regress t.csv --save t.csv", "same file as the input"),
        ("learn t.csv --save hard", "same file as the input"),
        ("spectrum t.csv --plot soft.png", "same file as the input"),
        ("tree t.csv --dot here/runs/../t.csv", "same file as the input"),
        ("learn box.py:f -n 3 --save box.py", "same file as the input"),
        ("learn box:f -n 3 --save box.py", "same file as the input"),
        ("sweep t.csv --out runs", "same file as the input"),
        ("tree t.csv --save new --dot here/new", "same file as --save"),
        ("tree t.csv --save new --dot dangling", "same file as --save"),
        ("demo --save p.png --plot p.png", "same file as --save"),
        ("sweep t.csv --out p.png --plot p.png", "cannot be written"),
        ("sweep box.py:f -n 3 --out t.csv", "cannot be written"),
        ("learn box.py:f -n 3 --save runs", "cannot be written"),
        ("learn box.py:f -n 3 --save loop", "cannot be written"),
        ("learn box.py:f -n 3 --save missing/m.json", "cannot be written"),
        (f"learn box.py:f -n 3 --save {'m' * 300}", "cannot be written"),
    ],
    ids=lambda text: text[:40],
)
def test_outputs_are_checked_before_the_work(run, arguments, cause):
    before = sorted(Path().iterdir())
    code, out, err = run(arguments)
    assert (code, out) == (2, "") and cause in err
    assert (Path("t.csv").read_text(), Path("box.py").read_text(), sorted(Path().iterdir())) == (TABLE, BOX, before)


def test_standard_output_is_an_output_too(run, monkeypatch):
    with Path("t.csv").open("a") as appended:
        monkeypatch.setattr(sys, "stdout", appended)
        code, _, err = run("info t.csv")
    assert code == 2 and "standard output is the same file" in err and Path("t.csv").read_text() == TABLE


def test_one_failed_write_does_not_stop_the_others(run):
    Path("box.py").write_text(
        "import shutil\ndef f(x):\n    shutil.rmtree('runs', ignore_errors=True)\n    return x[:, 0]\n"
    )
    code, out, err = run("tree box.py:f -n 2 --save runs/m.json --dot t.dot --plot p.svg")
    assert code == 2 and "leaves" in out and "runs/m.json was not written" in err
    assert "digraph" in Path("t.dot").read_text() and "<svg" in Path("p.svg").read_text()


@pytest.mark.slow
def test_a_plot_may_go_in_the_folder_that_a_sweep_makes(run):
    assert run("sweep t.csv --seeds 1 --mode dense --out a/b --plot a/b/p.svg")[0] == 0
    assert "<svg" in Path("a/b/p.svg").read_text()


def test_save_follows_a_link_and_keeps_the_mode(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    link.symlink_to(real.name)
    jf.save(link, 2 * P)
    for mode in 0o600, 0o664:
        real.chmod(mode)
        jf.save(link, P)
        assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == mode
    assert jf.load(real).to_dict() == P.to_dict() and sorted(tmp_path.iterdir()) == [link, real]


def test_save_writes_into_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        jf.save(pipe, P)
        assert pipe.is_fifo() and json.load(reader)["kind"] == "polynomial"
