"""The command `examples`: small files to try the other commands on."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from jaxfourier.cli import options as flag
from jaxfourier.cli.output import output

_BITS, _RUNS = 64, 120
_FACTORS = {
    "temperature": ("160", "180"),
    "catalyst": ("nickel", "platinum"),
    "stirring": ("Off", "On"),
    "solvent": ("ethanol", "toluene", "water"),
    "pressure": ("1", "3"),
    "supplier": ("east", "west"),
    "dried": ("No", "Yes"),
}


def examples(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path("examples"), as_json: flag.Json = False
) -> None:
    """Write a circuit and a table to try the other commands on."""
    files = {
        folder / "adder.bench": (_adder(), f"adds two numbers of {_BITS} bits"),
        folder / "reactor.csv": (_reactor(), f"{_RUNS} simulated runs of a reactor, with two interactions to find"),
    }
    for path, (text, _) in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise ValueError(f"{path} exists and is not the example: name another folder, as `jaxfourier examples try`")
    folder.mkdir(parents=True, exist_ok=True)
    for path, (text, _) in files.items():
        path.write_bytes(text.encode())
    with output(as_json) as out:
        out.show({"files": list(map(str, files))}, "\n".join(f"{path}: {what}" for path, (_, what) in files.items()))


def _adder() -> str:
    lines = [f"INPUT({number}{i})" for number in "ab" for i in range(_BITS)]
    lines += [*(f"OUTPUT(sum{i})" for i in range(_BITS)), "OUTPUT(carry)", "sum0 = XOR(a0, b0)", "c1 = AND(a0, b0)"]
    for i in range(1, _BITS):
        lines += [f"p{i} = XOR(a{i}, b{i})", f"g{i} = AND(a{i}, b{i})", f"k{i} = AND(p{i}, c{i})"]
        lines += [f"sum{i} = XOR(p{i}, c{i})", f"c{i + 1} = OR(g{i}, k{i})"]
    return "\n".join([*lines, f"carry = BUFF(c{_BITS})", ""])


def _reactor() -> str:
    rng = np.random.default_rng(0)
    runs = {name: rng.choice(levels, _RUNS) for name, levels in _FACTORS.items()}
    hot, platinum, wet = runs["temperature"] == "180", runs["catalyst"] == "platinum", runs["solvent"] == "water"
    mean = 55 + 8 * hot + 3 * platinum + 12 * (hot & platinum) - 9 * (wet & (runs["stirring"] == "Off"))
    runs["yield"] = np.char.mod("%.1f", rng.normal(mean, 1.5))
    return "".join(",".join(row) + "\n" for row in [list(runs), *zip(*runs.values(), strict=True)])
