"""The command `predict`."""

import csv
import io
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from jaxfourier.cli import options as flag
from jaxfourier.cli.output import output
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.io.load import naming
from jaxfourier.io.notices import as_cell, as_text
from jaxfourier.io.saved.fields import hypothesis_of
from jaxfourier.io.saved.models import load_model
from jaxfourier.io.tables.points import read_points
from jaxfourier.io.tables.values import BITS, SIGNS
from jaxfourier.regression.result import Regression
from jaxfourier.search.km.result import Coefficients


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
