"""Espresso's two-level form, `.pla`."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfourier.io.circuits.cubes import cover_everything, shared_point
from jaxfourier.io.circuits.netlist import Builder, check_ports, distinct_names
from jaxfourier.io.notices import notify
from jaxfourier.oracles.circuit import Circuit

_TYPES = "f", "fd", "fr", "fdr"
_SETTINGS = ".i", ".o", ".p", ".ilb", ".ob", ".type"
_HINTS = ".phase", ".pair", ".model", ".name"  # they do not change the function
_SYNONYMS = str.maketrans("243", "-1~", "| \t")
_ON, _OFF, _OPEN = b"10-"


@dataclass(frozen=True)
class Pla:
    cubes: np.ndarray  # [rows, n] of +1 (bit 0), -1 (bit 1) and 0 (either)
    marks: np.ndarray  # [rows, outputs] of characters
    type: str
    input_names: tuple[str, ...] | None
    output_names: tuple[str | None, ...]

    @cached_property
    def circuit(self) -> Circuit:
        """Each output is 1 on its on-set, and 0 elsewhere."""
        builder, on = Builder(self.cubes.shape[1]), self.marks == _ON
        products = np.zeros(len(on), np.int64)
        for row in np.flatnonzero(on.any(1)):
            (read,) = self.cubes[row].nonzero()
            products[row] = builder.all((2 * (1 + read) + (self.cubes[row, read] > 0)).tolist())
        outputs = [builder.any(products[rows].tolist()) for rows in on.T]
        return builder.circuit(outputs, self.input_names, self.output_names)

    def is_complete(self, output: int) -> bool:
        """Whether the output has a value at every point. One that has two somewhere is refused."""
        on, off, left_open = (self.cubes[self.marks[:, output] == mark] for mark in (_ON, _OFF, _OPEN))
        if "r" in self.type and (point := shared_point(on, off)) is not None:
            bits = "".join("01"[sign < 0] for sign in point.tolist())
            raise ValueError(f"output {output} is both 1 and 0 at {bits[:80]}: correct its rows, or the `.type`")
        if "d" in self.type and len(left_open):
            return False
        return "r" not in self.type or cover_everything(np.concatenate([on, off]))

    def rows(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """The points at which the rows give the output a value, and those values as +1 and -1."""
        marks = self.marks[:, output]
        kept = (marks == _ON) | (marks == _OFF) if "r" in self.type else np.ones(len(marks), bool)
        if (self.cubes[kept] == 0).any():
            raise ValueError("its rows are cubes, with '-' among the inputs, and samples must be whole points")
        ones = marks == _ON
        if "r" not in self.type:  # there a 0 says nothing, and another row may list the same point
            point = np.unique(self.cubes, axis=0, return_inverse=True)[1].ravel()
            ones = np.isin(point, point[ones])
            kept = ~np.isin(point, point[(marks == _OPEN) & ("d" in self.type)])
            if point.max(initial=-1) + 1 < 1 << self.cubes.shape[1]:
                notify(f"Only the rows are samples. The points with no row, which are 0 in type {self.type}, are not.")
        if not kept.any():
            raise ValueError(f"no row gives output {output} a value: choose another target")
        return self.cubes[kept], 1.0 - 2 * ones[kept]


def parse_pla(text: str) -> Pla:
    settings, lines = _split(text)
    n, outputs = _count(settings, ".i"), _count(settings, ".o")
    check_ports(n, outputs)
    kind = " ".join(settings.get(".type", ["fd"])).lower()
    if kind not in _TYPES:
        raise ValueError(f"`.type` is {kind[:20]!r}: it must be one of {', '.join(_TYPES)}")
    cells = _cells(lines, n, outputs)
    if ".p" in settings and _count(settings, ".p") != len(cells):
        raise ValueError(
            f"`.p` says {_count(settings, '.p'):,} rows, and there are {len(cells):,}: the file may be truncated. "
            "If it is whole, correct or delete that line"
        )
    cubes = (cells[:, :n] == _OFF).astype(np.int8) - (cells[:, :n] == _ON)
    names, labels = _names(settings, ".ilb", n), _names(settings, ".ob", outputs)
    return Pla(cubes, cells[:, n:], kind, distinct_names(names) if names else None, labels or (None,) * outputs)


def _split(text: str) -> tuple[dict[str, list[str]], list[tuple[int, str]]]:
    """The words after each keyword, and the other lines with their numbers."""
    settings: dict[str, list[str]] = {}
    lines, ended = [], False
    for number, whole in enumerate(text.splitlines(), 1):
        if not (words := whole.partition("#")[0].split()):
            continue
        keyword = words[0].lower()
        if ended:
            raise ValueError(f"line {number} follows `.e`, which ends a PLA: delete one of the two")
        if keyword in (".e", ".end"):
            ended = True
        elif keyword in settings:
            raise ValueError(f"line {number} is a second `{keyword}`: keep one")
        elif keyword in _SETTINGS:
            settings[keyword] = words[1:]
        elif not keyword.startswith("."):
            lines.append((number, "".join(words).translate(_SYNONYMS)))
        elif keyword not in _HINTS:
            raise ValueError(
                f"line {number} has {keyword[:20]!r}, and only two-valued PLAs are read: use {', '.join(_SETTINGS)}"
            )
    if not (lines or ended or ".p" in settings):
        raise ValueError("it has no rows and no `.e`: it is empty or truncated. Copy or export it again")
    return settings, lines


def _count(settings: dict[str, list[str]], keyword: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", count := " ".join(settings.get(keyword, []))):
        raise ValueError(f"it needs a line with `{keyword}` and a count, such as `{keyword} 4`")
    return int(count)


def _names(settings: dict[str, list[str]], keyword: str, count: int) -> tuple[str, ...] | None:
    if keyword in settings and len(settings[keyword]) != count:
        raise ValueError(f"`{keyword}` has {len(settings[keyword]):,} names: list all {count:,} on its line")
    return tuple(settings[keyword]) if keyword in settings else None


def _cells(lines: list[tuple[int, str]], n: int, outputs: int) -> np.ndarray:
    """A row may go on over several lines, but ends where one does."""
    filled = start = 0
    for number, line in lines:
        start = start if filled else number
        inputs = max(n - filled, 0)
        if wrong := re.search("[^01-]", line[:inputs]) or re.search("[^01~-]", line[inputs:]):
            raise ValueError(f"line {number} holds {wrong[0]!r}: an input is 0, 1 or -, and an output may also be ~")
        if (filled := filled + len(line)) > n + outputs:
            break
        filled %= n + outputs
    if filled:
        raise ValueError(f"the row on line {start} does not have {n:,} inputs and {outputs:,} outputs: correct it")
    return np.frombuffer("".join(line for _, line in lines).encode(), np.uint8).reshape(-1, n + outputs)
