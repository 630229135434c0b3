"""A result remembers whether the answers that it was made from were booleans."""

from dataclasses import replace
from typing import Any, TypeVar

Result = TypeVar("Result")


def of_booleans(result: Result, boolean: bool) -> Result:
    """The result, with its polynomial or its tree marked as made from booleans or from numbers."""
    whole: Any = result
    for name in "polynomial", "tree":
        if hasattr(whole, name):
            return replace(whole, **{name: replace(getattr(whole, name), boolean=boolean)})
    return result
