"""Results as text for people."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.cli.checking import Checked
from jaxfourier.core.status import Status
from jaxfourier.fourier.polynomial import Polynomial, largest_terms, monomial
from jaxfourier.io.notices import as_text
from jaxfourier.io.saved.fields import polynomial_of
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.tree import Words, rules
from jaxfourier.search.km.result import Coefficients
from jaxfourier.sweeps.results import Record
from jaxfourier.trees.result import Certificate, TreeFit, rounded_down

_TERMS_SHOWN = 10
_SIGNS = "A 0 bit is +1 and a 1 bit is -1."
_ENDINGS = {
    Status.CONVERGED: "converged",
    Status.BUDGET_SPENT: "cut short by the query budget; this is its best so far (raise --max-queries)",
    Status.STEP_LIMIT: "cut short by the step limit; this is its best so far (a larger --eps ends sooner)",
    Status.CAPACITY_FULL: "cut short for lack of room; this is its best so far (a smaller --eps makes more)",
}
_TREE_ENDINGS = _ENDINGS | {Status.CAPACITY_FULL: "fitted on fewer points than so small an --eps calls for"}


def fit(checked: Checked[Fit], plan: Plan, interrupted: bool) -> str:
    fit = checked.fit
    low, high = fit.error_interval
    basis = f"{_confidence(plan.delta)} interval {low:.4f} to {high:.4f}, on fresh points"
    if low == high or interrupted:
        basis = "exact" if low == high else "on the points that it learned from, so probably too low"
    return "\n".join(
        [
            f"error    {fit.error:.4f}  ({basis})",
            *checked.lines(),
            f"loss     {fit.loss:.4f}  (mean |P - y|, for t = {plan.t:g} and eps = {plan.eps:g})",
            f"queries  {fit.queries:,}",
            f"status   {'interrupted; this is its best so far' if interrupted else _ENDINGS[Status(int(fit.status))]}",
            "",
            f"Predict +1 where P(x) > {fit.threshold:.3g}, else -1. {_SIGNS}",
            *_terms(fit.polynomial, _TERMS_SHOWN),
        ]
    )


def tree(
    checked: Checked[TreeFit], delta: float, levels: Sequence[Words] | None = None, labels: Words | None = None
) -> str:
    fit = checked.fit
    low, high = fit.error_interval
    basis = f"{_confidence(delta)} interval {low:.4f} to {high:.4f}, on fresh points"
    return "\n".join(
        [
            rules(fit.tree, levels, labels, checked.leaf_notes()),
            "",
            f"leaves   {fit.tree.leaves:,}",
            f"error    {fit.error:.4f}  ({'exact, and the least possible' if low == high else basis})",
            *checked.lines(),
            f"queries  {fit.queries:,}",
            f"status   {_TREE_ENDINGS[Status(int(fit.status))]}",
        ]
    )


def certificate(proof: Certificate, error: Any, t: int, delta: float) -> str:
    """The confidence is the bound's own. The error has its own interval, printed above."""
    trees, bound = f"tree with {t:,} {'leaves' if t > 1 else 'leaf'}", rounded_down(proof.lower_bound)
    if proof.exact:
        claim = f"no {trees} is below {bound}, for certain"
    elif float(bound) > 0:
        claim = f"with {_confidence(delta)} confidence no {trees} is below {bound}"
    else:
        claim = f"no bound above 0 could be proved for a {trees}"
    return f"Certificate, from {proof.queries:,} more queries:\nerror {error:.4f}; {claim}"


def totals(p: Polynomial) -> dict[str, Any]:
    count = int(np.count_nonzero(p.coefficients))
    influence = float(p.influences().sum())
    return {
        "count": count,
        "degree": int(p.degree()),
        "l1": float(p.l1()),
        "l2": float(p.l2()),
        "total_influence": influence,
    }


def spectrum(result: Polynomial | Coefficients, sums: dict[str, Any], top: int, theta: float | None) -> str:
    lines = [
        "Degree {degree}, L1 norm {l1:.6g}, L2 norm {l2:.6g}, total influence {total_influence:.6g}.".format(**sums)
    ]
    if isinstance(result, Coefficients):
        ending = _ENDINGS[Status(int(result.status))]
        lines.insert(0, f"Searched for coefficients above {theta:g} with {result.queries:,} queries: {ending}.")
    return "\n".join([*lines, _SIGNS, *_terms(polynomial_of(result), top)])


def sweep(summary: list[Record], results: Path, all_targets: bool) -> str:
    heading = ("target",) * all_targets + ("mode", "budget", "t", "eps", "converged", "error", "constant", "queries")
    rows = [heading, *((setting["target"],) * all_targets + _setting(setting) for setting in summary)]
    bad = sum(setting["bad_oracle"] for setting in summary)
    warning = [f"{bad:,} runs met a label that is not +1 or -1; `jaxfourier learn` will name it."] * bool(bad)
    ending = "Means over seeds, +- their standard deviation. `constant` is the best constant's error."
    return "\n".join([*columns(rows), "", *warning, ending, f"Every run is in {results}."])


def rate(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _confidence(delta: float) -> str:
    return f"{100 * (1 - max(delta, 1e-9)):.12g}%"


def _setting(setting: Record) -> tuple[str, ...]:
    def spread(name: str, form: str) -> str:
        parts = setting[f"{name}_mean"], setting[f"{name}_std"]
        return " +- ".join(format(part, form) for part in parts if part is not None)

    return (
        setting["mode"],
        f"{setting['max_queries']:,}" if setting["max_queries"] else "none",
        f"{setting['t']:g}",
        f"{setting['eps']:g}",
        f"{setting['converged']}/{setting['runs']}",
        spread("error", ".4f"),
        rate(setting["constant_error"]),
        spread("queries", ",.0f"),
    )


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _terms(p: Polynomial, most: int) -> list[str]:
    count = int(np.count_nonzero(p.coefficients))
    if count == 0:
        return ["P is zero: no term was found."]
    terms = largest_terms(p, most)
    form = "+.4f" if 0.01 <= abs(terms[0][1]) < 1e4 else "+.3e"
    heading = f"P has {count:,} term{'s' * (count > 1)}{'; the largest are' * (count > most)}:"
    return [heading, *(f"  {c:{form}}  {as_text(monomial(s, p.names, ' * ')) or '(constant)'}" for s, c in terms)]
