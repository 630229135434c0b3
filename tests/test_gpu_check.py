"""The verdicts of `make gpu-check`. `make cuda` runs the whole of it."""

import pytest

from experiments.benchmarks import accelerator, gpu_check
from jaxfourier.kernels import cuda
from jaxfourier.kernels.cuda import check


def test_without_a_gpu_it_says_so_and_fails(monkeypatch):
    monkeypatch.setattr(cuda, "devices", list)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with pytest.raises(SystemExit, match="no NVIDIA GPU.*cuda"):
        gpu_check.main()


def test_a_failed_check_or_section_fails_the_report_and_the_rest_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "worst_miss", lambda kernel, card: 3e-6 * (kernel.name == "largest"))
    path, speed = tmp_path / "report.md", {"Speed": [{"met": False}]}
    assert gpu_check.write_report(path, speed) and "All checks passed" in path.read_text()
    for rows, cause in [
        (accelerator.kernels_against_definitions(), "| largest | 3.0e-06 | NO |"),
        ((1 / 0 for _ in "."), "ZeroDivisionError"),
    ]:
        assert not gpu_check.write_report(path, {"Check": rows} | speed)
        assert all(words in path.read_text() for words in (cause, "## Speed", "A check FAILED"))


def test_sweeps_agree_only_if_they_err_and_converge_alike():
    theirs = {"errors": [0.1, 0.11, 0.12], "converged": 1.0}
    assert accelerator.agree(theirs | {"errors": [0.105, 0.11, 0.116]}, theirs)
    for change in {"errors": [0.11, 0.12, 0.13]}, {"errors": [0.15, 0.11, 0.07]}, {"converged": 0.9}:
        assert not accelerator.agree(theirs | change, theirs)
