"""Every output of a circuit, beside one."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.benchmarks.timing import timed
from experiments.tables import Row

_ONE = "73"


def _cold(*arguments: str) -> tuple[dict[str, Any], float]:
    """A new process, with nothing compiled on disk."""
    command = [sys.executable, "-m", "jaxfourier", *arguments, "--json"]
    with tempfile.TemporaryDirectory() as empty:
        caches = {"XDG_CACHE_HOME": empty, "JAX_COMPILATION_CACHE_DIR": empty}
        printed, seconds = timed(subprocess.check_output, command, env=os.environ | caches)
    return json.loads(printed), seconds


def all_targets(data: Path) -> Iterator[Row]:
    file = str(data / "epfl/i2c.aig")
    for command in "learn", "tree":
        (_, one), (result, every) = _cold(command, file, "--target", _ONE), _cold(command, file, "--all-targets")
        yield {
            "command": command,
            "outputs": len(result["targets"]),
            f"output {_ONE}, s": one,
            "all, s": every,
            "ratio": every / one,
            "met (4)": every <= 4 * one,
        }
