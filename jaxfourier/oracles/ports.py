"""What a circuit calls itself and its output, which a tree keeps so that its logic can take the circuit's place."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Ports:
    """`declared` has the names of a Verilog module's ports, in order. Other formats name only single bits.

    No program reads these names, so all `Ports` are equal, and a circuit's outputs share what is compiled.
    """

    module: str | None = field(default=None, compare=False)
    output: str | None = field(default=None, compare=False)
    declared: tuple[str, ...] | None = field(default=None, compare=False)
