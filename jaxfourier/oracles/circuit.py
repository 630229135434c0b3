"""And-inverter circuits, simulated on the device 32 points to a word.

A literal is twice a wire's number, plus one if it is negated. Wire 0 is the constant False, the next n
wires are the inputs, and the gates follow.
"""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from jaxfourier.core.pytree import pytree, static
from jaxfourier.core.sizes import power_above, power_below
from jaxfourier.fourier.evaluation import map_tiles
from jaxfourier.fourier.points import Points
from jaxfourier.kernels.bits import signs, spread, unpack
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.ports import Ports

# Gates in one step, and in all. So few sizes let most outputs share a compiled program.
_NARROW, _WIDE, _FEWEST_SLOTS = 8, 64, 2048
_INPUTS_PER_PASS = 2048
_WORDS_IN_FLIGHT = 1 << 22  # wires times words simulated at once: 16 MB


@pytree
class CircuitOracle(Oracle):
    """One output's cone. The gates are data, run by one loop, so compile time does not depend on them."""

    gates: Int32[Array, "capacity 2 width"]  # the gates of one step read only earlier steps
    steps: Int32[Array, ""]
    output: Int32[Array, ""]
    n: int = static()
    names: tuple[str, ...] | None = static()
    ports: Ports = static(default=Ports())

    @property
    def boolean(self) -> bool:
        return True

    def reads(self) -> np.ndarray:
        wires = np.unique(np.append(np.asarray(self.gates), np.asarray(self.output)) >> 1)
        return wires[(wires >= 1) & (wires <= self.n)] - 1

    @jax.jit
    def label(self, points: Points, key: Array | None) -> Float[Array, " count"]:
        wires = self.n + self.gates.size // 2
        return map_tiles(self._simulate, points, max(power_below(_WORDS_IN_FLIGHT / wires), 1))

    def _simulate(self, points: Points) -> Float[Array, " count"]:
        capacity, _, width = self.gates.shape

        def read(wires: Array, literals: Array) -> Array:
            return wires.at[literals >> 1].get(mode="clip") ^ spread(literals & 1 == 1)[..., None]

        def run_step(step: Array, wires: Array) -> Array:
            left, right = read(wires, self.gates[step])
            return jax.lax.dynamic_update_slice_in_dim(wires, left & right, 1 + self.n + step * width, 0)

        wires = jnp.pad(points.words, [(1, capacity * width), (0, 0)])
        wires = jax.lax.fori_loop(jnp.int32(0), self.steps, run_step, wires)
        return signs(unpack(read(wires, self.output), points.count))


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
        slots, steps, width = _schedule(self._levels(cone))
        wire = np.arange(first_gate + len(self.gates))
        wire[first_gate + cone] = first_gate + slots

        def renumber(literals: np.ndarray) -> np.ndarray:
            return 2 * wire[literals >> 1] + (literals & 1)

        gates = np.zeros((_padded(steps * width), 2), np.int32)
        gates[slots] = renumber(self.gates[cone])
        return CircuitOracle(
            jnp.asarray(gates.reshape(-1, width, 2).swapaxes(1, 2)),
            jnp.int32(steps),
            jnp.int32(renumber(np.asarray(self.outputs[output]))),
            self.n,
            self.input_names,
            replace(self.ports, output=self.output_names[output]),
        )

    def _levels(self, cone: np.ndarray) -> np.ndarray:
        """For each gate of the cone, the most gates on a path that leads to it."""
        wires = 1 + self.n + cone
        level = [-1] * (1 + self.n + len(self.gates))
        for wire, left, right in zip(wires.tolist(), *(self.gates[cone].T >> 1).tolist(), strict=True):
            level[wire] = max(level[left], level[right]) + 1
        return np.asarray(level)[wires]


def _padded(slots: int) -> int:
    """A power of four times the fewest."""
    return _FEWEST_SLOTS * power_above((slots / _FEWEST_SLOTS) ** 0.5) ** 2


def _schedule(levels: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A slot for each gate, the number of steps and their width. No step mixes two levels."""
    counts = np.bincount(levels)
    width = _WIDE if len(levels) > _WIDE * len(counts) else _NARROW
    steps = -(-counts // width)
    padding_before = np.cumsum(steps * width - counts) - (steps * width - counts)
    slots = np.empty_like(levels)
    slots[np.argsort(levels, kind="stable")] = np.arange(len(levels))
    return slots + padding_before[levels], int(steps.sum()), width
