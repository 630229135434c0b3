"""A fit's terms as an analyst reads them: by name, and as changes between the table's own levels."""

from dataclasses import dataclass

import numpy as np

from jaxfourier.fourier.polynomial import monomial
from jaxfourier.regression.design import Set, uncentred
from jaxfourier.regression.regress import Analysis, input_centres
from jaxfourier.regression.result import Regression
from jaxfourier.tables.coding.columns import SIGNS
from jaxfourier.tables.coding.frames import Inputs


@dataclass(frozen=True)
class Effect:
    """`effect` is the change in the prediction as a factor goes from its reference to a level, averaged over the other
    factors; for a pair, it is the change in that change, and so on. `changes` has each factor, reference and level."""

    members: Set
    term: str
    coefficient: float
    standard_error: float
    effect: float
    effect_error: float
    changes: tuple[tuple[str, str, str], ...]
    aliases: tuple[str, ...]


def effects_of(fit: Regression, inputs: Inputs | None, analysis: Analysis | None) -> list[Effect]:
    """The mean first, then the terms that explain most. Without `inputs` they are uniform bits, and without an
    analysis the effects have no errors of their own."""
    terms, errors, aliases, names = fit.polynomial.to_dict(), fit.standard_errors, fit.aliases, fit.polynomial.names
    centred, centred_errors, spreads = terms, errors, np.ones(fit.polynomial.n)
    changes = [(monomial([i], names), "0", "1") for i in range(fit.polynomial.n)]
    steps = np.full(fit.polynomial.n, -2.0)
    if inputs:
        factors = inputs.coding.factors
        changes = [(f.name, f.levels[0], level) for f in factors for level in f.levels[0 if f.is_many else -1 :]]
        for i, (name, *levels) in enumerate(changes):
            if tuple(levels) == SIGNS and not inputs.coding.given:  # people read it from low to high
                changes[i], steps[i] = (name, "-1", "+1"), 2
        if (centres := analysis.centres if analysis else input_centres(inputs, inputs.bits)).any():
            centred = analysis.centred if analysis else uncentred(terms, -centres)
            spreads, centred_errors = np.sqrt(1 - centres**2), analysis.errors(centred, centres) if analysis else {}
    noise = 1e-12 * max(map(abs, centred.values()), default=0)
    centred = {members: c * (abs(c) > noise) for members, c in centred.items() if abs(c) > noise or members in terms}
    order = sorted(centred, key=lambda members: (bool(members), -abs(centred[members]) * spreads[list(members)].prod()))
    return [
        Effect(
            members,
            monomial(members, names, " * "),
            terms.get(members, 0.0),
            errors.get(members, np.nan),
            float(steps[list(members)].prod() * centred[members]),
            2 ** len(members) * centred_errors.get(members, np.nan),
            tuple(changes[i] for i in members),
            tuple(monomial(other, names, " * ") for other in aliases.get(members, ())),
        )
        for members in order
    ]
