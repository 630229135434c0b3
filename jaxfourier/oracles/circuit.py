"""And-inverter circuits, simulated on the device 32 points to a word.

A literal is twice a wire's number, plus one if it is negated. Wire 0 is the constant False, the next n
wires are the inputs, and the gates follow.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxfourier import kernels
from jaxfourier.core.pytree import pytree, static
from jaxfourier.core.sizes import power_above, power_below
from jaxfourier.fourier.evaluation import map_tiles
from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import signs, unpack
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.ports import Ports

# Gates in one step, gates in all, and wires for their values. So few sizes let most outputs share a compiled program.
_NARROW, _WIDE, _FEWEST_GATES, _FEWEST_WIRES = 8, 64, 2048, 256
_INPUTS_PER_PASS = 2048
_WORDS_IN_FLIGHT = 1 << 22  # wires times words simulated at once: 16 MB


@pytree
class CircuitOracle(Oracle):
    """One output's cone, as `kernels.simulate` takes it. The gates are data, so they cost no compiling."""

    gates: Int32[Array, "capacity 3"]
    starts: Int32[Array, " capacity+1"]
    steps: Int32[Array, ""]
    output: Int32[Array, ""]
    wires: int = static()
    width: int = static()
    n: int = static()
    names: tuple[str, ...] | None = static()
    ports: Ports = static(default=Ports())

    @property
    def boolean(self) -> bool:
        return True

    def reads(self) -> np.ndarray:
        wires = np.unique(np.append(np.asarray(self.gates)[:, :2], np.asarray(self.output)) >> 1)
        return wires[(wires >= 1) & (wires <= self.n)] - 1

    @jax.jit
    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        return map_tiles(self._simulate, points, max(power_below(_WORDS_IN_FLIGHT / self.wires), 1))

    def _simulate(self, points: Points) -> Float[Array, " count"]:
        arrays = self.gates, self.starts, points.words, self.steps, self.output
        return signs(unpack(kernels.simulate(*arrays, wires=self.wires, width=self.width), points.count))


@dataclass(frozen=True)
class Circuit:
    """A whole circuit on the host. Each gate reads only wires with smaller numbers."""

    n: int
    gates: np.ndarray  # [gates, 2] literals
    outputs: tuple[int, ...]  # literals
    input_names: tuple[str, ...] | None
    output_names: tuple[str | None, ...]
    ports: Ports = Ports()

    def cone(self, output: int) -> np.ndarray:
        """For each wire, whether the output depends on it."""
        first_gate = 1 + self.n
        needed = bytearray(first_gate + len(self.gates))
        needed[self.outputs[output] >> 1] = True
        left, right = (self.gates.T >> 1).tolist()
        for gate in reversed(range(len(left))):
            if needed[first_gate + gate]:
                needed[left[gate]] = needed[right[gate]] = True
        return np.frombuffer(needed, bool)

    def wired(self) -> list[int]:
        """For each output, how many inputs it is connected to."""
        reads, counts = (self.gates.T >> 1).tolist(), np.zeros(len(self.outputs), int)
        for first in range(0, self.n, _INPUTS_PER_PASS):  # a wire's inputs are the bits of one integer
            width = min(_INPUTS_PER_PASS, self.n - first)
            inputs = [0] * (1 + first) + [1 << i for i in range(width)] + [0] * (self.n - first - width)
            for left, right in zip(*reads, strict=True):
                inputs.append(inputs[left] | inputs[right])
            counts += [inputs[literal >> 1].bit_count() for literal in self.outputs]
        return counts.tolist()

    def oracle(self, output: int) -> CircuitOracle:
        first_gate = 1 + self.n
        cone = np.flatnonzero(self.cone(output)[first_gate:])
        order, starts, width = _schedule(self._levels(cone))
        cone = cone[order]
        wire = self._wires_for(cone, starts, self.outputs[output])

        def renumber(literals: np.ndarray) -> np.ndarray:
            return 2 * wire[literals >> 1] + (literals & 1)

        gates = np.zeros((_padded(len(cone), _FEWEST_GATES), 3), np.int32)
        gates[: len(cone)] = np.column_stack([renumber(self.gates[cone]), wire[first_gate + cone]])
        return CircuitOracle(
            gates=jnp.asarray(gates),
            starts=jnp.asarray(np.pad(starts, (0, len(gates) + 1 - len(starts))), jnp.int32),
            steps=jnp.int32(len(starts) - 1),
            output=jnp.int32(renumber(np.asarray(self.outputs[output]))),
            wires=first_gate + _padded(int(wire.max()) - self.n, _FEWEST_WIRES),
            width=width,
            n=self.n,
            names=self.input_names,
            ports=replace(self.ports, output=self.output_names[output]),
        )

    def _wires_for(self, cone: np.ndarray, starts: np.ndarray, output: int) -> np.ndarray:
        """Where each value is held. A gate's wire is used again after its last reader's step, so few are needed."""
        first_gate = 1 + self.n
        step = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        last_read = np.zeros(first_gate + len(self.gates), int)
        np.maximum.at(last_read, self.gates[cone] >> 1, step[:, None])
        last_read[output >> 1] = len(starts)
        freed_after, free, fresh = defaultdict[int, list[int]](list), list[int](), itertools.count(first_gate)
        chosen = []
        for now, until in zip(step.tolist(), last_read[first_gate + cone].tolist(), strict=True):
            free += freed_after.pop(now - 1, [])
            chosen.append(free.pop() if free else next(fresh))
            freed_after[until].append(chosen[-1])
        wire = np.minimum(np.arange(first_gate + len(self.gates)), self.n)
        wire[first_gate + cone] = chosen
        return wire

    def _levels(self, cone: np.ndarray) -> np.ndarray:
        """For each gate of the cone, the most gates on a path that leads to it."""
        wires = 1 + self.n + cone
        level = [-1] * (1 + self.n + len(self.gates))
        for wire, left, right in zip(wires.tolist(), *(self.gates[cone].T >> 1).tolist(), strict=True):
            level[wire] = max(level[left], level[right]) + 1
        return np.asarray(level)[wires]


def _padded(count: int, fewest: int) -> int:
    """A power of four times the fewest."""
    return fewest * power_above((count / fewest) ** 0.5) ** 2


def _schedule(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """An order of the gates, where each step of it starts and the last ends, and their width. No step mixes levels."""
    counts, order = np.bincount(levels), np.argsort(levels, kind="stable")
    width = _WIDE if len(levels) > _WIDE * len(counts) else _NARROW
    place_in_level = np.arange(len(levels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return order, np.append(np.flatnonzero(place_in_level % width == 0), len(levels)), width
