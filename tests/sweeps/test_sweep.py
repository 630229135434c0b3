import csv
import errno
import json
import os
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from filelock import FileLock

import jaxfourier as jf
from jaxfourier.sweeps.batching import choose_lanes
from tests import brute

TABLE = brute.random_table(0, 4)
F = jf.from_table(TABLE)
SETTINGS = {"t": [1, 2], "eps": 0.05, "mode": "dense"}
VERSION_1 = Path(__file__).parent / "version_1"


def noisy_tree(key):
    return jf.with_flips(key, jf.random_tree(key, 4, 4), 0.2)


def counted(asked, table=TABLE):
    return jf.from_python(lambda b: asked.append(len(b)) or table[b @ [1, 2, 4, 8]], 4, bits=True)


def sweep(oracle=F, seeds=range(3), **options):
    return jf.sweep(oracle, seeds=seeds, **SETTINGS | options)


def rows(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_kind_of_target_agrees_with_agnostic_learn():
    def needs_the_keys_value(key):
        return jf.from_table(brute.random_table(int(jax.random.key_data(key)[1]), 4))

    targets = {"fixed": F, "traced": noisy_tree, "host": needs_the_keys_value, "python": counted([])}
    records = sweep(targets, [7, 3]).to_records()
    assert [(r["target"], r["t"], r["seed"]) for r in records] == [
        (k, t, s) for k in targets for t in (1, 2) for s in (7, 3)
    ]
    assert (
        " ".join(records[0])
        == "target n seed t eps mode max_queries error error_low error_high loss queries steps status"
    )
    for record in records:
        key, target = jax.random.key(record["seed"]), targets[record["target"]]
        f = target if isinstance(target, jf.Oracle) else target(key)
        fit = jf.agnostic_learn(key, f, t=record["t"], eps=0.05, mode="dense")
        assert record["loss"] == pytest.approx(float(fit.loss), abs=1e-5)
        assert (record["error"], record["queries"], record["status"]) == (fit.error, 16, "converged")


def test_a_run_does_not_depend_on_its_neighbours_and_the_summary_is_theirs(compilations):
    many = sweep(noisy_tree, range(150))
    compilations.clear()
    assert sweep(noisy_tree, [149], t=2).to_records() == many.to_records()[-1:]
    assert not compilations
    errors, summary = [r["error"] for r in many.to_records() if r["t"] == 2], many.summary()[1]
    assert [summary["error_mean"], summary["error_std"]] == pytest.approx([np.mean(errors), np.std(errors, ddof=1)])
    assert (summary["runs"], summary["converged"], summary["queries_mean"]) == (150, 150, 16)


def test_a_target_that_reads_a_changed_variable_is_not_stale():
    table = TABLE

    def target(key):
        return jf.from_table(table)

    assert sweep(target).to_records() == sweep(F).to_records()
    table = np.ones(16)
    assert {record["error"] for record in sweep(target).to_records()} == {0}


def test_a_bad_run_sinks_no_other_and_names_stay_text(tmp_path):
    targets = {"=1+1": jf.from_table(np.zeros(16)), "007": counted([], np.zeros(16)), 'é, "good"': F}
    records = sweep(targets, [0], t=1, out=tmp_path).to_records()
    assert [r["status"] for r in records] == ["bad_oracle", "bad_oracle", "converged"]
    assert records[0]["error"] is None and records[1]["queries"] == 16
    assert [row["target"] for row in rows(tmp_path)] == ["'=1+1", "'007", 'é, "good"']
    assert sweep(targets, [0], t=1, out=tmp_path).to_records() == records and len(rows(tmp_path)) == 3


def test_a_file_cut_anywhere_is_completed(tmp_path):
    want, path = sweep(out=tmp_path).to_records(), tmp_path / "results.csv"
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 13), whole.index(b"\n"), len(whole) - 1, len(whole)]:
        path.write_bytes(whole[:length])
        assert sweep(out=tmp_path).to_records() == want
        assert path.read_bytes() == whole
    path.write_bytes(whole.replace(b"\n", b"\r"))  # as a spreadsheet may save it
    assert sweep(out=tmp_path).to_records() == want and b"\n" not in path.read_bytes()


def test_an_interrupted_sweep_does_only_what_is_missing_and_more_seeds_extend_it(tmp_path):
    asked = []

    class Impatient(list):
        def append(self, count):
            if self.count(16) == 4:
                raise KeyboardInterrupt
            super().append(count)

    with pytest.raises(KeyboardInterrupt):
        sweep(counted(Impatient()), out=tmp_path)
    assert len(rows(tmp_path)) == 4
    assert sweep(counted(asked), range(5), out=tmp_path).to_records() == sweep(counted([]), range(5)).to_records()
    assert (
        asked.count(16) == 6 and len({(row["t"], row["seed"]) for row in rows(tmp_path)}) == len(rows(tmp_path)) == 10
    )
    assert len(sweep(counted(asked), [4], out=tmp_path).to_records()) == 2 and len(rows(tmp_path)) == 10


def test_a_full_disk_leaves_whole_rows(tmp_path, monkeypatch):
    sweep(out=tmp_path)
    before = (tmp_path / "results.csv").read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space.*make room"):
        patch.setattr(os, "fsync", full)
        sweep(seeds=range(9), out=tmp_path)
    assert (tmp_path / "results.csv").read_bytes() == before
    assert sweep(seeds=range(9), out=tmp_path).to_records() == sweep(seeds=range(9)).to_records()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"t": [1, 3]}, r"t = \[1.0, 2.0\], not \[1.0, 3.0\]"),
        ({"delta": 0.1}, "delta"),
        ({"max_queries": 100}, "max_queries"),
        ({"plan": jf.textbook_plan(4, steps=3, eta=0.1)}, "plan"),
        ({"oracle": {"other": F}}, "targets"),
        ({"oracle": jf.from_table(np.r_[-TABLE[0], TABLE[1:]])}, "has changed"),
    ],
)
def test_another_sweep_is_not_mixed_in(tmp_path, options, cause):
    sweep(out=tmp_path)
    before = rows(tmp_path)
    with pytest.raises(ValueError, match=cause):
        sweep(out=tmp_path, **options)
    assert rows(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        ("manifest.json", lambda text: text[:20], "damaged"),
        ("manifest.json", lambda text: json.dumps(json.loads(text) | {"version": 2}), "version 2.*upgrade"),
        ("manifest.json", None, "no manifest"),
        ("results.csv", lambda text: text.replace("converged", "conver", 1), "line 2 .*edited"),
        ("results.csv", lambda text: text.replace(",", ";"), "line 1 .*edited"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, file, edit, cause):
    sweep(out=tmp_path)
    path = tmp_path / file
    path.write_text(edit(path.read_text())) if edit else path.unlink()
    with pytest.raises(ValueError, match=cause):
        sweep(out=tmp_path)


def test_a_second_writer_is_refused(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="another sweep"):
        sweep(out=tmp_path)


def test_format_version_1_still_opens(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    targets = {"table": jf.from_table([1, 1, 1, -1]), "wide": jf.from_python(lambda x: x[:, 5] * x[:, 39], 40)}
    records = jf.sweep(targets, seeds=[0, 1], t=2, eps=0.1, out=tmp_path).to_records()
    assert rows(tmp_path) == rows(VERSION_1)
    assert [str(record["loss"]) for record in records] == [row["loss"] for row in rows(VERSION_1)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seeds": 8}, r"range\(8\)"),
        ({"seeds": []}, "at least one"),
        ({"seeds": [2**32]}, r"2\*\*32"),
        ({"t": []}, "empty"),
        ({"eps": [0.1, 0]}, "eps must be"),
        ({"mode": ["dense", "fast"]}, "'sparse' or 'dense'"),
        ({"max_queries": [100, 3]}, "too small"),
        ({"oracle": jf.with_flips(jax.random.key(0), F, 0.1, persistent=False), "max_queries": 16}, "too small"),
        ({"oracle": {"two\nlines": F}}, "one line"),
        ({"oracle": lambda key: 3}, "expected an oracle"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        sweep(out=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_an_accelerator_takes_as_many_runs_as_fit_however_many_there_are():
    plan = jf.make_plan(64, t=16, eps=0.02)
    lanes = [choose_lanes(plan, runs, 10**9, lambda lanes: 10**7 + 3 * 10**6 * lanes) for runs in (5, 10**3, 10**6)]
    assert lanes == [8, 256, 256]
