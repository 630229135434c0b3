"""From a path to an oracle."""

import difflib
import numbers
import os
from collections.abc import Sequence
from pathlib import Path

from jaxfourier.io.aiger import parse_aiger
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.circuit import Circuit


def load_oracle(path: str | os.PathLike[str], target: int | str | None = None) -> Oracle:
    """One output of a combinational AIGER circuit (`.aig` or `.aag`), as an oracle on all of the file's inputs.

    `target` is the output's index or name, and is needed only where there are several.
    """
    circuit, output = load_output(path, target)
    return circuit.oracle(output)


def load_output(path: str | os.PathLike[str], target: int | str | None) -> tuple[Circuit, int]:
    path = Path(path)
    try:
        if path.suffix.lower() not in (".aig", ".aag"):
            raise ValueError("this is not a known kind of file: give an AIGER circuit, named .aig or .aag")
        circuit = parse_aiger(path.read_bytes())
        return circuit, choose_target(circuit.output_names, target)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def choose_target(names: Sequence[str | None], target: int | str | None) -> int:
    """An integer is an index. Text is a name, or failing that an index."""
    known = [name for name in names if name is not None]
    choices = f"an index from 0 to {len(names) - 1}" + (f", or a name such as {known[0]!r}" if known else "")
    if target is None:
        if len(names) > 1:
            raise ValueError(f"there are {len(names):,} outputs: choose a target, {choices}")
        return 0
    if isinstance(target, str):
        named = [index for index, name in enumerate(names) if name == target]
        if len(named) > 1:
            raise ValueError(f"outputs {named[0]} and {named[1]} are both named {target!r}: give an index")
        if named:
            return named[0]
        if not target.strip().isdecimal():
            close = difflib.get_close_matches(target, known, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise ValueError(f"no output is named {target!r}{hint}: the target must be {choices}")
        target = int(target)
    if isinstance(target, bool) or not isinstance(target, numbers.Integral) or not 0 <= target < len(names):
        raise ValueError(f"there is no output {target!r}: the target must be {choices}")
    return int(target)
