"""Sets and trees on bit-sliced points."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax import ShapeDtypeStruct as Result
from jax.experimental import pallas as pl

from jaxfourier.kernels import plain
from jaxfourier.kernels.bits import WORD, signs, words_for
from jaxfourier.kernels.pallas.tiles import indices, launch

_THREADS = 128  # in a program of four warps


def evaluate(sets: Array, live: Array, rows: Array, coefficients: Array, interpret: bool = False) -> Array:
    """A warp takes 1,024 points through every term, with one XOR of a row for each member of its set."""
    (n, words), strips = rows.shape, -(-rows.shape[1] // WORD)

    def on_strip(sets: Any, live: Any, rows: Any, coefficients: Any, out: Any) -> None:
        strip, bits = pl.ds(pl.program_id(0) * WORD, WORD), indices(WORD).astype(jnp.uint32)[None, :]

        def add_word(term: Array, word: Array, character: Array) -> Array:
            def add_member(state: tuple[Array, Array]) -> tuple[Array, Array]:
                members, character = state
                variable = word * WORD + lax.population_count(~members & (members - 1))
                return members & (members - 1), character ^ rows[jnp.minimum(variable, n - 1), strip]

            members = lax.bitcast_convert_type(sets[term, word], jnp.int32)
            return lax.while_loop(lambda state: state[0] != 0, add_member, (members, character))[1]

        def add_term(term: Array, values: Array) -> Array:
            character = lax.fori_loop(0, sets.shape[1], functools.partial(add_word, term), jnp.zeros(WORD, jnp.uint32))
            return values + coefficients[term] * signs(character[:, None] >> bits & 1 == 1)

        out[strip] = lax.fori_loop(0, jnp.clip(live[0], 0, len(sets)), add_term, jnp.zeros((WORD, WORD), jnp.float32))

    padded, result = jnp.pad(rows, [(0, 0), (0, -words % WORD)]), Result((strips * WORD, WORD), jnp.float32)
    return launch(on_strip, result, (strips,), interpret, 1)(sets, live, padded, coefficients)[:words].ravel()


def xor_rows(sets: Array, live: Array, rows: Array, dense: bool = False, interpret: bool = False) -> Array:
    """A thread for each word of the result, which goes through all the rows."""
    (n, words), size = rows.shape, len(sets) * rows.shape[1]

    def on_block(sets: Any, live: Any, rows: Any, out: Any) -> None:
        places = jnp.minimum(pl.program_id(0) * _THREADS + indices(_THREADS), size - 1)
        term, column = lax.div(places, words), lax.rem(places, words)

        def add_row(row: Array, total: Array) -> Array:
            is_member = sets[term * words_for(n) + (row >> 5)] >> (row & (WORD - 1)).astype(jnp.uint32) & 1 == 1
            return total ^ jnp.where(is_member, rows[row * words + column], 0)

        out[places] = jnp.where(term < live[0], lax.fori_loop(0, n, add_row, jnp.zeros(_THREADS, jnp.uint32)), 0)

    call = launch(on_block, Result((size,), jnp.uint32), (-(-size // _THREADS),), interpret)
    return call(sets.ravel(), live, rows.ravel()).reshape(len(sets), words)


def leaves_reached(variable: Array, first_child: Array, rows: Array, count: int, interpret: bool = False) -> Array:
    """The plain definition, where a block of points goes only as deep as it must."""
    blocks = -(-count // _THREADS)

    def on_block(variable: Any, first_child: Any, rows: Any, out: Any) -> None:
        out[pl.program_id(0)] = plain.leaves_reached(variable, first_child, rows, _THREADS, pl.program_id(0) * _THREADS)

    result = Result((blocks, _THREADS), jnp.int32)
    return launch(on_block, result, (blocks,), interpret)(variable, first_child, rows).ravel()[:count]
