"""The commands `demo`, `learn` and `sweep`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import jax
import typer

from jaxfourier import plot as plots
from jaxfourier.cli import options as flag
from jaxfourier.cli import report
from jaxfourier.cli.certifying import Draft, add_certificate, first_share, left_after, showing
from jaxfourier.cli.output import Output, keeping, output, picture_file, writing
from jaxfourier.cli.paths import Folder
from jaxfourier.cli.progress import progress
from jaxfourier.cli.sources import Source, open_source
from jaxfourier.core.counter import QueryCount
from jaxfourier.io.load import Function
from jaxfourier.io.saved.fields import fields_of
from jaxfourier.learners.agnostic import choose_plan, run_plan
from jaxfourier.learners.plans import DEFAULT_DELTA, Plan, make_plan
from jaxfourier.learners.result import Fit
from jaxfourier.learners.run import Interrupted
from jaxfourier.oracles.noise import with_flips
from jaxfourier.oracles.table import TableOracle
from jaxfourier.oracles.tree import random_tree
from jaxfourier.sweeps.sweep import sweep as run_sweep
from jaxfourier.trees.fitting import LEAST_BUDGET, fit_guided

INTERRUPTED = 130  # the shell's exit status for Ctrl-C
_DEMO_INPUTS, _DEMO_LEAVES, _DEMO_NOISE, _DEMO_EPS = 64, 16, 0.1, 0.02


def demo(
    seed: flag.Seed = 0,
    max_queries: flag.MaxQueries = None,
    save: flag.Save = None,
    plot: flag.Plot = None,
    as_json: flag.Json = False,
) -> None:
    """Learn a built-in noisy black box, fit a tree to it, and prove that no tree does much better."""
    plan = make_plan(_DEMO_INPUTS, t=_DEMO_LEAVES, eps=_DEMO_EPS, max_queries=first_share(max_queries))
    tree_key, noise_key = jax.random.split(jax.random.key(seed))
    oracle = with_flips(noise_key, random_tree(tree_key, _DEMO_INPUTS, _DEMO_LEAVES), _DEMO_NOISE)
    title = (
        f"A black box on {_DEMO_INPUTS} inputs: a hidden tree with {_DEMO_LEAVES} leaves, "
        f"with {_DEMO_NOISE:.0%} of its labels flipped.\nThe tree itself has error {_DEMO_NOISE}."
    )
    source = Source(Function(oracle, 0, None), "demo", title)

    def go_on(draft: Draft, fit: Fit) -> None:
        error, budget, paid_for = fit.error, first_share(draft.queries_left), replace(fit, queries=QueryCount.of(0))
        if budget is None or budget >= LEAST_BUDGET:
            with progress(None, "fitting a tree"):
                goal = _DEMO_LEAVES, _DEMO_EPS, plan.delta
                fitted = fit_guided(jax.random.key(seed), oracle, lambda _: paid_for, *goal, budget)
            error, fields = fitted.error, {"tree_fit": fields_of(fitted)}
            draft.add(fields, f"A tree, guided by P:\n{report.tree(fitted, plan.delta)}", int(fitted.queries))
        add_certificate(draft, source, error, _DEMO_LEAVES, plan.delta, seed)

    with output(as_json) as out:
        _learn(out, source, plan, seed, save, plot, max_queries, go_on)


def learn(
    file: flag.File,
    t: Annotated[float, typer.Option("-t", help="Compete with every tree that has this many leaves.")] = 16,
    eps: Annotated[float, typer.Option(help="Aim at an error within this of the best such tree's.")] = 0.02,
    target: flag.Target = None,
    mode: Annotated[str, typer.Option(help="sparse, or dense to ask all 2**n points.")] = "sparse",
    certify: flag.Certify = False,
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
    """Learn a two-valued function about as well as the best decision tree with t leaves."""
    with output(as_json) as out:
        source = two_valued(open_source(file, target, n, bits=bits, random=random, batch_size=batch_size))
        # Dense mode has to ask every point, so it cannot make do with half.
        budget = first_share(max_queries) if certify and mode != "dense" else max_queries
        plan = choose_plan(source.function.oracle, t, eps, delta, mode, budget, None)

        def go_on(draft: Draft, fit: Fit) -> None:
            if certify:
                add_certificate(draft, source, fit.error, int(t), delta, seed)

        _learn(out, source, plan, seed, save, plot, max_queries, go_on)


def sweep(
    file: flag.File,
    out: Annotated[
        Path,
        typer.Option(help="The folder for results.csv. The same command again resumes."),
        Folder("results.csv", "manifest.json"),
    ],
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds.")] = 8,
    t: Annotated[str, typer.Option("-t", help="Leaves, such as 4,8,16.")] = "16",
    eps: Annotated[str, typer.Option(help="Such as 0.1,0.05.")] = "0.02",
    target: flag.Target = None,
    mode: Annotated[str, typer.Option(help="sparse, dense or sparse,dense.")] = "sparse",
    delta: flag.Delta = DEFAULT_DELTA,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    max_queries: Annotated[str | None, typer.Option(help="Budgets for each run, such as 10000,100000.")] = None,
    distributed: Annotated[bool, typer.Option("--distributed", help="Join the other hosts of a cluster.")] = False,
    n: flag.Inputs = None,
    bits: flag.Bits = False,
    random: flag.Random = False,
    batch_size: flag.BatchSize = 1024,
    plot: flag.Plot = None,
    as_json: flag.Json = False,
) -> None:
    """Learn with every seed and every combination of the listed settings."""
    if distributed:
        jax.distributed.initialize()
    with output(as_json) as printer:
        source = two_valued(open_source(file, target, n, bits=bits, random=random, batch_size=batch_size))
        try:
            runs = run_sweep(
                {source.name: source.function.oracle},
                seeds=range(seed, seed + seeds),
                t=flag.listed("-t", t, float),
                eps=flag.listed("--eps", eps, float),
                delta=delta,
                mode=flag.listed("--mode", mode, str),
                max_queries=flag.listed("--max-queries", max_queries, int) if max_queries else None,
                out=out,
            )
        except KeyboardInterrupt:
            print(f"Stopped. The finished runs are in {out}, and the same command does the rest.")
            raise typer.Exit(INTERRUPTED) from None
        if jax.process_index() == 0:
            summary, results = runs.summary(), out / "results.csv"
            fields = {"n": source.function.oracle.n, "out": str(results), "summary": summary}
            fields["records"] = runs.to_records() if as_json else None
            with writing(picture_file(plot, lambda: plots.error_against_t(runs))):
                printer.show(fields, report.sweep(summary, results))


def two_valued(source: Source) -> Source:
    oracle = source.function.oracle
    if isinstance(oracle, TableOracle) and (abs(oracle.values) != 1).any():
        raise ValueError(
            "the labels are real numbers, and learning a tree's worth needs two values (0/1 or +1/-1 in a table, "
            "+1/-1 or booleans in .npy): use `jaxfourier regress` or `jaxfourier spectrum` on real values"
        )
    return source


def _learn(
    out: Output,
    source: Source,
    plan: Plan,
    seed: int,
    save: Path | None,
    plot: Path | None,
    max_queries: int | None,
    go_on: Callable[[Draft, Fit], None],
) -> None:
    """`go_on` adds whatever follows a finished fit, within what is left of `max_queries`."""
    oracle, stopped = source.function.oracle, False
    try:
        stepwise = sys.stderr.isatty() or not oracle.traceable  # asked first, since a live line replaces stderr
        with progress(source.meter) as watch:
            fit = run_plan(jax.random.key(seed), oracle, plan, plan.t, plan.eps, watch if stepwise else None)
    except Interrupted as stop:
        fit, stopped = replace(stop.fit, polynomial=replace(stop.fit.polynomial, names=oracle.names)), True
        if source.meter:
            fit = replace(fit, queries=QueryCount.of(source.meter.queries))
    text = f"{source.title}\n\n{report.fit(fit, plan, stopped)}"
    draft = Draft(fields_of(fit) | {"interrupted": stopped}, text, left_after(max_queries, fit.queries))
    with keeping(fit, source.function, save, plot), showing(out, draft):
        if not stopped:
            go_on(draft, fit)
    if stopped:
        raise typer.Exit(INTERRUPTED)
