"""What every study shares: its command line, and writing its table and its plot."""

import argparse
import csv
from collections.abc import Callable, Iterable
from pathlib import Path

from matplotlib.figure import Figure

from experiments.tables import Row, show


def run_study(
    name: str,
    measure: Callable[..., Iterable[Row]],
    draw: Callable[[Figure, list[Row]], None],
    argv: list[str] | None,
    **files: str,
) -> list[Row]:
    """`measure(quick, *paths)` gives the rows. They go to `OUT/name.csv`, and their plot to `OUT/name.png`.

    `files` names the paths that the study takes, with their help.
    """
    parser = argparse.ArgumentParser(prog=f"python -m experiments.{name}")
    for file, text in files.items():
        parser.add_argument(file, type=Path, help=text)
    parser.add_argument("--quick", action="store_true", help="a small setting, to see that it runs")
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args(argv)
    options.out.mkdir(parents=True, exist_ok=True)
    rows = show(name, measure(options.quick, *(getattr(options, file) for file in files)))
    with (options.out / f"{name}.csv").open("w", newline="", encoding="utf-8") as table:
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    figure = Figure(layout="constrained")
    draw(figure, rows)
    figure.savefig(options.out / f"{name}.png", dpi=90)
    print(f"\nWrote {options.out / name}.csv and .png")
    return rows


def column(rows: list[Row], name: str, **where: object) -> list:
    return [row[name] for row in rows if all(row[key] == value for key, value in where.items())]
