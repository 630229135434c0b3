"""What float32 can hold of a user's values."""

import numpy as np

from jaxfourier.core.notices import notify

LARGEST_WHOLE = 1 << 23  # from here on every float32 is a whole number, whatever it was rounded from
_SMALLEST = 1e-30  # float32 ends at 1e-38, and a coefficient may be 1e-7 of a value
_COARSE = 1e-4  # of the values' spread: a step that shows in the four digits that are printed


def float32_step(values: np.ndarray) -> float:
    """The gap between neighbouring float32 numbers at these values if it is coarse beside their spread, and else 0.

    Whole numbers are taken to be exact where float32 holds every one of them.
    """
    step = float(np.spacing(np.float32(np.abs(values).max())))
    whole = step <= 1 and np.array_equal(values, np.round(values))
    return step if not whole and step > _COARSE * values.std(dtype=float) > 0 else 0.0


def say_if_coarse(values: np.ndarray) -> None:
    """For values that came in float32, whose lost digits nothing can bring back."""
    if step := float32_step(values):
        notify(
            f"The values are near {values.mean():.6g} and in float32, so they move in steps of {step:.2g}, and a "
            "coefficient may be off by half of that. Subtract a constant, or compute them in float64."
        )


def check_scale(values: np.ndarray) -> None:
    """Refuse float64 values, such as likelihoods, that float32 would turn into zeros."""
    if 0 < (largest := np.abs(values).max()) < _SMALLEST:
        raise ValueError(f"the values are at most {largest:.2g}, too small for float32: scale them, or take logarithms")
