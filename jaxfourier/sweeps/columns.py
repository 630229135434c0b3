"""The names of the columns, in records, summaries and `results.csv`."""

from collections.abc import Sequence

EXACT = "exact_error", "opt"
MEASURES = "error", "error_low", "error_high", "loss", "clean_error", "lower_bound", *EXACT
PARTS = "queries_learning", "queries_measuring", "queries_proving"
SUMMARISED = "error", "queries", "clean_error", "lower_bound", *EXACT, *PARTS
STATISTICS = "mean", "std", "median", "mean_low", "mean_high"
_TALLIES = "runs", "converged", "bad_oracle", "constant_error"

_FIRST = "target n seed t eps mode max_queries error error_low error_high loss queries steps status"
FIRST_COLUMNS = tuple(_FIRST.split())  # all that format version 1 had
_SECOND_COLUMNS = *FIRST_COLUMNS, "learner", "plan", "clean_error", "lower_bound", "proved"
EARLIER_HEADERS = FIRST_COLUMNS, (*_SECOND_COLUMNS, "algorithm"), (*_SECOND_COLUMNS, *EXACT, "algorithm")


def columns(params: Sequence[str]) -> tuple[str, ...]:
    return *_SECOND_COLUMNS, *EXACT, *PARTS, *(name for name in params if name != "n"), "algorithm"


def is_taken(name: str) -> bool:
    """A parameter may be called n, if it is the number of inputs."""
    summaries = [f"{column}_{statistic}" for column in SUMMARISED for statistic in STATISTICS]
    return name != "n" and name in (*columns([]), *summaries, *_TALLIES)
