"""The spectrum from all 2**n points."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfourier.core.checks import check_dense, check_number
from jaxfourier.core.driver import Driver, driven
from jaxfourier.core.ledger import Ledger
from jaxfourier.core.pytree import is_concrete
from jaxfourier.core.sizes import power_above
from jaxfourier.kernels.bits import WORD, words_for
from jaxfourier.fourier.points import Points
from jaxfourier.fourier.polynomial import Polynomial, from_spectrum
from jaxfourier.fourier.transform import fwht
from jaxfourier.oracles.base import Oracle, check_oracle
from jaxfourier.oracles.wrappers import from_jax
from jaxfourier.search.coset import ask_coset, whole_cube


def spectrum(oracle: Oracle, tol: Any = None) -> Polynomial:
    """The exact Fourier expansion, `c_S = E[f(x) * prod_{i in S} x_i]`, from all 2**n points (n <= 26).

    Coefficients smaller than `tol` become zero. By default that is float32's rounding error.

    >>> from jaxfourier import from_table
    >>> spectrum(from_table([1, 1, 1, -1])).to_dict()
    {(): 0.5, (0,): 0.5, (1,): 0.5, (0, 1): -0.5}
    """
    check_oracle(oracle)
    check_dense(oracle.n, "the exact spectrum", "use km to find the large coefficients")
    oracle = oracle.without_noise()
    if oracle.random:
        raise ValueError("an oracle with random labels has no exact spectrum: use km to estimate it")
    if tol is not None:
        check_number("tol", tol, lambda v: v >= 0, "zero or more")
    coefficients, ledger = _coefficients(None, oracle, tol)
    ledger.raise_if_bad()
    if not is_concrete(coefficients):
        return replace(from_spectrum(coefficients), names=oracle.names)
    live = np.flatnonzero(coefficients)
    padding = (0, power_above(len(live)) - len(live))
    sets, values = np.pad(live, padding).astype(np.uint32), np.pad(np.asarray(coefficients)[live], padding)
    return Polynomial(jnp.asarray(sets[:, None]), jnp.asarray(values), oracle.n, oracle.names)


def spectrum_of_junta(oracle: Oracle, variables: np.ndarray) -> Polynomial:
    """The exact expansion of an oracle that is known to read only these few variables."""
    variables = variables if len(variables) else np.zeros(1, int)
    small = spectrum(from_jax(_padded, len(variables), params=(oracle, variables)))
    index, sets = np.asarray(small.sets)[:, 0], np.zeros((len(small.sets), words_for(oracle.n)), np.uint32)
    for bit, variable in enumerate(variables.tolist()):
        sets[:, variable // WORD] |= (index >> bit & 1) << variable % WORD
    return Polynomial(jnp.asarray(sets), small.coefficients, oracle.n, oracle.names)


def _padded(x: Array, params: tuple[Oracle, Array]) -> Array:
    oracle, variables = params
    few = Points.from_array(x)
    words = jnp.zeros((oracle.n, few.words.shape[1]), jnp.uint32).at[variables].set(few.words)
    return oracle.label(Points(words, few.count), None)


def read_cube(driver: Driver, ledger: Ledger, passes: int = 1) -> tuple[Float[Array, " length"], Ledger]:
    """The table of labels, or of their means over several passes."""
    n = driver.oracle.n

    def add_pass(_: Array, state: tuple[Array, Ledger]) -> tuple[Array, Ledger]:
        labels, ledger = ask_coset(driver, state[1], whole_cube(n), 1 << n)
        return state[0] + labels, ledger

    total, ledger = driver.repeat(passes, add_pass, (jnp.zeros(1 << n, jnp.float32), ledger))
    return total / passes, ledger


def analyse(table: Float[Array, " length"]) -> Float[Array, " length"]:
    """From values to coefficients. `fwht` alone goes back."""
    return fwht(table) / len(table)


@driven
def _coefficients(_: None, driver: Driver, tol: Array | None) -> tuple[Array, Ledger]:
    table, ledger = read_cube(driver, Ledger.open(jax.random.key(0), bound=float("inf")))
    coefficients = analyse(table)
    if tol is None:
        exact = (table == jnp.round(table)).all() & (jnp.abs(table).sum() <= 2**24)
        tol = jnp.where(exact, 0, 2 * jnp.finfo(jnp.float32).eps * jnp.linalg.norm(coefficients))
    # A traced call cannot raise, so it must not pass off a table with NaN in it as a spectrum.
    return jnp.where(ledger.bad, jnp.nan, jnp.where(jnp.abs(coefficients) < tol, 0, coefficients)), ledger
