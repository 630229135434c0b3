"""Sharing small NumPy arrays, of any dtype, among the processes of `jax.distributed`."""

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_leader() -> bool:
    return jax.process_index() == 0


def from_leader(array: np.ndarray) -> np.ndarray:
    if jax.process_count() == 1:
        return array
    words = multihost_utils.broadcast_one_to_all(array.view(np.uint32))
    return np.array(words).view(array.dtype)


def from_each(array: np.ndarray) -> np.ndarray:
    """Stacked, with the process first."""
    if jax.process_count() == 1:
        return array[None]
    return np.array(multihost_utils.process_allgather(array.view(np.uint32))).view(array.dtype)
