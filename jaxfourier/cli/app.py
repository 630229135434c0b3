"""The commands, their flags, and what happens to bad input."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import jax
import typer

from jaxfourier.cli import report
from jaxfourier.cli.progress import learning_progress
from jaxfourier.io.load import load_output
from jaxfourier.learners.agnostic import run_plan
from jaxfourier.learners.plans import DEFAULT_DELTA, Plan, make_plan
from jaxfourier.learners.result import Fit
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.noise import with_flips
from jaxfourier.oracles.tree import random_tree
from jaxfourier.sweeps.sweep import sweep

app = typer.Typer(
    help="Learn Boolean functions through their Fourier spectrum.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="A combinational AIGER circuit, .aig or .aag.")]
Target = Annotated[str | None, typer.Option(help="The output, by index or name, where there are several.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
MaxQueries = Annotated[int | None, typer.Option(help="Ask at most this many points, measuring included.")]
Delta = Annotated[float, typer.Option(help="The chance that the interval misses the error.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]

_DEMO_INPUTS, _DEMO_LEAVES, _DEMO_NOISE, _DEMO_EPS = 64, 16, 0.1, 0.02


@app.command()
def demo(seed: Seed = 0, max_queries: MaxQueries = None, as_json: Json = False) -> None:
    """Learn a built-in noisy black box."""
    tree_key, noise_key = jax.random.split(jax.random.fold_in(jax.random.key(seed), 1))
    oracle = with_flips(noise_key, random_tree(tree_key, _DEMO_INPUTS, _DEMO_LEAVES), _DEMO_NOISE)
    plan = make_plan(oracle.n, t=_DEMO_LEAVES, eps=_DEMO_EPS, max_queries=max_queries)
    title = (
        f"A black box on {_DEMO_INPUTS} inputs: a hidden tree with {_DEMO_LEAVES} leaves, "
        f"with {_DEMO_NOISE:.0%} of its labels flipped.\nThe tree itself has error {_DEMO_NOISE}."
    )
    report.show_fit(_learn(seed, oracle, plan), plan, title, as_json)


@app.command()
def learn(
    file: File,
    t: Annotated[float, typer.Option("-t", help="Compete with every tree that has this many leaves.")] = 16,
    eps: Annotated[float, typer.Option(help="Aim at an error within this of the best such tree's.")] = 0.02,
    target: Target = None,
    mode: Annotated[str, typer.Option(help="sparse, or dense to ask all 2**n points.")] = "sparse",
    delta: Delta = DEFAULT_DELTA,
    seed: Seed = 0,
    max_queries: MaxQueries = None,
    as_json: Json = False,
) -> None:
    """Learn one output of a circuit, about as well as the best decision tree with t leaves."""
    circuit, output = load_output(file, target)
    plan = make_plan(circuit.n, t=t, eps=eps, delta=delta, mode=mode, max_queries=max_queries)
    name = circuit.output_names[output]
    title = (
        f"Output {output}{f' ({report.as_text(name)})' if name else ''} of {report.as_text(file.name)}, "
        f"wired to {circuit.wired(output):,} of {circuit.n:,} inputs."
    )
    report.show_fit(_learn(seed, circuit.oracle(output), plan), plan, title, as_json)


@app.command("sweep")
def sweep_command(
    file: File,
    out: Annotated[Path, typer.Option(help="The folder for results.csv. The same command again resumes.")],
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds.")] = 8,
    t: Annotated[str, typer.Option("-t", help="Leaves, such as 4,8,16.")] = "16",
    eps: Annotated[str, typer.Option(help="Such as 0.1,0.05.")] = "0.02",
    target: Target = None,
    mode: Annotated[str, typer.Option(help="sparse, dense or sparse,dense.")] = "sparse",
    delta: Delta = DEFAULT_DELTA,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    max_queries: Annotated[str | None, typer.Option(help="Budgets for each run, such as 10000,100000.")] = None,
    distributed: Annotated[bool, typer.Option("--distributed", help="Join the other hosts of a cluster.")] = False,
    as_json: Json = False,
) -> None:
    """Learn one output of a circuit with every seed and every combination of the listed settings."""
    if distributed:
        jax.distributed.initialize()
    circuit, output = load_output(file, target)
    try:
        runs = sweep(
            {f"{report.as_text(file.stem)}/{output}": circuit.oracle(output)},
            seeds=range(seed, seed + seeds),
            t=_listed("-t", t, float),
            eps=_listed("--eps", eps, float),
            delta=delta,
            mode=_listed("--mode", mode, str),
            max_queries=_listed("--max-queries", max_queries, int) if max_queries else None,
            out=out,
        )
    except KeyboardInterrupt:
        print(f"Stopped. The finished runs are in {out}, and the same command does the rest.", file=sys.stderr)
        raise typer.Exit(130) from None
    if jax.process_index() == 0:
        report.show_sweep(runs, out, as_json)


def _listed(flag: str, text: str, convert: Callable[[str], Any]) -> list[Any]:
    try:
        return [convert(item.strip()) for item in text.split(",")]
    except ValueError:
        kind = "whole numbers" if convert is int else "numbers"
        raise ValueError(f"{flag} takes {kind} with commas between them, not {text!r}") from None


def _learn(seed: int, oracle: Oracle, plan: Plan) -> Fit:
    with learning_progress() as watch:
        return run_plan(jax.random.key(seed), oracle, plan, plan.t, plan.eps, watch)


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
    print(f"Error: {report.as_text(message)}.", file=sys.stderr)
    sys.exit(2)
