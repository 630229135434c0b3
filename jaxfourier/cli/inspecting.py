"""The commands `info`, `spectrum` and `predict`."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer

from jaxfourier.cli import options as flag
from jaxfourier.cli import report
from jaxfourier.cli.output import keeping, output
from jaxfourier.cli.progress import progress
from jaxfourier.cli.sources import is_black_box, open_source
from jaxfourier.core.checks import LARGEST_DENSE_N, check_budget
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.fourier.sets import sizes
from jaxfourier.io.fields import fields_of, hypothesis_of, polynomial_of
from jaxfourier.io.load import Function, distinct_points, naming, read_contents
from jaxfourier.io.notices import as_cell, as_text
from jaxfourier.io.points import read_points
from jaxfourier.io.samples import Table
from jaxfourier.io.saved import load_model
from jaxfourier.io.targets import choose_target
from jaxfourier.io.values import BITS, SIGNS
from jaxfourier.learners.plans import DEFAULT_DELTA
from jaxfourier.oracles.circuit import Circuit
from jaxfourier.oracles.table import TableOracle
from jaxfourier.regression.result import Regression
from jaxfourier.search import exact
from jaxfourier.search.km import Coefficients, km


def info(file: flag.File, target: flag.Target = None, n: flag.Inputs = None, as_json: flag.Json = False) -> None:
    """List a file's inputs and outputs."""
    with output(as_json) as out:
        if is_black_box(file):
            function = open_source(file, target, n).function
            fields = {"n": function.oracle.n, "names": function.oracle.names, "outputs": [_output(0, function.name)]}
        else:
            with naming(Path(file)):
                fields = _describe(Path(file), target)
        out.show(fields, report.contents(file, fields))


def _output(index: int, name: str | None, wired: int | None = None) -> dict[str, Any]:
    return {"index": index, "name": name, "wired": wired}


def _describe(path: Path, target: str | None) -> dict[str, Any]:
    contents = read_contents(path)
    if isinstance(contents, Table):
        samples, label = contents.samples(target), contents.label_column(target)
        n, points = samples.x.shape[1], distinct_points(samples)
        return {
            "n": n,
            "names": samples.names,
            "outputs": [_output(label, contents.header[label] if contents.header else None)],
            "rows": len(samples.y),
            "points": points,
            "complete": points == 1 << n,
            "levels": samples.levels,
            "label_levels": samples.label_levels,
        }
    if isinstance(contents, Circuit):
        fields = {"n": contents.n, "names": contents.input_names, "gates": len(contents.gates)}
        outputs = [
            _output(i, *pair) for i, pair in enumerate(zip(contents.output_names, contents.wired(), strict=True))
        ]
    else:
        fields = {"n": contents.shape[1].bit_length() - 1, "names": None}
        outputs = [_output(i, None) for i in range(len(contents))]
    chosen = outputs if target is None else [outputs[choose_target([o["name"] for o in outputs], target)]]
    return fields | {"outputs": chosen}


def spectrum(
    file: flag.File,
    top: Annotated[int, typer.Option(min=1, help="How many terms to print.")] = 20,
    theta: Annotated[float | None, typer.Option(help="Search for coefficients above this, with KM.")] = None,
    degree: Annotated[int | None, typer.Option(min=0, help="Only terms with at most this many variables.")] = None,
    bound: Annotated[float, typer.Option(help="With --theta, a Python function's largest absolute value.")] = 1.0,
    target: flag.Target = None,
    delta: flag.Delta = DEFAULT_DELTA,
    seed: flag.Seed = 0,
    max_queries: flag.MaxQueries = None,
    n: flag.Inputs = None,
    bits: flag.Bits = False,
    random: flag.Random = False,
    batch_size: flag.BatchSize = 1024,
    save: flag.Save = None,
    plot: flag.Plot = None,
    as_json: flag.Json = False,
) -> None:
    """The largest Fourier coefficients: exact, unless --theta is given."""
    with output(as_json) as out:
        source = open_source(file, target, n, bits=bits, random=random, batch_size=batch_size)
        oracle = source.function.oracle
        result: Polynomial | Coefficients
        with progress(source.meter):
            if theta is None:
                result = _up_to(degree, _exact(source.function, max_queries))
            else:
                bound = float(abs(oracle.values).max()) or 1.0 if isinstance(oracle, TableOracle) else bound
                limits = {"degree": degree, "max_queries": max_queries}
                found = km(jax.random.key(seed), oracle, theta=theta, delta=delta, bound=bound, **limits)
                result = replace(found, polynomial=_up_to(degree, found.polynomial))
        totals = report.totals(polynomial_of(result))
        text = f"{source.title}\n\n{report.spectrum(result, totals, top, theta)}"
        with keeping(result, replace(source.function, label_levels=None), save, plot):
            out.show(fields_of(result, top) | totals, text)


def _exact(function: Function, max_queries: int | None) -> Polynomial:
    """A circuit's output needs only the cube of the inputs that it is wired to."""
    oracle = function.oracle
    inputs = np.arange(oracle.n) if function.wired is None else function.wired
    if len(inputs) > LARGEST_DENSE_N:
        raise ValueError(
            f"the exact spectrum on {len(inputs):,} inputs is above the limit of {LARGEST_DENSE_N}: "
            "add --theta 0.2, say, to search for the coefficients above that"
        )
    if max_queries is not None:
        check_budget(max_queries, 1 << len(inputs), "the exact spectrum asks every point, while --theta does not")
    return exact.spectrum(oracle) if len(inputs) == oracle.n else exact.spectrum_of_junta(oracle, inputs)


def _up_to(degree: int | None, p: Polynomial) -> Polynomial:
    return p if degree is None else replace(p, coefficients=p.coefficients * (sizes(p.sets) <= degree))


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by --save.")],
    points: Annotated[Path, typer.Argument(metavar="POINTS", help="A table with a row for each point.")],
    as_json: flag.Json = False,
) -> None:
    """Print a saved model's prediction for each row of a table, as CSV."""
    with output(as_json) as out:
        saved = load_model(model)
        hypothesis, predictor = hypothesis_of(saved.result), getattr(saved.result, "predict", None)
        with naming(points):
            x = read_points(points, hypothesis.n, hypothesis.names, saved.levels)
        two_valued = not isinstance(saved.result, Polynomial | Coefficients | Regression)
        values = np.asarray((predictor or hypothesis)(x), int if two_valued else None)
        fields = {"n": hypothesis.n, "predictions": values.tolist()}
        rows = [["prediction"], *([str(value)] for value in values)]
        if two_valued and saved.label_levels and saved.label_levels != SIGNS:
            fields["labels"] = labels = [saved.label_levels[value < 0] for value in values.tolist()]
            cells = {label: label if label in BITS else as_cell(as_text(label)) for label in saved.label_levels}
            for row, cell in zip(rows, ["label", *(cells[label] for label in labels)], strict=True):
                row.append(cell)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        out.show(fields, text.getvalue().rstrip())
