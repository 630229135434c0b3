"""Learn Boolean functions through their Fourier spectrum, compiled with JAX.

The names below are the public API. Everything in the subpackages is private.
"""

from jaxfourier import plot
from jaxfourier.core.status import Status
from jaxfourier.fourier.polynomial import Polynomial
from jaxfourier.fourier.projection import project_l1, shrink
from jaxfourier.fourier.transform import fwht
from jaxfourier.io.load import load_oracle, load_samples
from jaxfourier.io.saved import load, save
from jaxfourier.learners.agnostic import agnostic_learn
from jaxfourier.learners.plans import Plan, make_plan, provable_plan, textbook_plan
from jaxfourier.oracles.base import Oracle
from jaxfourier.oracles.noise import with_flips
from jaxfourier.oracles.table import from_table
from jaxfourier.oracles.tree import DecisionTree, random_tree
from jaxfourier.oracles.wrappers import from_jax, from_python
from jaxfourier.search.exact import spectrum
from jaxfourier.search.km import km
from jaxfourier.sweeps.sweep import sweep

__all__ = [
    "DecisionTree",
    "Oracle",
    "Plan",
    "Polynomial",
    "Status",
    "agnostic_learn",
    "from_jax",
    "from_python",
    "from_table",
    "fwht",
    "km",
    "load",
    "load_oracle",
    "load_samples",
    "make_plan",
    "plot",
    "project_l1",
    "provable_plan",
    "random_tree",
    "save",
    "shrink",
    "spectrum",
    "sweep",
    "textbook_plan",
    "with_flips",
]
