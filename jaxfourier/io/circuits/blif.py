"""BLIF on its way to Yosys, whose reader sorts the ports and takes a mistyped row for a valid one."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

_KEPT = re.sub(r"[\\%$]", "", string.punctuation)
_YOSYS_OWN = re.compile(r"\$(true|false|undef|_[A-Z]+_)")  # any other $ is encoded, or Yosys would split a port in two
_TIMING = re.compile(r"\.(area|delay|wire|wire_load_slope|(default_|max_)*(input|output)_\w+)")


class Blif(NamedTuple):
    text: str  # a statement to a line, with names in percent-encoded ASCII
    ports: dict[str, dict[str, list[str]]]  # each model's `.inputs` and `.outputs`, in order


def check_blif(text: str) -> Blif:
    lines: dict[int, str] = {}
    ports: dict[str, dict[str, list[str]]] = {}
    model, width, value = None, None, ""
    for number, (first, *rest) in _statements(text):
        if first == ".model":
            model = ports[rest[0] if rest else "top"] = {".inputs": [], ".outputs": []}
            rest = rest[:1] or ["top"]
        elif first == ".exdc":
            raise ValueError(f"line {number} starts an `.exdc`, which leaves points open: delete it up to `.end`")
        elif model is None:
            raise ValueError(f"line {number} is outside any model: start each with `.model NAME`")
        elif first in model:
            model[first] += rest
        elif first == ".end":
            model = None
        if first.startswith("."):
            width, value = len(rest) - 1 if first == ".names" else None, "[01]"
        elif width is not None and re.fullmatch(f"[01-]{{{width}}} ?{value}", " ".join([first, *rest])):
            row = "".join([first, *rest])
            first, rest, value = row[:-1], [row[-1]], row[-1]
        else:
            raise ValueError(
                f"line {number} is not a row of the `.names` above it: give 0, 1 or - for each of its inputs, "
                "and then 1 in every row, or 0 in every row"
            )
        lines[number] = "" if _TIMING.fullmatch(first) else " ".join([first, *rest]).strip()
    if model is not None:
        raise ValueError("it has no `.end`, so it may be truncated: if it is whole, add that line")
    return Blif("\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1)), ports)


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    words: list[str] = []
    for number, whole in enumerate([*text.splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", whole).rstrip()
        words += [
            word if _YOSYS_OWN.fullmatch(word) else quote(word, _KEPT) for word in line.removesuffix("\\").split()
        ]
        if words and not line.endswith("\\"):
            yield number, words
            words = []
