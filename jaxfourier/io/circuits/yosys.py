"""Running Yosys on a design. It ends its process on any error, so it gets one of its own."""

import json
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

MOST_SECONDS = 120
_READERS = {".v": "read_verilog -noblackbox -nodisplay", ".blif": "read_blif -sop"}
_PASSES = (
    "tee -q -o roots select -list-mod * */c:* %M %d",  # the modules that no other one uses
    "tee -q -o marked select -list-mod A:top",
    "hierarchy -check -auto-top",
    "setattr -mod -unset keep_hierarchy",
    "setattr -unset keep_hierarchy",
    "proc -norom",
    "flatten",
    "memory_collect",
    "memory_map",
    "insbuf",  # or two drivers of one net would be merged
    "techmap",
    "write_json design.json",
)
# The design comes on standard input, and the folders as arguments, so no path is ever part of a command.
_CHILD = """
import os, sys
from pyosys import libyosys
home, scratch, *commands = sys.argv[1:]
design = libyosys.Design()
for command in commands:
    os.chdir(home if command.startswith(("read_", "hierarchy")) else scratch)
    libyosys.run_pass(command, design)
"""


def synthesize(text: str, suffix: str, home: Path) -> tuple[str, dict[str, Any]]:
    """The top module's name, and its one-bit gates in Yosys's JSON. Included files are looked for in `home`."""
    if not find_spec("pyosys"):
        raise ValueError(f'{suffix} files are read by Yosys, which is not installed: pip install "jaxfourier[hdl]"')
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).absolute()
        (scratch / "source").write_text(re.sub(r"\r\n?", "\n", text) + "\n", encoding="utf-8")
        commands = f"{_READERS[suffix]} /dev/stdin", *_PASSES
        with (scratch / "source").open("rb") as source:
            try:
                ending = subprocess.run(
                    [sys.executable, "-P", "-c", _CHILD, home.absolute(), scratch, *commands],
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    timeout=MOST_SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise ValueError(
                    f"Yosys took more than the limit of {MOST_SECONDS} seconds: convert it to AIGER yourself"
                ) from None
        _check_one_top(scratch)
        if ending.returncode:
            raise ValueError(f"Yosys cannot read it ({_cause(ending)}): correct the file, or convert it to AIGER")
        modules = json.loads((scratch / "design.json").read_bytes())["modules"]
    for name, module in modules.items():
        if "top" in module["attributes"]:
            return name, module
    raise ValueError("it holds no module: it is empty, or not in the format that its name says")


def _check_one_top(scratch: Path) -> None:
    if (scratch / "marked").exists():
        listings = ((scratch / name).read_text("utf-8", "replace") for name in ("roots", "marked"))
        roots, marked = (re.findall(r"^\S+$", listing, re.MULTILINE) for listing in listings)  # warnings have spaces
        if len(tops := marked or roots) > 1:
            raise ValueError(
                f"it has {len(tops)} top modules ({', '.join(map(repr, sorted(tops)[:8]))}): "
                "keep one, or in Verilog write (* top *) before it"
            )


def _cause(ending: subprocess.CompletedProcess[bytes]) -> str:
    lines = ending.stdout.decode(errors="replace").splitlines()
    errors = [line for line in lines if re.search(r"ERROR: |^\w*Error\b", line)]
    cause = errors[-1] if errors else f"it stopped with status {ending.returncode}"
    return cause.replace("/dev/stdin:", "line ").replace("ERROR: ", "").rstrip(".!")[:300]
