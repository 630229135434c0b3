"""From a path to an oracle or to samples."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxfourier.core.checks import LARGEST_DENSE_N
from jaxfourier.io.circuits.aiger import parse_aiger
from jaxfourier.io.circuits.arrays import read_npy, read_truth
from jaxfourier.io.tables.samples import Samples, Table
from jaxfourier.io.tables.values import BITS, Levels
from jaxfourier.io.targets import choose_target
from jaxfourier.io.text import read_bytes
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.circuit import Circuit
from jaxfourier.oracles.table import from_replicates, from_table

PathLike = str | os.PathLike[str]
Contents = Circuit | Table | np.ndarray  # an array is [outputs, 2**n]
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class Function:
    """One output of a file, and what the file says about it."""

    oracle: Oracle
    index: int
    name: str | None
    wired: np.ndarray | None = None  # the inputs that a circuit's output is connected to
    levels: tuple[Levels, ...] | None = None
    label_levels: Levels | None = None


def load_oracle(path: PathLike, target: int | str | None = None) -> Oracle:
    """A function from a file: AIGER (`.aig`, `.aag`), `.truth`, `.npy`, or a complete table.

    Tables are `.csv`, `.tsv` (gzipped too) or `.xlsx`. `target` is an output or a column, by index or name.
    It is needed only where there are several outputs, or the label is not the last column. Whatever a reader
    skips or assumes, it says in a warning.
    """
    return load_function(Path(path), target).oracle


def load_samples(path: PathLike, target: int | str | None = None) -> Samples:
    """`.x`, `.y` and `.names` from a table that need not be complete. Repeated rows stay, as replicates."""
    with naming(Path(path)):
        contents = read_contents(Path(path))
        if isinstance(contents, Circuit):
            raise ValueError("a circuit is not a table of samples: use load_oracle")
        if isinstance(contents, Table):
            return contents.samples(target)
        values = contents[choose_target([None] * len(contents), target)]
        index, n = np.arange(len(values)), from_table(values).n
        x = np.stack([1 - 2 * (index >> i & 1).astype(np.int8) for i in range(n)], axis=1)
        return Samples(x, 1.0 - 2 * values if values.dtype == bool else values, None, None, None)


def load_function(path: Path, target: int | str | None) -> Function:
    with naming(path):
        contents = read_contents(path)
        if isinstance(contents, Circuit):
            output = choose_target(contents.output_names, target)
            wired = np.flatnonzero(contents.cone(output)[1 : 1 + contents.n])
            return Function(contents.oracle(output), output, contents.output_names[output], wired, None, BITS)
        if isinstance(contents, Table):
            samples, column = contents.samples(target), contents.label_column(target)
            name = contents.header[column] if contents.header else None
            return Function(_complete(samples), column, name, None, samples.levels, samples.label_levels)
        output = choose_target([None] * len(contents), target)
        return Function(
            from_table(contents[output]), output, None, None, None, BITS if contents.dtype == bool else None
        )


def read_contents(path: Path) -> Contents:
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in (".aig", ".aag"):
        return parse_aiger(read_bytes(path))
    if kind in _TABLES:
        return Table.read(path)
    if kind == ".truth":
        return read_truth(path)
    if kind == ".npy":
        return read_npy(path)
    path.stat()  # a missing file is the likelier mistake
    raise ValueError(
        f"its name does not tell its format: it must end in .aig, .aag, .truth, .npy, {', '.join(_TABLES)}"
    )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def distinct_points(samples: Samples) -> int:
    packed = np.packbits(samples.x < 0, axis=1)
    return len(np.unique(np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")))


def _complete(samples: Samples) -> Oracle:
    n = samples.x.shape[1]
    if n <= LARGEST_DENSE_N and len(samples.y) >= 1 << n:
        index = np.packbits(np.pad(samples.x < 0, [(0, 0), (0, 32 - n)]), axis=1, bitorder="little").view("<i4")[:, 0]
        if np.bincount(index, minlength=1 << n).all():
            return from_replicates(index, samples.y, samples.names)
    raise ValueError(
        f"the table is incomplete, with {distinct_points(samples):,} of the 2**{n} points of its {n} inputs, so it "
        "cannot answer every query: measure the rest, or fit its rows with `jaxfourier regress` "
        "(in Python, load_samples and regress)"
    )
