"""BLIF on its way to Yosys, whose reader sorts the ports and takes a mistyped row for a valid one."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

_KEPT = re.sub(r"[\\%$]", "", string.punctuation)
_YOSYS_OWN = re.compile(r"\$(true|false|undef|_[A-Z]+_)")  # any other $ is encoded, or Yosys would split a port in two
_SKIPPED = re.compile(  # timing, and annotations
    r"\.(area|delay|and_gate_delay|wire|wire_load_slope|(default_|max_)*(input|output)_\w+|clock|clock_event|cycle"
    r"|attr|attrib|cname|param|no_merge)"
)
_FORMS = {  # what follows each keyword of a model's body, and an example
    ".names": (r"\S.*", "a b y"),
    ".subckt": (r"\S+( [^ =]+=\S*)*", "adder a=x b=y"),
    ".gate": (r"\S+( [^ =]+=\S*)*", "nand2 a=x b=y O=z"),
    ".latch": (r"\S+( \S+){1,4}", "d q 0"),
    ".conn": (r"\S+ \S+", "a y"),
    ".barbuf": (r"\S+ \S+", "a y"),
    ".blackbox": (r"", ""),
}
_REFUSED = {
    ".exdc": "which leaves points open: delete it up to `.end`",
    ".search": "which reads another file: paste that file's models at the end of this one",
    **dict.fromkeys((".mlatch", ".flop", ".start_kiss"), "so it has a state: export its combinational part"),
    **dict.fromkeys((".mv", ".table"), "which is BLIF-MV: convert it to BLIF"),
}


@dataclass
class Model:
    """Names are in percent-encoded ASCII."""

    name: str
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)  # a statement or a row in each
    uses: dict[str, int] = field(default_factory=dict)  # other models, and the first line that names each

    def text(self, is_top: bool) -> str:
        head = [f".model {self.name}", *[".attr top 1"] * is_top]
        ports = [" ".join([".inputs", *self.inputs]), " ".join([".outputs", *self.outputs])]
        return "\n".join([*head, *ports, *self.body, ".end\n"])


def check_blif(text: str) -> tuple[str, list[Model]]:
    """The text for Yosys, and the models that no other uses. The first of them is the top, as it is to ABC."""
    models = _models(text)
    used = {name: number for model in reversed(models) for name, number in model.uses.items()}
    defined = {model.name for model in models}
    if len(defined) < len(models):
        raise ValueError("two of its models have the same name: keep one")
    for name, number in used.items():
        if name not in defined and not _YOSYS_OWN.fullmatch(name):
            raise ValueError(
                f"line {number} uses {unquote(name)[:60]!r}, which is no model of this file: add its model, "
                "or if it is a cell of a library, run ABC's `unmap` before `write_blif`"
            )
    if not (roots := [model for model in models if model.name not in used]):
        raise ValueError("it has no model that the others do not use: it is empty, or its models use each other")
    return "".join(model.text(model is roots[0]) for model in models), roots


def _models(text: str) -> list[Model]:
    models: list[Model] = []
    model, width, value = None, None, ""
    for number, (first, *rest) in _statements(text):
        if first == ".model" or (first in (".inputs", ".outputs") and not models):  # one model needs no name
            model = Model(rest[0] if first == ".model" and rest else "top")
            models.append(model)
        if first in _REFUSED:
            raise ValueError(f"line {number} has `{first}`, {_REFUSED[first]}")
        if model is None:
            raise ValueError(f"line {number} is outside any model: start each with `.model NAME`")
        if first == ".end":
            model = None
        elif first.startswith("."):
            _declare(model, number, first, rest)
            width = len(rest) - 1 if first == ".names" else None
            value = "[01]"
        elif width is not None and re.fullmatch(f"[01-]{{{width}}}{value}", row := "".join([first, *rest])):
            value = row[-1]
            model.body.append(f"{row[:-1]} {value}".strip())
        else:
            cut = " (a `#` starts a comment, even inside a name)" * bool(re.search(r"[^\s#]#", text))
            raise ValueError(
                f"line {number} is not a row of the `.names` above it{cut}: give 0, 1 or - for each of its inputs, "
                "and then 1 in every row, or 0 in every row"
            )
    if model is not None:
        raise ValueError("it has no `.end`, so it may be truncated: if it is whole, add that line")
    return models


def _declare(model: Model, number: int, keyword: str, words: list[str]) -> None:
    if keyword == ".inputs":
        model.inputs += words
    elif keyword == ".outputs":
        model.outputs += words
    elif keyword in _FORMS:
        form, example = _FORMS[keyword]
        if not re.fullmatch(form, " ".join(words)):
            raise ValueError(f"line {number} is not of the form `{keyword} {example}`: correct it")
        if keyword in (".subckt", ".gate"):
            model.uses.setdefault(words[0], number)
        model.body.append(" ".join([keyword, *words]))
    elif keyword != ".model" and not _SKIPPED.fullmatch(keyword):
        raise ValueError(f"line {number} has {unquote(keyword)[:20]!r}, which is no keyword of BLIF: correct it")


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    words: list[str] = []
    for number, whole in enumerate([*text.splitlines(), ""], 1):
        line = whole.partition("#")[0].rstrip()
        words += [
            word if _YOSYS_OWN.fullmatch(word) else quote(word, _KEPT) for word in line.removesuffix("\\").split()
        ]
        if words and not line.endswith("\\"):
            yield number, words
            words = []
