"""Reading a circuit file, and evaluating it in NumPy."""

import subprocess
from importlib.resources import files

import numpy as np

from jaxfourier.io.load import read_contents


def read(path):
    contents = read_contents(path)
    return getattr(contents, "circuit", contents)


def abc(*commands):
    script = "; ".join(commands)
    return subprocess.run([files("pyosys") / "yosys-abc", "-c", script], capture_output=True, text=True).stdout


def simulate(circuit, bits):
    """Every output `[outputs, points]` at `bits [points, n]`."""
    wires = [np.zeros(len(bits), bool), *bits.T]
    for left, right in circuit.gates.tolist():
        wires.append((wires[left >> 1] ^ bool(left & 1)) & (wires[right >> 1] ^ bool(right & 1)))
    return np.array([wires[literal >> 1] ^ bool(literal & 1) for literal in circuit.outputs])


def mutations(text, seed, count):
    """The text with a few characters deleted, replaced or inserted, or cut short."""
    draw, alphabet = np.random.default_rng(seed), [*sorted(set(text)), "é", "\t", "9" * 30, ""]
    for _ in range(count):
        changed = text
        for _ in range(draw.integers(1, 4)):
            at, gone = draw.integers(len(changed) + 1), draw.choice([0, 1, 1, 1, 5, len(text)])
            changed = changed[:at] + draw.choice(alphabet) + changed[at + gone :]
        yield changed
