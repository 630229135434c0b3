"""What a program that was compiled for a GPU moves, launches and waits for, read from its text."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Cost:
    bytes: float = 0
    launches: float = 0
    waits: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.bytes + other.bytes, self.launches + other.launches, self.waits + other.waits)

    def __mul__(self, times: float) -> "Cost":
        return Cost(self.bytes * times, self.launches * times, self.waits * times)


@dataclass(frozen=True)
class _Instruction:
    name: str
    shape: str
    op: str
    operands: list[str]
    rest: str

    @property
    def bytes(self) -> int:
        arrays = re.findall(r"\b(pred|[a-z]+\d+)\[([\d,]*)\]", self.shape)
        return sum(
            int(re.sub(r"\D", "", kind) or 8) // 8 * math.prod(map(int, filter(None, dims.split(","))))
            for kind, dims in arrays
        )

    def callee(self, role: str) -> str:
        return re.findall(rf"\b{role}=%?([\w.-]+)", self.rest)[0]


_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "add-dependency", "opt-barrier"}
_SECTOR = 32  # bytes: the least that a scattered read or write moves
_SORTED_ON_CHIP = 2048  # elements


class Program:
    """Each kernel reads its operands and writes its results once, with no help from a cache.

    Of an array that it only slices, gathers from or updates in place, it moves that part. Only XLA's own kernels are
    charged bytes: ours read what is live, which the text does not show.
    """

    def __init__(self, text: str) -> None:
        self._computations: dict[str, dict[str, _Instruction]] = {}
        for entry, name, body in re.findall(r"^(ENTRY )?%?([\w.-]+) [^\n]*\{\n(.*?)^\}", text, re.M | re.S):
            lines = re.findall(r"^ +(?:ROOT )?%?([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*?)\)(.*)$", body, re.M)
            parsed = (
                _Instruction(n, shape, op, re.findall(r"%([\w.-]+)", within) or [within], rest)
                for n, shape, op, within, rest in lines
            )
            self._computations[name] = {instruction.name: instruction for instruction in parsed}
            if entry:
                self._entry = name

    def costs(self, within: str | None = None) -> Iterator[tuple[str, Cost]]:
        """Of each kernel, by where it is in the source."""
        instructions = self._computations[within or self._entry]
        for one in instructions.values():
            source = "".join(re.findall(r'op_name="(.*?)"', one.rest)[:1]) or one.op
            if one.op == "while":
                known = re.search(r"known_trip_count\W+n\W+(\d+)", one.rest)
                if not known:
                    raise NotImplementedError(f"the host would wait at each turn of the loop in {source}")
                yield from ((name, cost * int(known[1])) for name, cost in self.costs(one.callee("body")))
            elif one.op in ("call", "async-start"):
                yield from self.costs(one.callee("to_apply" if one.op == "call" else "calls"))
            elif "jaxfourier_launch" in one.rest[:200]:
                yield source, Cost(launches=1)
            elif one.op == "conditional":
                raise NotImplementedError("the model has no rule for a branch")
            elif one.op not in _FREE and not one.op.endswith("-done"):
                yield source, self._kernel(one, instructions)

    def _kernel(self, one: _Instruction, around: Mapping[str, _Instruction]) -> Cost:
        if one.op == "fusion":
            return Cost(self._traffic(self._computations[one.callee("calls")]), 1)
        operands = {name: replace(around[name], op="parameter") for name in one.operands if name in around}
        passes = 1
        if one.op == "sort":  # bitonic: the merges that outgrow a block each go through memory
            levels = max(math.ceil(math.log2(int(re.findall(r"(\d+)\]", one.shape)[0]) / _SORTED_ON_CHIP)), 0)
            passes += levels * (levels + 3) // 2
        elif "radix" in one.rest.lower() or "select_k" in one.rest.lower():
            passes = 4  # a byte at a time
        return Cost(self._traffic(operands | {one.name: one}), 1) * passes

    def _traffic(self, fused: Mapping[str, _Instruction]) -> float:
        def moved(array: _Instruction) -> float:
            total = 0.0
            for user in (user for user in fused.values() if array.name in user.operands):
                is_first = user.operands[0] == array.name
                if user.op == "bitcast":
                    total += moved(user)
                elif is_first and user.op in ("slice", "dynamic-slice"):
                    total += user.bytes
                elif is_first and user.op == "gather":
                    sizes = re.findall(r"slice_sizes=\{([\d,]*)\}", user.rest)[0]
                    total += user.bytes * max(_SECTOR / 4 / math.prod(map(int, sizes.split(","))), 1)
                elif is_first and user.op in ("dynamic-update-slice", "scatter"):
                    total += written(user)
                else:
                    total += array.bytes
            return min(total, array.bytes)

        def written(result: _Instruction) -> float:
            if result.op in ("tuple", "bitcast"):
                return sum(written(fused[name]) for name in result.operands)
            if result.op == "dynamic-update-slice":
                return fused[result.operands[1]].bytes
            if result.op == "scatter":
                updates, places = (fused[name].bytes for name in result.operands[:-3:-1])
                return min(max(updates, places / 4 * _SECTOR), result.bytes)
            return result.bytes

        return sum(moved(one) for one in fused.values() if one.op == "parameter") + written(list(fused.values())[-1])
