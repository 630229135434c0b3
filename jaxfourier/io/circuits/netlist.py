"""Named gates, in any order, as an and-inverter circuit."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxfourier.oracles.circuit import Circuit

MOST_INPUTS = 1_000_000
MOST_GATES = 10_000_000
FALSE, TRUE = 0, 1  # as literals


class Builder:
    """Gates on literals. Constants are folded, and equal gates shared."""

    def __init__(self, n: int) -> None:
        self.n = n
        self._gates: dict[tuple[int, int], int] = {}

    def both(self, a: int, b: int) -> int:
        a, b = max(a, b), min(a, b)
        if b in (FALSE, a ^ 1):
            return FALSE
        if b in (TRUE, a):
            return a
        if len(self._gates) >= MOST_GATES:
            raise ValueError(f"it takes more than the limit of {MOST_GATES:,} gates: keep the outputs that you want")
        return self._gates.setdefault((a, b), 2 * (1 + self.n + len(self._gates)))

    def all(self, literals: Iterable[int]) -> int:
        return _balanced(self.both, list(literals) or [TRUE])

    def any(self, literals: Iterable[int]) -> int:
        return self.all(literal ^ 1 for literal in literals) ^ 1

    def parity(self, literals: Iterable[int]) -> int:
        return _balanced(lambda a, b: self.mux(a, a ^ 1, b), list(literals))

    def mux(self, low: int, high: int, select: int) -> int:
        return low if low == high else self.any([self.both(low, select ^ 1), self.both(high, select)])

    def lookup(self, table: int, literals: Sequence[int]) -> int:
        """Bit i of `table` is the value where the literals, the first as the least significant, spell i."""
        if table == 0 or not literals:
            return table
        high, low = divmod(table, 1 << (1 << len(literals) - 1))
        return self.mux(self.lookup(low, literals[:-1]), self.lookup(high, literals[:-1]), literals[-1])

    def circuit(self, outputs: Sequence[int], names: Sequence[str] | None, labels: Sequence[str | None]) -> Circuit:
        gates = np.array(list(self._gates), np.int64).reshape(-1, 2)
        return Circuit(self.n, gates, tuple(outputs), tuple(names) if names else None, tuple(labels))


def _balanced(combine: Callable[[int, int], int], literals: list[int]) -> int:
    """A shallow tree, since a circuit is simulated one level at a time."""
    while len(literals) > 1:
        odd = literals[len(literals) & ~1 :]
        literals = [combine(a, b) for a, b in zip(literals[::2], literals[1::2], strict=False)] + odd
    return literals[0]


OPERATIONS: dict[str, Callable[[Builder, list[int]], int]] = {
    "AND": Builder.all,
    "OR": Builder.any,
    "XOR": Builder.parity,
    "NAND": lambda builder, literals: builder.all(literals) ^ 1,
    "NOR": lambda builder, literals: builder.any(literals) ^ 1,
    "XNOR": lambda builder, literals: builder.parity(literals) ^ 1,
    "BUF": lambda _, literals: literals[0],
    "NOT": lambda _, literals: literals[0] ^ 1,
    "MUX": lambda builder, literals: builder.mux(*literals),
    "GND": lambda *_: FALSE,
    "VDD": lambda *_: TRUE,
}


class Gate(NamedTuple):
    operation: str
    reads: Sequence[Hashable]
    table: int = 0  # of the operation LUT

    def build(self, builder: Builder, literals: list[int]) -> int:
        if self.operation == "LUT":
            return builder.lookup(self.table, literals)
        return OPERATIONS[self.operation](builder, literals)


class Netlist:
    """Nets and what drives them. `name_of` gives the name that a message calls a net by."""

    def __init__(self, name_of: Callable[[Hashable], str] = str) -> None:
        self.name_of = name_of
        self.inputs: list[Hashable] = []
        self.drivers: dict[Hashable, Gate | str | None] = {}

    def drive(self, net: Hashable, driver: Gate | str | None) -> None:
        """None makes the net an input. Text says why it cannot be read, which matters if an output needs it."""
        if net in self.drivers:
            raise ValueError(f"the net {self.name_of(net)!r} has more than one driver: keep one")
        self.drivers[net] = driver
        if driver is None:
            self.inputs.append(net)

    def circuit(self, names: Sequence[str], outputs: Sequence[tuple[str, Hashable]]) -> Circuit:
        """`names` are the inputs', and `outputs` has each one's name and net."""
        check_ports(len(self.inputs), len(outputs))
        builder = Builder(len(self.inputs))
        literals = self.build(builder, [net for _, net in outputs])
        return builder.circuit(literals, names, [name for name, _ in outputs])

    def build(self, builder: Builder, nets: Sequence[Hashable]) -> list[int]:
        """The literals of some nets. Only what they depend on is looked at."""
        literals = {net: 2 * (1 + i) for i, net in enumerate(self.inputs)}
        entered: set[Hashable] = set()
        stack = list(reversed(nets))
        while stack:
            if (net := stack[-1]) in literals:
                stack.pop()
                continue
            gate = self._gate(net, stack, entered)
            if not (waiting := [read for read in gate.reads if read not in literals]):
                literals[net] = gate.build(builder, [literals[read] for read in gate.reads])
            elif net in entered:
                loop = filter(entered.__contains__, stack[stack.index(net) :])
                raise ValueError(f"the net {self._name(loop)!r} depends on itself: break the loop")
            entered.add(net)
            stack += waiting
        return [literals[net] for net in nets]

    def _gate(self, net: Hashable, stack: list[Hashable], entered: set[Hashable]) -> Gate:
        driver = self.drivers.get(net) or "is undriven: check its spelling, or make it an input"
        if isinstance(driver, str):
            raise ValueError(f"the net {self._name([net, *filter(entered.__contains__, stack[::-1])])!r} {driver}")
        return driver

    def _name(self, nets: Iterable[Hashable]) -> str:
        """The first that has a name of the user's. Those that a tool made up start with $."""
        return min(map(self.name_of, nets), key=lambda name: name.startswith("$"))


def check_ports(inputs: int, outputs: int) -> None:
    if inputs == 0:
        raise ValueError("the circuit has no inputs (n = 0), so there is nothing to learn: choose another file")
    if outputs == 0:
        raise ValueError("the circuit has no outputs, so there is nothing to learn: choose another file")
    if max(inputs, outputs) > MOST_INPUTS:
        raise ValueError(
            f"the circuit has {inputs:,} inputs and {outputs:,} outputs, and the limits are {MOST_INPUTS:,} of each: "
            "export only the cone of the output that you want"
        )


def distinct_names(names: Sequence[str | None], unnamed: str = "x{}") -> tuple[str, ...]:
    """A name of its own for each. The first to be given a name keeps it, and any other gets `_index` after it."""
    taken = {name: i for i, name in reversed(list(enumerate(names))) if name}
    distinct = []
    for i, given in enumerate(names):
        name = given or unnamed.format(i)
        while taken.setdefault(name, i) != i:
            name += f"_{i}"
        distinct.append(name)
    return tuple(distinct)
