"""The command `tree`."""

from typing import Annotated

import jax
import typer

from jaxfourier.cli import options as flag
from jaxfourier.cli import report
from jaxfourier.cli.certifying import Draft, add_certificate, first_share, left_after, showing
from jaxfourier.cli.learning import two_valued
from jaxfourier.cli.output import keeping, output, text_file, words_of
from jaxfourier.cli.progress import progress
from jaxfourier.cli.sources import open_source
from jaxfourier.io.saved.fields import fields_of
from jaxfourier.learners.plans import DEFAULT_DELTA
from jaxfourier.oracles.tree import graphviz
from jaxfourier.trees.fitting import fit_tree


def tree(
    file: flag.File,
    t: Annotated[int, typer.Option("-t", help="The most leaves.")] = 16,
    eps: Annotated[float, typer.Option(help="Aim at an error within this of the best such tree's.")] = 0.02,
    target: flag.Target = None,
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
    dot: flag.Dot = None,
    as_json: flag.Json = False,
) -> None:
    """Fit a decision tree with at most t leaves, and print its rules."""
    with output(as_json) as out:
        source = two_valued(open_source(file, target, n, bits=bits, random=random, batch_size=batch_size))
        function, budget = source.function, first_share(max_queries) if certify else max_queries
        with progress(source.meter, "fitting a tree"):
            fit = fit_tree(jax.random.key(seed), function.oracle, t=t, eps=eps, delta=delta, max_queries=budget)
        text = f"{source.title}\n\n{report.tree(fit, delta, *words_of(function))}"
        draft = Draft(fields_of(fit), text, left_after(max_queries, fit.queries))
        graph = text_file(dot, lambda: graphviz(fit.tree, *words_of(function)))
        with keeping(fit, function, save, plot, graph), showing(out, draft):
            if certify:
                add_certificate(draft, source, fit.error, t, delta, seed)
