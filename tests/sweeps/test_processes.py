import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

import jaxfourier as jf
from tests.sweeps import worker


@contextmanager
def started(*arguments):
    with subprocess.Popen([sys.executable, worker.__file__, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_same(got, want):
    assert len(got) == len(want)
    assert all(a == pytest.approx(b, abs=1e-5) for a, b in zip(got, want, strict=True))


@pytest.mark.slow
def test_two_hosts_of_two_devices_share_and_extend_a_sweep(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        hosts = [stack.enter_context(started(tmp_path / str(i), [2, 5], port, i)) for i in range(2)]
        want = jf.sweep(worker.TARGETS, seeds=range(5), **worker.SETTINGS).to_records()
        for host in hosts:
            got = json.loads(host.communicate(timeout=200)[0].splitlines()[-1])
            assert got["devices"] == 4
            assert_same(got["records"], want)
    assert (tmp_path / "0/results.csv").read_text().count("\n") == 1 + len(want)
    assert not (tmp_path / "1").exists()  # so the hosts need no shared disk


@pytest.mark.slow
def test_a_sweep_on_two_devices_survives_being_killed(tmp_path):
    results, target = tmp_path / "results.csv", {"tree": worker.TARGETS["tree"]}
    with started(tmp_path, [10**6]) as process:
        while process.poll() is None and not (results.exists() and results.stat().st_size > 30_000):
            time.sleep(0.002)
    done = results.read_text().count("\n") - 1
    assert 0 < done < 10**6
    seeds = range(done + 50)
    resumed = jf.sweep(target, seeds=seeds, out=tmp_path, **worker.SETTINGS).to_records()
    assert_same(resumed, jf.sweep(target, seeds=seeds, **worker.SETTINGS).to_records())
    assert results.read_text().count("\n") == 1 + len(resumed)
