"""Results as text for people, and as JSON for programs."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from jaxfourier.core.status import Status, status_name
from jaxfourier.fourier.polynomial import Polynomial, largest_terms, monomial
from jaxfourier.learners.plans import Plan
from jaxfourier.learners.result import Fit
from jaxfourier.sweeps.results import Record, Sweep

_TERMS_SHOWN = 10
_ENDINGS = {
    Status.CONVERGED: "converged",
    Status.BUDGET_SPENT: "cut short by the query budget; this is its best so far (raise --max-queries)",
    Status.STEP_LIMIT: "cut short by the step limit; this is its best so far (a larger --eps ends sooner)",
    Status.CAPACITY_FULL: "cut short for lack of room; this is its best so far (a smaller --eps makes more)",
}


def as_text(name: str) -> str:
    """A name from a file, with anything that a terminal would obey spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in name)


def show_fit(fit: Fit, plan: Plan, title: str, as_json: bool) -> None:
    print(json.dumps(_fit_fields(fit)) if as_json else f"{title}\n\n{_describe_fit(fit, plan)}")


def show_sweep(runs: Sweep, folder: Path, as_json: bool) -> None:
    summary, results = runs.summary(), folder / "results.csv"
    if as_json:
        print(json.dumps({"n": summary[0]["n"], "out": str(results), "summary": summary, "records": runs.to_records()}))
        return
    rows = [("mode", "budget", "t", "eps", "converged", "error", "queries"), *map(_describe_setting, summary)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
    print(f"\nMeans over seeds, +- their standard deviation. Every run is in {results}.")


def _describe_setting(setting: Record) -> tuple[str, ...]:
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
        spread("queries", ",.0f"),
    )


def _fit_fields(fit: Fit) -> dict[str, Any]:
    p = fit.polynomial
    return {
        "n": p.n,
        "names": p.names,
        "error": float(fit.error),
        "error_interval": [float(end) for end in fit.error_interval],
        "loss": float(fit.loss),
        "threshold": float(fit.threshold),
        "queries": int(fit.queries),
        "steps": int(fit.steps),
        "status": status_name(fit.status),
        "terms": [{"variables": variables, "coefficient": c} for variables, c in largest_terms(p, None)],
    }


def _describe_fit(fit: Fit, plan: Plan) -> str:
    low, high = fit.error_interval
    confidence = f"{100 * (1 - plan.delta):g}% interval {low:.4f} to {high:.4f}, on fresh points"
    return "\n".join(
        [
            f"error    {fit.error:.4f}  ({'exact' if low == high else confidence})",
            f"loss     {fit.loss:.4f}  (mean |P - y|, for t = {plan.t:g} and eps = {plan.eps:g})",
            f"queries  {fit.queries:,}",
            f"status   {_ENDINGS[Status(int(fit.status))]}",
            "",
            f"Predict +1 where P(x) > {fit.threshold:.3g}, else -1. A 0 bit is +1 and a 1 bit is -1.",
            *_describe_terms(fit.polynomial),
        ]
    )


def _describe_terms(p: Polynomial) -> list[str]:
    count = int(np.count_nonzero(p.coefficients))
    if count == 0:
        return ["P is zero: no term that helps was found."]
    heading = f"P has {count:,} term{'s' * (count > 1)}{'; the largest are' * (count > _TERMS_SHOWN)}:"
    terms = largest_terms(p, _TERMS_SHOWN)
    return [
        heading,
        *(f"  {c:+.4f}  {as_text(monomial(s, p.names, ' * ')) or '(constant)'}" for s, c in terms),
    ]
