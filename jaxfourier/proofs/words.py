"""A proof, said plainly."""

import math
from typing import Any


def rounded_down(bound: Any) -> str:
    """Four decimals of a lower bound, which are a lower bound too."""
    return f"{math.floor(float(bound) * 10_000) / 10_000:.4f}"


def proof_in_words(lower_bound: Any, proved: Any) -> str:
    claim = f"{'proved' if proved else 'not proved'} within eps of the best tree"
    return claim + f", whose error is at least {rounded_down(lower_bound)}" * (float(rounded_down(lower_bound)) > 0)
