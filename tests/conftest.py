import json
import sys
from pathlib import Path

import jax
import pytest

from jaxfourier.cli.app import main

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public test data is not beside the checkout")
    return DATA


@pytest.fixture(scope="session")
def reference(data):
    return json.loads((data / "reference.json").read_text())


@pytest.fixture
def compilations():
    """A list that gains an entry whenever XLA compiles."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `jaxfourier` in an empty folder, for its exit status, output and error output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxfourier", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run
