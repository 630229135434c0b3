from experiments import error_and_cost, exact_against_approximate, plan_costs
from experiments.study import column


def run_quickly(study, folder):
    rows, name = study.main(["--quick", "--out", str(folder)]), study.__name__.split(".")[-1]
    assert (folder / f"{name}.csv").read_text().count("\n") == 1 + len(rows)
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    return rows


def test_sparse_steps_stay_within_their_bound(tmp_path):
    rows = run_quickly(exact_against_approximate, tmp_path)
    assert all(0 < row["distance"] <= row["bound"] for row in rows if row["theta"])


def test_error_rises_with_noise_and_falls_with_t(tmp_path):
    rows = run_quickly(error_and_cost, tmp_path)
    by_rate, by_t = (column(rows, "error_mean", varied=name) for name in ("rate", "t"))
    assert by_rate[0] < 0.1 < by_rate[1] and by_t[0] > by_t[1]


def test_the_default_plan_is_cheapest_and_the_provable_dearest(tmp_path):
    provable, textbook, default = column(run_quickly(plan_costs, tmp_path), "queries")
    assert provable > textbook > default
