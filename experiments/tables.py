"""Tables of results, printed as Markdown so that they can go straight into the docs."""

from collections.abc import Iterable, Mapping
from typing import Any

Row = Mapping[str, Any]


def show(title: str, rows: Iterable[Row]) -> list[Row]:
    """Print each row as it is made."""
    print(f"\n## {title}\n", flush=True)
    shown: list[Row] = []
    for row in rows:
        if not shown:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)
        shown.append(row)
    return shown


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 100):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) >= 1 else f"{value:.4f}"
    return str(value)
