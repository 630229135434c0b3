"""The list of commands, and what happens to bad input."""

import sys

import typer

from jaxfourier.cli import info, learning, predict, regression, spectrum, trees
from jaxfourier.cli.paths import checking_paths
from jaxfourier.io.notices import as_text

app = typer.Typer(
    help="Learn Boolean functions through their Fourier spectrum.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    learning.demo,
    info.info,
    learning.learn,
    spectrum.spectrum,
    trees.tree,
    regression.regress,
    learning.sweep,
    predict.predict,
):
    app.command()(checking_paths(command))


def main() -> None:
    try:
        app(prog_name="jaxfourier")
    except ValueError as error:
        _refuse(str(error))
    except FileNotFoundError as error:
        _refuse(f"{error.filename}: {error.strerror}. Check the path")
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _refuse(message: str) -> None:
    print(f"Error: {as_text(message)}.", file=sys.stderr)
    sys.exit(2)
