"""The kernels for NVIDIA GPUs: CUDA C++ that is compiled for the card at hand, and checked before its first use."""

import functools
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jaxfourier.kernels import native
from jaxfourier.kernels.cuda import call, check, driver
from jaxfourier.kernels.cuda.launches import LAUNCHES, Card

PLATFORM = "cuda"  # whose programs get these kernels
_given_up: set[str] = set()  # the causes


def implementation(kernel: Any) -> Callable[..., Any] | None:
    """`call.launch` for this kernel and this machine's cards, or None where plain JAX is to run."""
    if kernel.name in LAUNCHES and (found := card()) and is_sound(kernel, found):
        return functools.partial(call.launch, kernel, found)
    return None


def devices() -> list[Any]:
    return driver.devices(PLATFORM)


@functools.cache
def card() -> Card | None:
    """The cards that JAX uses. Without a compiler there is no launcher, and so no use for them."""
    if not devices() or not native.library():
        return None
    try:
        native.register(call.TARGET, devices()[0])
        return driver.card_of(devices())
    except (AttributeError, OSError, RuntimeError) as error:
        _give_up(native.explained(error))
        return None


@functools.cache
def is_sound(kernel: Any, found: Card) -> bool:
    """Whether it compiles, loads, and agrees with its definition. After one has failed, no other is tried."""
    if _given_up:
        return False
    try:
        with ThreadPoolExecutor(1) as thread:  # which is outside the trace that is being lowered
            miss = thread.submit(check.worst_miss, kernel, found).result()
    except Exception as error:  # whatever a driver, a compiler or a newer JAX may raise
        _give_up(f"{kernel.name}: {native.explained(error)}")
        return False
    if not miss <= check.TOLERANCE:
        _give_up(f"{kernel.name} differs from its definition by {miss:.1e}")
    return miss <= check.TOLERANCE


def _give_up(cause: str) -> None:
    if not _given_up:
        warnings.warn(
            f"the CUDA kernels cannot be used ({cause}). Plain JAX runs in their place, which is slower but as right. "
            "JAXFOURIER_KERNELS=plain skips this attempt",
            stacklevel=1,
        )
    _given_up.add(cause)
