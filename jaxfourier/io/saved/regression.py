"""A table's coding and a regression's statistics as JSON values, and back."""

import math
from typing import Any

from jaxfourier.core.checks import check_integer
from jaxfourier.fourier.polynomial import check_set
from jaxfourier.regression.reach import Reach
from jaxfourier.regression.result import Regression, Summary
from jaxfourier.tables.coding.coding import Coding
from jaxfourier.tables.coding.factors import MOST_LEVELS, Factor
from jaxfourier.tables.points import Layout

Fields = dict[str, Any]


def layout_fields(layout: Layout) -> Fields:
    coding = layout.coding
    factors = [{"name": factor.name, "levels": factor.levels} for factor in coding.factors]
    return vars(coding) | {"factors": factors, "width": layout.width, "places": layout.places}


def read_layout(fields: Fields, n: int) -> Layout:
    factors = tuple(Factor(_text(each["name"]), tuple(map(_text, each["levels"]))) for each in fields["factors"])
    wild_type = tuple((_position(at), _text(letter)) for at, letter in fields["wild_type"])
    sequence = None if fields["sequence"] is None else _text(fields["sequence"])
    given = tuple(check_integer("an input", place, -n) for place in fields["given"])
    coding, width = Coding(factors, sequence, wild_type, given), check_integer("width", fields["width"], 0)
    places = tuple(check_integer("a place", place, 0) for place in fields["places"])
    if (
        not all(0 < len(factor.levels) <= MOST_LEVELS for factor in factors)
        or len(coding.names) != n
        or sorted(map(abs, given)) not in ([], list(range(1, n + 1)))
        or bool(wild_type) != (sequence is not None)
        or (width and (len(places) != len(coding.columns) or max(places) >= width))
    ):
        raise ValueError("its coding does not match its inputs")
    return Layout(coding, width, places)


def summary_fields(fit: Regression, terms: list[Fields]) -> Fields:
    """The first two have an entry for each term."""
    errors, aliases, reach = fit.standard_errors, fit.aliases, fit._summary.reach
    listed = [errors.get(term["variables"], math.nan) for term in terms]
    return {
        "standard_errors": [error if math.isfinite(error) else None for error in listed] if errors else None,
        "aliases": [aliases.get(term["variables"], ()) for term in terms],
        "variance_by_order": fit.variance_by_order,
        "reach": reach and vars(reach),
    }


def read_summary(fields: Fields, layout: Layout | None) -> Summary:
    n, sets = fields["n"], [tuple(term["variables"]) for term in fields["terms"]]
    errors, reach = fields["standard_errors"], fields["reach"]
    if reach is not None:
        consensus = tuple(check_integer("a level", place, 0) for place in reach["consensus"])
        if layout is None or len(consensus) != len(layout.coding.factors):
            raise ValueError("its reach does not match its inputs")
        reach = Reach(consensus, check_integer("farthest", reach["farthest"], 0))
    aliases = (tuple(check_set(other, n) for other in others) for others in fields["aliases"])
    return Summary(
        () if errors is None else tuple(zip(sets, (math.nan if e is None else float(e) for e in errors), strict=True)),
        tuple(pair for pair in zip(sets, aliases, strict=True) if pair[1]),
        tuple((int(order), float(share)) for order, share in fields["variance_by_order"].items()),
        reach,
    )


def _position(value: Any) -> int | str:
    return value if isinstance(value, str) else check_integer("a position", value, 0)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a name or a level is not text")
    return value
