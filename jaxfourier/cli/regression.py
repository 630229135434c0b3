"""The command `regress`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import typer

from jaxfourier.cli import options as flag
from jaxfourier.cli.output import keeping, output
from jaxfourier.cli.progress import progress
from jaxfourier.cli.sources import is_black_box, open_source
from jaxfourier.fourier.polynomial import Polynomial, largest_terms, monomial
from jaxfourier.io.load import Function, load_samples, naming
from jaxfourier.io.notices import as_text, notify
from jaxfourier.io.saved.fields import fields_of
from jaxfourier.io.tables.samples import Samples
from jaxfourier.io.tables.values import BITS, SIGNS
from jaxfourier.oracles.wrappers import from_jax
from jaxfourier.regression.approximate import approximate
from jaxfourier.regression.regress import regress as regress_samples
from jaxfourier.regression.result import Regression

_DEFAULT_QUERIES = 1024


def regress(
    file: flag.File,
    top: Annotated[int, typer.Option(min=1, help="How many main effects, and how many interactions, to print.")] = 10,
    target: flag.Target = None,
    seed: flag.Seed = 0,
    max_queries: Annotated[
        int | None, typer.Option(help=f"The budget for a function or a circuit.  [default: {_DEFAULT_QUERIES}]")
    ] = None,
    n: flag.Inputs = None,
    bits: flag.Bits = False,
    random: flag.Random = False,
    batch_size: flag.BatchSize = 1024,
    save: flag.Save = None,
    plot: flag.Plot = None,
    as_json: flag.Json = False,
) -> None:
    """Fit real values with a sparse polynomial, from a table's rows or from a budget of queries."""
    with output(as_json) as out:
        key = jax.random.key(seed)
        if is_black_box(file) or file.lower().removesuffix(".gz").endswith((".py", ".aig", ".aag")):
            source = open_source(file, target, n, bits=bits, random=random, batch_size=batch_size)
            budget = _DEFAULT_QUERIES if max_queries is None else max_queries
            with progress(source.meter):
                fit = approximate(key, source.function.oracle, max_queries=budget)
            function, title, spent = source.function, source.title, "queries"
        else:
            samples = _rows(Path(file), target, n, max_queries)
            with progress(None), naming(Path(file)):
                fit = regress_samples(key, samples.x, samples.y, names=samples.names)
            function = Function(from_jax(fit.predict, fit.polynomial.n), 0, None, None, samples.levels)
            title, spent = as_text(f"{Path(file).name}, on {fit.polynomial.n:,} inputs."), "rows"
        with keeping(fit, replace(function, label_levels=None), save, plot):
            out.show(fields_of(fit), f"{title}\n\n{_report(fit, spent, top)}")


def _rows(path: Path, target: str | None, n: int | None, max_queries: int | None) -> Samples:
    if max_queries is not None:
        raise ValueError("--max-queries is for a function or a circuit, and a table's rows are all used: leave it out")
    samples = load_samples(path, target)
    if n not in (None, samples.x.shape[1]):
        raise ValueError(f"-n is {n}, but {path} has {samples.x.shape[1]} inputs: leave -n out")
    if samples.label_levels == BITS and np.ptp(samples.y) == 0:  # always 0 or always 1: a number, not a bit
        return replace(samples, y=(1 - samples.y) / 2)
    if samples.label_levels not in (None, SIGNS):
        notify("The label has two values, so P predicts {!r} as +1 and {!r} as -1.".format(*samples.label_levels or ()))
    return samples


def _report(fit: Regression, spent: str, top: int) -> str:
    basis = "too few distinct points to hold any out" if np.isnan(fit.r2) else "on points held out of the whole fit"
    if spent == "queries" and fit.r2 == 1 and int(fit.queries) == 1 << fit.polynomial.n:
        basis = "exact: every point was asked"
    return "\n".join(
        [
            f"R2       {'unknown' if np.isnan(fit.r2) else format(fit.r2, '.4f')}  ({basis})",
            f"{spent:<9}{fit.queries:,}",
            "",
            *_terms(fit.polynomial, top),
        ]
    )


def _terms(p: Polynomial, top: int) -> list[str]:
    terms = largest_terms(p, None)
    constant = next((c for members, c in terms if not members), 0.0)
    form = "+.4f" if 0.01 <= next((abs(c) for members, c in terms if members), 1) < 1e4 else "+.3e"
    lines = [f"P has {len(terms):,} term{'s' * (len(terms) != 1)}, and its mean is {constant:.7g}."]
    lines.append("A 0 bit is +1 and a 1 bit is -1, so a negative main effect means that the 1 raises P.")
    for kind, chosen in (
        ("main effects", [term for term in terms if len(term[0]) == 1]),
        ("interactions", [term for term in terms if len(term[0]) > 1]),
    ):
        heading = f"The largest of {len(chosen):,} {kind}:" if len(chosen) > top else f"The {kind}:"
        lines += ["", heading if chosen else f"No {kind} were found."]
        lines += [f"  {c:{form}}  {as_text(monomial(members, p.names, ' * '))}" for members, c in chosen[:top]]
    return lines
