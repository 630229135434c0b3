"""What each output of a circuit is wired to, and how often it is 1. A wire's many bits are one Python integer."""

import bisect
import random
from collections.abc import Iterable, Sequence

import numpy as np

from jaxfourier.core.sizes import power_below
from jaxfourier.oracles.circuit import Circuit

EXACT_UP_TO = 16  # inputs
POINTS = 1 << EXACT_UP_TO  # beyond that: a share to within 0.004, with 95% confidence
_INPUTS_PER_PASS = 2048
_BITS_IN_FLIGHT = 1 << 32
_MOST_STEPS = 3 * 10**7  # gates visited, or inputs listed: some seconds, and a gigabyte or two


def wired_inputs(circuit: Circuit, outputs: Sequence[int] | None = None) -> list[list[int]]:
    """The inputs that each of these outputs is connected to; by default, each of them all."""
    n, gates = circuit.n, circuit.gates.tolist()
    literals = circuit.outputs if outputs is None else [circuit.outputs[output] for output in outputs]
    cone = _cone(n, gates, literals)
    used = cone[: bisect.bisect(cone, n)]
    if len(literals) == 1:
        return [[wire - 1 for wire in used]]
    if len(used) * (len(cone) + len(literals)) > _MOST_STEPS * _INPUTS_PER_PASS:
        raise ValueError(f"its {len(used):,} inputs feed too many gates and outputs to list them all: give --target")
    found: list[list[int]] = [[] for _ in literals]
    for first in range(0, len(used), _INPUTS_PER_PASS):
        some = np.array(used[first : first + _INPUTS_PER_PASS])
        wires = [0] * (1 + n + len(gates))
        for place, wire in enumerate(some.tolist()):
            wires[wire] = 1 << place
        for wire in cone[len(used) :]:
            left, right = gates[wire - 1 - n]
            wires[wire] = wires[left >> 1] | wires[right >> 1]
        for inputs, literal in zip(found, literals, strict=True):
            if reached := wires[literal >> 1]:
                bits = np.frombuffer(reached.to_bytes(_INPUTS_PER_PASS // 8, "little"), np.uint8)
                inputs += (some[np.flatnonzero(np.unpackbits(bits, bitorder="little"))] - 1).tolist()
        if sum(map(len, found)) > _MOST_STEPS:
            raise ValueError(f"its outputs are wired to more than {_MOST_STEPS:,} inputs in all: give --target")
    return found


def shares_of_ones(circuit: Circuit, wired: dict[int, list[int]]) -> dict[int, float]:
    """For some outputs, given with their inputs. Exact where those are few, and else from random points."""
    groups: dict[tuple[int, ...] | None, list[int]] = {}
    for output, inputs in wired.items():
        own = tuple(range(circuit.n) if circuit.n <= EXACT_UP_TO else inputs)
        groups.setdefault(own if len(own) <= EXACT_UP_TO else None, []).append(output)
    gates = circuit.gates.tolist()
    shares: dict[int, float] = {}
    for few, outputs in groups.items():
        literals = [circuit.outputs[output] for output in outputs]
        shares |= dict(zip(outputs, _simulate(circuit.n, gates, literals, few), strict=True))
    return shares


def _simulate(n: int, gates: list[list[int]], literals: list[int], few: tuple[int, ...] | None) -> list[float]:
    """On every point of the inputs `few`, or on random points."""
    cone = _cone(n, gates, literals)
    points = POINTS if few is None else 1 << len(few)
    width = min(points, power_below(_BITS_IN_FLIGHT / (1 + len(cone))))
    ones, counts, draw = (1 << width) - 1, np.zeros(len(literals)), random.Random(0)
    for start in range(0, points, width):
        wires, index = {0: 0}, np.arange(start, start + width)
        for wire in cone:
            if wire > n:
                left, right = gates[wire - 1 - n]
                wires[wire] = (wires[left >> 1] ^ ones * (left & 1)) & (wires[right >> 1] ^ ones * (right & 1))
            elif few is None:
                wires[wire] = draw.getrandbits(width)
            else:
                column = np.packbits(index >> few.index(wire - 1) & 1, bitorder="little")
                wires[wire] = int.from_bytes(column.tobytes(), "little")
        counts += [(wires[literal >> 1] ^ ones * (literal & 1)).bit_count() for literal in literals]
    return (counts / points).tolist()


def _cone(n: int, gates: list[list[int]], literals: Iterable[int]) -> list[int]:
    seen, waiting = {0}, list(literals)
    while waiting:
        if (wire := waiting.pop() >> 1) not in seen:
            seen.add(wire)
            waiting += gates[wire - 1 - n] if wire > n else []
    return sorted(seen)[1:]
