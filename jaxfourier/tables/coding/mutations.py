"""The ways in which a list of mutations is written: `A12G:T40C`, `p.[Gly20Asp;Leu31Met]`, `c.76A>T`, `H:Y100bF`."""

import re
from typing import NamedTuple

Position = int | str  # text where a number does not say all: "100b", "H:100b", "88+1"

_RESIDUE = r"[A-Z][a-z]{2}|[A-Z]{3}|[A-Z*]"
_CHAIN = r"(?:(?P<chain>(?![A-Z]\d)[A-Za-z][\w.()-]{0,39}):)?"  # or a gene or an accession; A12: is a typing error
_FORMS = [
    re.compile(rf"{form}[)\]]*(?:[\s:;,/+_|]+|$)")
    for form in (
        rf"{_CHAIN}(?:p\.)?[(\[]*(?P<old>{_RESIDUE})(?P<at>-?\d{{1,6}}[A-Za-z]??)(?P<new>{_RESIDUE}|del|[=-])",
        rf"{_CHAIN}(?:[cgmnr]\.)?[(\[]*(?P<at>[*-]?\d{{1,10}}(?:[+-]\d{{1,9}})?)(?P<old>[A-Za-z])>(?P<new>[A-Za-z])",
        r"(?P<old>[A-Z])(?P<chain>[A-Z])(?P<at>-?\d{1,6}[a-z]?)(?P<new>[A-Z])",  # as SKEMPI and FoldX write a chain
    )
]
_NO_MUTATION = re.compile(r"_?wt|_sy|wild[ _-]?type|([\w.]+:)?[pcgmnr]\.(=|\(=\))|=|none|-|", re.IGNORECASE)
_TWO_ALLELES = re.compile(r"\]\s*;\s*\[")
_OTHER_CHANGE = re.compile(r"\d([A-Za-z]{3})?(ins|dup|del|inv|fs|ext)")


class Mutation(NamedTuple):
    old: str
    position: Position
    new: str


def mutations_in(text: str) -> list[Mutation] | None:
    """The substitutions that the text lists, or None if it is no such list."""
    if _NO_MUTATION.fullmatch(text):
        return []
    if _TWO_ALLELES.search(text):
        return None
    text = text.lstrip(" :;,/+_|")
    listed, done, shared = [], 0, None
    while done < len(text):
        if not (found := next(filter(None, (form.match(text, done) for form in _FORMS)), None)):
            return None
        chain = found["chain"] or shared
        if "[" in found[0] or "]" in found[0]:  # what stands before a bracket holds for all inside it
            shared = None if "]" in found[0] else chain
        listed.append(_mutation(chain, found["old"], found["at"], found["new"]))
        done = found.end()
    return listed


def _mutation(chain: str | None, old: str, at: str, new: str) -> Mutation:
    new = {"=": old, "*": "Ter" if len(old) == 3 else "*"}.get(new, new)
    return Mutation(old, f"{chain}:{at}" if chain else int(at) if at.isdigit() else at, new)


def why_no_list(text: str) -> str:
    """The cause and the way out, for a text that `mutations_in` does not read."""
    if _TWO_ALLELES.search(text):
        return "which describes two alleles: give each its own row"
    if _OTHER_CHANGE.search(text):
        return "which is no substitution: leave out the rows with insertions, longer deletions or frameshifts"
    return "which is no list of mutations: write them as A12G:T40C, and the wild type as WT"


def chain_of(position: Position) -> str:
    return str(position).rpartition(":")[0]


def in_order(position: Position) -> tuple[str, list[int], str]:
    """A key that sorts positions by chain, then by number, then by letter."""
    chain, _, at = str(position).rpartition(":")
    return chain, [int(number) for number in re.findall(r"[+-]?\d+", at)], at
