"""AIGER 1.9, binary (`aig`) and ASCII (`aag`), for combinational circuits."""

import io
import re
from dataclasses import dataclass

import numpy as np

from jaxfourier.io.circuits.netlist import MOST_GATES, check_ports, distinct_names
from jaxfourier.oracles.circuit import Circuit

_NUMBERS = re.compile(rb"\s*(?:[0-9]{1,18}+(?:\s++|$))+")  # more digits would not fit in 64 bits
_SYMBOL = re.compile(r"([ilobcjf])([0-9]{1,18})[ \t]+(.*)", re.DOTALL)


@dataclass(frozen=True)
class _Header:
    binary: bool
    variables: int
    inputs: int
    outputs: int
    gates: int
    bad_states: int


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.stream = io.BytesIO(data)
        self.line_number = 0

    def next_line(self) -> bytes:
        """The next line that is not blank, or nothing at the end of the file."""
        for line in self.stream:
            self.line_number += 1
            if line.strip():
                return line
        return b""

    def literals(self, rows: int, columns: int, what: str) -> np.ndarray:
        numbers: list[int] = []
        for row in range(rows):
            line = self.next_line()
            fields = line.split()
            if not line or (len(fields) < columns and not line.endswith(b"\n")):
                raise _truncated(f"after {row:,} of its {rows:,} {what}s")
            if len(fields) != columns or not _NUMBERS.fullmatch(line):
                expected = "one literal" if columns == 1 else f"{columns} literals"
                raise ValueError(
                    f"line {self.line_number} should be {what} {row + 1} of {rows}, which is {expected}, "
                    f"but reads {_shown(line)}: check the counts in the header"
                )
            # The format ends every line. Without that, "12" may be what is left of "127".
            if not line.endswith(b"\n") and self.could_be_cut(int(fields[-1])):
                raise ValueError(
                    f"line {self.line_number} has no line end, so the file may be truncated: "
                    "if it is whole, end it with a newline"
                )
            numbers += map(int, fields)
        return np.array(numbers, np.int64).reshape(rows, columns)

    def could_be_cut(self, literal: int) -> bool:
        largest = 2 * int(self.data.split(maxsplit=2)[1]) + 1
        return 0 < 10 * literal <= largest


def parse_aiger(data: bytes) -> Circuit:
    """Bad-state properties count as outputs, after the ordinary ones."""
    reader = _Reader(data.removeprefix(b"\xef\xbb\xbf"))
    header = _parse_header(reader.next_line())
    inputs = None if header.binary else reader.literals(header.inputs, 1, "input")[:, 0]
    outputs = reader.literals(header.outputs + header.bad_states, 1, "output")[:, 0]
    if inputs is None:
        gates = _binary_gates(reader, header)
        if outputs.max() > 2 * header.variables + 1:
            raise ValueError(f"the output literal {outputs.max()} is not defined: the file is damaged")
    else:
        gates, outputs = _renumber(header, inputs, reader.literals(header.gates, 3, "gate"), outputs)
    input_names, output_names = _parse_symbols(reader, header)
    return Circuit(header.inputs, gates, tuple(outputs.tolist()), input_names, output_names)


def _parse_header(line: bytes) -> _Header:
    kind, *fields = line.split() or [b""]
    if kind.lower() not in (b"aig", b"aag") or not 5 <= len(fields) <= 9 or not _NUMBERS.fullmatch(b" ".join(fields)):
        found = f"starts with {_shown(line)}" if line else "is empty"
        raise ValueError(f"an AIGER file starts with 'aig M I L O A' or 'aag M I L O A', but this one {found}")
    variables, inputs, latches, outputs, gates, bad_states, *temporal = [*map(int, fields), 0, 0, 0, 0][:9]
    if latches:
        raise ValueError(
            f"the circuit has latches ({latches:,}), so it is not a function of its inputs alone: "
            "export its combinational part, for example with ABC's `comb`"
        )
    if any(temporal):
        raise ValueError(
            "the circuit has constraints, justice or fairness properties, which only a model checker "
            "can honour: export it with plain outputs"
        )
    check_ports(inputs, outputs + bad_states)
    if gates > MOST_GATES:
        raise ValueError(
            f"the header claims {gates:,} gates, and the limits allow {MOST_GATES:,}: "
            "export only the cone of the output that you want"
        )
    binary = kind.lower() == b"aig"
    if variables < inputs + gates or (binary and variables != inputs + gates):
        raise ValueError(
            f"the header's {variables:,} variables do not match its {inputs:,} inputs and {gates:,} gates: "
            "the file is damaged"
        )
    return _Header(binary, variables, inputs, outputs, gates, bad_states)


def _binary_gates(reader: _Reader, header: _Header) -> np.ndarray:
    """Each gate is two differences, in groups of 7 bits with the top bit set on all but the last group."""
    if header.gates == 0:
        return np.zeros((0, 2), np.int64)
    start = reader.stream.tell()
    body = np.frombuffer(reader.data, np.uint8)[start : start + 10 * header.gates]
    ends = np.flatnonzero(body < 0x80)[: 2 * header.gates]
    if len(ends) < 2 * header.gates:
        raise _truncated(f"after {len(ends) // 2:,} of its {header.gates:,} gates")
    lengths = np.diff(ends, prepend=-1)
    differences = np.zeros(len(ends), np.int64)
    for back in range(5):  # from the most significant group
        differences = np.where(
            back < lengths, differences << 7 | body.take(ends - back, mode="clip") & 0x7F, differences
        )
    own = 2 * (header.inputs + 1 + np.arange(header.gates))
    gates = own[:, None] - np.cumsum(differences.reshape(-1, 2), axis=1)
    if lengths.max() > 5 or gates.min() < 0 or (gates[:, 0] == own).any():
        raise ValueError(
            "a gate reads a wire that does not exist: the file is damaged, perhaps by being copied as text"
        )
    reader.stream.seek(start + ends[-1] + 1)
    return gates


def _renumber(
    header: _Header, inputs: np.ndarray, gates: np.ndarray, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """ASCII files number and order their gates freely. Give them the binary format's order."""
    defined = np.concatenate([[0], inputs, gates[:, 0]])
    order = np.argsort(defined, kind="stable")
    ordered = defined[order]
    wrong = ordered[(ordered % 2 == 1) | (np.diff(ordered, prepend=-1) == 0) | (ordered > 2 * header.variables)]
    if len(wrong):
        raise ValueError(
            f"the literal {wrong[0]} cannot be defined here: each input and gate needs an even literal "
            f"of its own, from 2 to {2 * header.variables}"
        )

    def by_position(literals: np.ndarray) -> np.ndarray:
        place = np.searchsorted(ordered, literals & ~1).clip(max=len(ordered) - 1)
        unknown = literals[ordered[place] != literals & ~1]
        if len(unknown):
            raise ValueError(f"the literal {unknown[0]} is used, but no input or gate defines it")
        return 2 * order[place] + (literals & 1)

    reads, first_gate = by_position(gates[:, 1:]), 1 + header.inputs
    sequence = _topological_order((reads >> 1) - first_gate, gates[:, 0])
    wire = np.arange(len(defined))
    wire[first_gate + sequence] = first_gate + np.arange(len(sequence))
    reads, outputs = (2 * wire[old >> 1] + (old & 1) for old in (reads[sequence], by_position(outputs)))
    return reads, outputs


def _topological_order(reads: np.ndarray, literals: np.ndarray) -> np.ndarray:
    """The gates, each after those it reads. Negative entries of `reads` are not gates."""
    if (reads < np.arange(len(reads))[:, None]).all():
        return np.arange(len(reads))
    left, right = reads.T.tolist()
    entered, placed, sequence = bytearray(len(reads)), bytearray(len(reads)), []
    stack = list(range(len(reads)))
    while stack:
        gate = stack[-1]
        waiting = [source for source in (left[gate], right[gate]) if source >= 0 and not placed[source]]
        if waiting and entered[gate]:
            raise ValueError(f"the gate {literals[gate]} depends on itself: a circuit must have no cycle")
        entered[gate] = True
        if waiting:
            stack += waiting
        elif not placed[stack.pop()]:
            placed[gate] = True
            sequence.append(gate)
    return np.array(sequence)


def _parse_symbols(reader: _Reader, header: _Header) -> tuple[tuple[str, ...] | None, tuple[str | None, ...]]:
    counts = {"i": header.inputs, "o": header.outputs, "b": header.bad_states}
    names: dict[str, dict[int, str]] = {kind: {} for kind in counts}
    while (line := reader.next_line().strip()) and not re.match(rb"c(?![0-9])", line):
        match = _SYMBOL.fullmatch(line.decode(errors="replace"))
        if not match or int(match[2]) >= counts.get(match[1], 0):
            raise ValueError(
                f"{_shown(line)} follows the gates, and is neither the name of an input or output nor the 'c' "
                "that starts a comment: the header's counts are wrong, or the file is truncated or damaged"
            )
        names[match[1]][int(match[2])] = match[3]
    inputs = distinct_names([names["i"].get(i) for i in range(header.inputs)]) if names["i"] else None
    return inputs, tuple(names[kind].get(i) for kind in "ob" for i in range(counts[kind]))


def _shown(line: bytes) -> str:
    return ascii(line.strip()[:40].decode(errors="replace"))


def _truncated(where: str) -> ValueError:
    return ValueError(f"the file is truncated: it ends {where}. Copy or export it again")
