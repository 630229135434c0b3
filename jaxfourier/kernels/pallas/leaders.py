"""The few largest of many values, in one pass and with no sort of them all."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax import ShapeDtypeStruct as Result
from jax.experimental import pallas as pl

from jaxfourier.kernels.bits import TOP_BIT, signs
from jaxfourier.kernels.pallas.tiles import TILE, ceiling, indices, launch

_GUESSES = 4096  # scored at a time


def _offer(best: tuple[Array, Array], sizes: Array, places: Array) -> tuple[Array, Array]:
    """The leaders, in no order, after these entries have challenged them. Of equals, the earlier place wins."""
    nowhere = np.iinfo(np.int32).max

    def admit(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        leaders, at, sizes, top = state
        place = jnp.where(sizes == top, places, nowhere).min()
        weakest = at == jnp.where(leaders == leaders.min(), at, -nowhere).max()
        sizes = jnp.where(places == place, -1, sizes)
        return jnp.where(weakest, top, leaders), jnp.where(weakest, place, at), sizes, sizes.max()

    return lax.while_loop(lambda state: state[3] > state[0].min(), admit, (*best, sizes, sizes.max()))[:2]


def _no_leaders(count: int, size: float) -> tuple[Array, Array]:
    return jnp.full(count, size, jnp.float32), -1 - indices(count)


def _in_order(leaders: tuple[Array, Array], count: int) -> tuple[Array, Array]:
    sizes, places = lax.sort((-leaders[0], jnp.maximum(leaders[1], 0)), num_keys=2)
    return -sizes[..., :count], places[..., :count]


def best_pairs(*arrays: Array, count: int, interpret: bool = False) -> tuple[Array, Array]:
    """One program scores all the guesses, and only those that beat a leader cost more than their four look-ups."""
    (cosets, capacity), slots, all_lefts = arrays[0].shape, pl.next_power_of_2(count), len(arrays[2])

    def on_all(table: Any, buckets: Any, left: Any, lefts: Any, right: Any, rights: Any, *refs: Any) -> None:
        floors, trusted, agreement, out_sizes, out_places = refs
        mask, guesses = (
            (jnp.clip(buckets[0], 1, capacity) - 1).astype(jnp.uint32),
            jnp.clip(rights[0], 0, len(right)) * all_lefts,
        )

        def score(block: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            places = block * _GUESSES + indices(_GUESSES)
            r, l = jnp.minimum(lax.div(places, all_lefts), len(right) - 1), lax.rem(places, all_lefts)  # noqa: E741
            mean = square = jnp.zeros(_GUESSES, jnp.float32)
            for coset in range(cosets):
                hashes = right[r * cosets + coset] ^ left[l * cosets + coset]
                vote = table[(hashes & mask).astype(jnp.int32) + coset * capacity] * signs(hashes >= TOP_BIT)
                mean, square = mean + vote / cosets, square + vote * vote / cosets
            agree = (mean * mean > agreement[0] * square) | ((l == 0) & (r < trusted[0]))
            counts = agree & (l < lefts[0]) & (places < guesses) & (jnp.abs(mean) > floors[r])
            return _offer(best, jnp.where(counts, jnp.abs(mean), 0), places)

        out_sizes[...], out_places[...] = lax.fori_loop(0, ceiling(guesses, _GUESSES), score, _no_leaders(slots, 0))

    results = Result((slots,), jnp.float32), Result((slots,), jnp.int32)
    return _in_order(launch(on_all, results, (1,), interpret, 8)(*map(jnp.ravel, arrays)), count)


def largest(values: Array, live: Array, count: int, interpret: bool = False) -> tuple[Array, Array]:
    """A few of a long row, of which it reads only the live part."""
    rows, slots = values.reshape(-1, values.shape[-1]), pl.next_power_of_2(count)

    def on_row(source: Any, live: Any, out_sizes: Any, out_places: Any) -> None:
        row, used = pl.program_id(0), jnp.clip(live[0], 0, source.shape[1])

        def read(block: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            places, sizes = block * TILE + indices(TILE), jnp.abs(source[row, pl.ds(block * TILE, TILE)])
            return _offer(best, jnp.where(places < used, jnp.where(sizes == sizes, sizes, np.inf), 0), places)

        out_sizes[row], out_places[row] = lax.fori_loop(
            0, jnp.maximum(ceiling(used, TILE), 1), read, _no_leaders(slots, -1)
        )

    results = Result((len(rows), slots), jnp.float32), Result((len(rows), slots), jnp.int32)
    found = launch(on_row, results, (len(rows),), interpret)(rows, live)
    sizes, places = (a.reshape(*values.shape[:-1], count) for a in (_in_order(found, count) if slots > 1 else found))
    return sizes, places
