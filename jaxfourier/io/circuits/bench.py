"""The ISCAS netlist form, `.bench`, with ABC's look-up tables."""

import re

from jaxfourier.io.circuits.netlist import Gate, Netlist
from jaxfourier.oracles.circuit import Circuit

_NAME = r"[^\s(),=]++"
_PORT = re.compile(rf"(INPUT|OUTPUT)\s*+\(\s*+({_NAME})\s*+\)", re.IGNORECASE)
_READS = rf"\(\s*+({_NAME}(?:\s*+,\s*+{_NAME})*+)?\s*+\)"
_GATE = re.compile(rf"({_NAME})\s*+=\s*+(\w++)\s*+(?:{_READS})?")
_LUT = re.compile(rf"({_NAME})\s*+=\s*+LUT\s*+0x([0-9a-f]++)\s*+{_READS}", re.IGNORECASE)
_WIDEST_LUT = 16  # ABC writes up to 15 inputs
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
    for rail in "gnd", "vdd":  # ABC reads them as constants unless the file drives them
        netlist.drivers.setdefault(rail, Gate(rail.upper(), ()))
    return netlist.circuit(list(map(str, netlist.inputs)), outputs)


def _gate(line: str) -> tuple[str, Gate]:
    if lut := _LUT.fullmatch(line):
        return lut[1], _lut(int(lut[2], 16), re.findall(_NAME, lut[3] or ""))
    if re.search(r"=\s*LUT\b", line, re.IGNORECASE):
        raise ValueError(f"{line[:60]!r} is not of the form y = LUT 0x8 (a, b): correct it")
    if not (match := _GATE.fullmatch(line)):
        raise ValueError(f"{line[:60]!r} is not of the form INPUT(a), OUTPUT(y) or y = AND(a, b): correct it")
    net, kind, reads = match[1], _SYNONYMS.get(match[2].upper(), match[2].upper()), re.findall(_NAME, match[3] or "")
    if "FF" in kind or "LATCH" in kind:
        raise ValueError(
            f"{net!r} is a flip-flop, so the circuit is not a function of its inputs alone: "
            "export its combinational part, for example with ABC's `comb`"
        )
    if kind.startswith("MUX"):
        raise ValueError(
            f"{net!r} is a MUX(s, a, b), which means s ? a : b to ABC and s ? b : a to other tools: "
            "write LUT 0xd8 (s, a, b) for the first, or LUT 0xe4 (s, a, b) for the second"
        )
    if kind not in (*_OF_ANY_WIDTH, *_WIDTHS):
        raise ValueError(f"the gate {match[2]!r} is unknown: use {', '.join([*_OF_ANY_WIDTH, *_WIDTHS])} or LUT")
    if len(reads) != _WIDTHS.get(kind, max(len(reads), 1)):
        raise ValueError(f"{kind} has {len(reads)} inputs: give it {_WIDTHS.get(kind, 'at least 1')}")
    return net, Gate(kind, reads)


def _lut(table: int, reads: list[str]) -> Gate:
    if len(reads) > _WIDEST_LUT:
        raise ValueError(f"a LUT has {len(reads):,} inputs, and the limit is {_WIDEST_LUT}: split it")
    if table >> (1 << len(reads)):
        raise ValueError(f"a LUT of {len(reads)} inputs has more than {1 << len(reads):,} bits: list all of its inputs")
    return Gate("LUT", reads, table)
