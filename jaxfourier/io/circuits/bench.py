"""The ISCAS netlist form, `.bench`."""

import re

from jaxfourier.io.circuits.netlist import Gate, Netlist
from jaxfourier.oracles.circuit import Circuit

_NAME = r"[^\s(),=]++"
_PORT = re.compile(rf"(INPUT|OUTPUT)\s*+\(\s*+({_NAME})\s*+\)", re.IGNORECASE)
_GATE = re.compile(rf"({_NAME})\s*+=\s*+(\w++)\s*+(?:\(\s*+({_NAME}(?:\s*+,\s*+{_NAME})*+)?\s*+\))?")
_SYNONYMS = {"BUFF": "BUF", "INV": "NOT", "NXOR": "XNOR"}
_OF_ANY_WIDTH = "AND", "NAND", "OR", "NOR", "XOR", "XNOR"
_WIDTHS = {"NOT": 1, "BUF": 1, "GND": 0, "VDD": 0}


def parse_bench(text: str) -> Circuit:
    netlist, outputs = Netlist(), []
    for number, whole in enumerate(text.splitlines(), 1):
        line = whole.partition("#")[0].strip()
        try:
            if port := _PORT.fullmatch(line):
                if port[1].upper() == "INPUT":
                    netlist.drive(port[2], None)
                else:
                    outputs.append((port[2], port[2]))
            elif line:
                netlist.drive(*_gate(line))
        except ValueError as error:
            raise ValueError(f"on line {number}, {error}") from None
    return netlist.circuit(list(map(str, netlist.inputs)), outputs)


def _gate(line: str) -> tuple[str, Gate]:
    if re.search(r"=\s*LUT\b", line):
        raise ValueError("there is a look-up table, which ISCAS netlists lack: write it with ABC's `write_bench -l`")
    if not (match := _GATE.fullmatch(line)):
        raise ValueError(f"{line[:60]!r} is not of the form INPUT(a), OUTPUT(y) or y = AND(a, b): correct it")
    net, kind, reads = match[1], _SYNONYMS.get(match[2].upper(), match[2].upper()), re.findall(_NAME, match[3] or "")
    if "FF" in kind or "LATCH" in kind:
        raise ValueError(
            f"{net!r} is a flip-flop, so the circuit is not a function of its inputs alone: "
            "export its combinational part, for example with ABC's `comb`"
        )
    if kind not in (*_OF_ANY_WIDTH, *_WIDTHS):
        raise ValueError(f"the gate {match[2]!r} is unknown: use {', '.join([*_OF_ANY_WIDTH, *_WIDTHS])}")
    if len(reads) != _WIDTHS.get(kind, max(len(reads), 1)):
        raise ValueError(f"{kind} has {len(reads)} inputs: give it {_WIDTHS.get(kind, 'at least 1')}")
    return net, Gate(kind, reads)
