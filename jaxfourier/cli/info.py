"""The command `info`."""

from pathlib import Path
from typing import Any

from jaxfourier.cli import options as flag
from jaxfourier.cli import report
from jaxfourier.cli.output import output
from jaxfourier.cli.sources import is_black_box, open_source
from jaxfourier.io.load import distinct_points, naming, read_contents
from jaxfourier.io.tables.samples import Table
from jaxfourier.io.targets import choose_target
from jaxfourier.oracles.circuit import Circuit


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
