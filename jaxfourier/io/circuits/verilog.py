"""Writing a Verilog module of sums of products. Its ports are declared in the body, the form that ABC reads."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

Product = dict[int, int]  # the bit of each input on a path
_BIT = re.compile(r"(.+)\[(0|[1-9][0-9]{0,8})\]")
_KEYWORDS = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind bins
binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config const
constraint context continue cover covergroup coverpoint cross deassign default defparam design disable dist do edge else
end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule endpackage
endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually expect export extends
extern final first_match for force foreach forever fork forkjoin function generate genvar global highz0 highz1 if iff
ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input inside instance int integer
interconnect interface intersect join join_any join_none large let liblist library local localparam logic longint
macromodule matches medium modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1
null or output package packed parameter pmos posedge primitive priority program property protected pull0 pull1 pulldown
pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg
reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until
s_until_with scalared sequence shortint shortreal showcancelled signed small soft solve specify specparam static string
strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on table tagged task this throughout time
timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef union unique unique0 unsigned
until until_with untyped use uwire var vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard wire
with within wor xnor xor
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class _Port:
    direction: str
    name: str
    indices: tuple[int, ...] = ()  # of a bus, from its least significant bit

    @property
    def declaration(self) -> str:
        span = f"[{self.indices[-1]}:{self.indices[0]}] " if self.indices else ""
        return f"  {self.direction} {span}{_identifier(self.name)};"

    @property
    def bits(self) -> list[str]:
        return [f"{_identifier(self.name)}[{index}]" for index in self.indices] or [_identifier(self.name)]


def module_lines(
    name: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    covers: Sequence[list[Product]],
    declared: Sequence[str] | None,
) -> list[str]:
    """`declared` names the source's own ports, in order. Without it, runs such as `a[0]`, `a[1]` become buses."""
    uses = Counter(map(_bus_of, [*inputs, *outputs]))
    ports = _ports("input", inputs, uses, declared) + _ports("output", outputs, uses, declared)
    bits = [bit for port in ports for bit in port.bits]
    places = {port: place for place, port in enumerate(declared or ())}
    ports.sort(key=lambda port: places.get(port.name, len(places)))
    listed = ",\n".join(f"  {_identifier(port.name)}" for port in ports)
    lines = [f"module {_identifier(name)} (", listed, ");", *(port.declaration for port in ports)]
    for output, cover in zip(bits[len(inputs) :], covers, strict=True):
        products = [" & ".join("~" * (1 - bit) + bits[i] for i, bit in product.items()) for product in cover]
        total = "\n    | ".join(f"({product})" if product else "1'b1" for product in products) or "1'b0"
        lines.append(f"  assign {output} =\n      {total};")
    return [*lines, "endmodule"]


def _ports(direction: str, names: Sequence[str], uses: Counter[str], declared: Sequence[str] | None) -> list[_Port]:
    ports = []
    for bus, group in itertools.groupby(names, _bus_of):
        run = list(group)
        indices = tuple(int(found[2]) for found in map(_BIT.fullmatch, run) if found)
        is_whole = len(indices) == uses[bus] and {b - a for a, b in itertools.pairwise(indices)} in ({1}, {-1})
        # ABC reads no bus of one bit, and none whose name is escaped.
        is_meant = _identifier(bus) == bus if declared is None else bus in declared
        ports += [_Port(direction, bus, indices)] if is_whole and is_meant else [_Port(direction, name) for name in run]
    return ports


def _bus_of(name: str) -> str:
    return found[1] if (found := _BIT.fullmatch(name)) else name


def _identifier(name: str) -> str:
    """Escaped, where it would otherwise be a keyword, a bit of a bus, or no name at all."""
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name) and name not in _KEYWORDS else f"\\{name} "
