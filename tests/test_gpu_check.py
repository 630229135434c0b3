"""`make gpu-check`, with the CPU standing in for the GPU."""

import functools
from pathlib import Path

import pytest

from experiments.benchmarks import accelerator, gpu_check
from jaxfourier.kernels import gpu
from jaxfourier.sweeps import workers


def test_without_a_gpu_it_says_so_and_fails(monkeypatch):
    monkeypatch.setattr(gpu, "is_default", lambda: False)
    with pytest.raises(SystemExit, match="no NVIDIA GPU.*cuda"):
        gpu_check.main()


def test_a_failed_check_or_section_fails_the_report_and_the_rest_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "worst_miss", lambda definition: 1e-3 * (definition.__name__ == "largest"))
    path, speed = tmp_path / "report.md", {"Speed": [{"met": False}]}
    assert gpu_check.write_report(path, speed) and "All checks passed" in path.read_text()
    for rows, cause in [
        (accelerator.kernels_against_plain(), "| largest | 1.0e-03 | NO |"),
        ((1 / 0 for _ in "."), "ZeroDivisionError"),
    ]:
        assert not gpu_check.write_report(path, {"Check": rows} | speed)
        assert all(words in path.read_text() for words in (cause, "## Speed", "A check FAILED"))


@pytest.mark.slow
@pytest.mark.skipif(not gpu.has_triton(), reason="this JAX has no Triton backend")
def test_the_whole_check_with_interpreted_kernels_and_lanes_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gpu, "is_default", iter([True, False]).__next__)  # at the end, it names the kernels in use
    monkeypatch.setattr(workers, "runs_side_by_side", lambda device: True)
    for name, smaller in {
        "kernels_against_plain": {"interpret": True},
        "sweep_against_cpu": {"runs": 4},
        "transform_against_copy": {"values": 1 << 16},
        "throughput": {"batches": (4,), "compared": 4},
    }.items():
        monkeypatch.setattr(accelerator, name, functools.partial(getattr(accelerator, name), **smaller))
    with pytest.raises(SystemExit) as ending:
        gpu_check.main()
    report = Path("results/gpu-check.md").read_text()
    assert not ending.value.code, report
    assert all(words in report for words in ("| descent |", "| sparse |", "| dense |", "| 32,768 |", "runs a minute"))

    accelerator._on_the_cpu(4)["sparse"][0]["error"] += 0.05
    assert not next(accelerator.sweep_against_cpu())["passed"]
