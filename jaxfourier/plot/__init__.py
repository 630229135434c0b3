"""Plots. Each function returns a matplotlib `Figure`: call its `savefig`, or pass `ax=` to draw on your own axes.

`result` is a `Polynomial`, or one result that has a `.polynomial`. `tree` takes a tree, or a result with one.
"""

from jaxfourier.plot.comparison import comparison
from jaxfourier.plot.results import (
    influences,
    learning_curve,
    overview,
    shapley,
    terms,
    weight_by_degree,
)
from jaxfourier.plot.sweeps import error_against_t
from jaxfourier.plot.trees import tree

__all__ = [
    "comparison",
    "error_against_t",
    "influences",
    "learning_curve",
    "overview",
    "shapley",
    "terms",
    "tree",
    "weight_by_degree",
]
