"""The kernels for an NVIDIA GPU, in Pallas on Triton. Each has the signature of its definition in `plain.py`.

A tile is 64 x 64 values in one block's registers and shared memory. Its transform is a product with a Hadamard
matrix on each side, and a polynomial's values on it are one product of two matrices of signs. Loops run inside the
kernels, so each run of a batch takes its own number of turns and the host never waits for a count.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax import ShapeDtypeStruct as Result
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from jaxfourier.kernels import plain
from jaxfourier.kernels.bits import TOP_BIT, WORD, parity, signs, words_for

_SIDE = 64
_TILE = _SIDE * _SIDE
_SHORTEST = 16  # side of a product on the tensor cores
_TERMS = 64  # in one product
# A product of signs takes 12 operations for each term and point. Past this many terms, plain passes cost less.
_MOST_TERMS = 1024
_STRIPES = 256  # programs that share a pool's tiles: two for each of an H100's cores
_SHORT_COSET = 16 * _TILE  # which one program may go through, or each of its tiles' programs
_THREADS = 128  # in a program of four warps
_GUESSES = 4096  # scored at a time
_UPPER_HALF = np.uint32(0xFFFF0000)  # of a float32: a bfloat16

# JAX deprecates this backend from 0.11 on. Users can do nothing about that, and where it is gone, plain JAX runs.
warnings.filterwarnings("ignore", "The Pallas Triton backend is deprecated")


def _call(kernel: Callable[..., None], results: Any, grid: tuple[int, ...], interpret: bool, warps: int = 4) -> Any:
    """Each program sees the whole arrays, and loads what it needs. Scalars come as arrays of one."""
    # No stages: the loops are short, and each stage would take its own shared memory.
    options = triton.CompilerParams(num_warps=warps, num_stages=1)
    call = pl.pallas_call(kernel, results, grid=grid, interpret=interpret, compiler_params=options)

    def in_32_bits(*arrays: Any) -> Any:
        with jax.enable_x64(False):
            return call(*map(jnp.atleast_1d, arrays))

    return in_32_bits


def _range(count: int) -> Array:
    return lax.iota(jnp.int32, count)


def _padded(a: Array, multiple: int) -> Array:
    return jnp.pad(a, [(0, -len(a) % multiple)] + [(0, 0)] * (a.ndim - 1))


def _sign_of(words: Array) -> Array:
    """Of their parity. Triton counts the bits of signed words only."""
    return signs(parity(words.astype(jnp.int32)))


def _characters(rows: Array, columns: Array) -> Array:
    return _sign_of(rows.astype(jnp.int32)[:, None] & columns.astype(jnp.int32)[None, :])


def _product(left: Array, right: Array, signs_on_left: bool) -> Array:
    """In full precision on the tensor cores: signs are exact in bfloat16, and a float32 is the sum of three."""
    values, matrix = (right, left) if signs_on_left else (left, right)
    matrix, total = matrix.astype(jnp.bfloat16), jnp.zeros((len(left), right.shape[1]), jnp.float32)
    for _ in range(3):
        part = lax.bitcast_convert_type(lax.bitcast_convert_type(values, jnp.uint32) & _UPPER_HALF, jnp.float32)
        factors = (matrix, part.astype(jnp.bfloat16))[:: 1 if signs_on_left else -1]
        total += jnp.dot(*factors, preferred_element_type=jnp.float32)
        values = jnp.where(values == part, 0, values - part)  # an infinity has no remainder
    return total


def _hadamard(side: int, length: int) -> Array:
    """Matrices of order `length` down the diagonal."""
    i = _range(side)
    return jnp.where(i[:, None] ^ i[None, :] < length, _characters(i & (length - 1), i), 0)


def _transformed(tile: Array) -> Array:
    rows, columns = tile.shape
    return _product(_hadamard(rows, rows), _product(tile, _hadamard(columns, columns), False), True)


def transform(a: Array, interpret: bool = False) -> Array:
    """One pass through memory for rows of up to 16,384 values, and one more for each further 7 bits."""
    length = a.shape[-1]
    bits, tables = length.bit_length() - 1, a.size // length
    low = bits if bits <= 14 else min(14, bits - 4)
    rows, columns = (1 << low // 2, 1 << (low + 1) // 2) if low >= 8 else (1, 1 << low)

    def on_tile(source: Any, out: Any) -> None:
        out[pl.program_id(0)] = _transformed(source[pl.program_id(0)])

    def on_rows(source: Any, out: Any) -> None:
        block = pl.ds(pl.program_id(0) * _SIDE, _SIDE)
        out[block] = _product(source[block], _hadamard(columns, columns), False)

    if rows == 1:
        flat = _padded(a.reshape(tables, columns), _SIDE)
        return _call(on_rows, Result(flat.shape, a.dtype), (len(flat) // _SIDE,), interpret)(flat)[:tables].reshape(
            a.shape
        )
    out = a.reshape(-1, rows, columns)
    out = _call(on_tile, Result(out.shape, a.dtype), (len(out),), interpret, 8 if low > 12 else 4)(out)
    while low < bits:
        more = bits - low if bits - low <= 7 else min(7, bits - low - 4)
        out, low = _across_tiles(out.reshape(-1, 1 << more, 1 << low), interpret), low + more
    return out.reshape(a.shape)


def _across_tiles(a: Array, interpret: bool) -> Array:
    """The transform of the middle axis."""
    tables, rows, columns = a.shape
    strips = columns // _SIDE

    def on_strip(source: Any, out: Any) -> None:
        table, strip = lax.div(pl.program_id(0), strips), pl.ds(lax.rem(pl.program_id(0), strips) * _SIDE, _SIDE)
        out[table, :, strip] = _product(_hadamard(rows, rows), source[table, :, strip], True)

    return _call(on_strip, Result(a.shape, a.dtype), (tables * strips,), interpret)(a)


class _Pool:
    """The arguments of the fused step, inside a kernel. A tile's point is `64 * row + column`.

    Coefficients and gradients are `[blocks, 64]` in registers, where a row is picked by a mask.
    """

    def __init__(self, hashes: Any, coefficients: Any, live: Any, labels: Any, size: Any, width: Any) -> None:
        self.hashes, self.labels, self.width = hashes, labels, width[0]
        self.live, self.size = jnp.clip(live[0], 0, len(hashes)), jnp.clip(size[0], 0, labels.shape[1] * _SIDE)
        self.blocks, self.tiles = _ceiling(self.live, _TERMS), _ceiling(self.size, _TILE)
        self.share = 1 / jnp.maximum(self.size, 1).astype(jnp.float32)
        self.block_numbers = _range(len(coefficients))[:, None]
        self.held = self.block_numbers * _TERMS + _range(_TERMS)[None, :] < self.live
        self.coefficients = coefficients[...]

    def factors(self, coset: Array, tile: Array, block: Array) -> tuple[Array, Array]:
        """For a block of terms: their signs by row, `[64, terms]`, and by column, `[terms, 64]`."""
        hashes = self.hashes[pl.ds(block * _TERMS, _TERMS), coset]
        starts = (tile * _TILE + _range(_SIDE) * _SIDE).astype(jnp.uint32) | TOP_BIT
        return _characters(starts, hashes), _characters(hashes, _range(_SIDE))

    def values_and_labels(self, coefficients: Array, coset: Array, tile: Array) -> tuple[Array, Array]:
        def add_block(block: Array, values: Array) -> Array:
            some = jnp.where(self.held & (self.block_numbers == block), coefficients, 0).sum(0)
            by_row, by_column = self.factors(coset, tile, block)
            return values + _product(by_row * some[None, :], by_column, False)

        values = lax.fori_loop(0, self.blocks, add_block, jnp.zeros((_SIDE, _SIDE), jnp.float32))
        labels = self.labels[coset, pl.ds(tile * _SIDE, _SIDE)].astype(jnp.float32)
        return values, jnp.where(tile * _TILE + _places() < self.size, labels, 0)

    def gradient(self, coefficients: Array, stripe: Any = 0, stripes: int = 1) -> Array:
        """The part of it from every so many tiles."""
        cosets = len(self.labels)

        def add_tile(turn: Array, sums: Array) -> Array:
            tile, coset = lax.div(turn * stripes + stripe, cosets), lax.rem(turn * stripes + stripe, cosets)
            g = plain.huber_gradient(*self.values_and_labels(coefficients, coset, tile), self.width)

            def add_block(block: Array, sums: Array) -> Array:
                by_row, by_column = self.factors(coset, tile, block)
                some = (_product(g, by_column.T, False) * by_row).sum(0)
                return sums + jnp.where(self.block_numbers == block, some[None, :], 0)

            return lax.fori_loop(0, self.blocks, add_block, sums)

        turns = _ceiling(cosets * self.tiles - stripe, stripes)
        sums = lax.fori_loop(0, turns, add_tile, jnp.zeros_like(coefficients))
        return jnp.where(self.held, sums * (self.share / cosets), 0)


def _places() -> Array:
    return _range(_SIDE)[:, None] * _SIDE + _range(_SIDE)[None, :]


def _ceiling(count: Array, size: int) -> Array:
    return lax.div(count + (size - 1), size)


def _pool(hashes: Array, coefficients: Array, live: Array, labels: Array, *others: Array) -> tuple[Array, ...]:
    return hashes, coefficients.reshape(-1, _TERMS), live, labels.reshape(len(labels), -1, _SIDE), *others


def coset_gradient(*arrays: Array, interpret: bool = False) -> Array:
    """From the labels and the coefficients to the gradient, with each tile of a coset held on the chip."""
    pool, stripes = _pool(*arrays), min(arrays[3].size // _TILE, _STRIPES)

    def on_stripe(*refs: Any) -> None:
        pool = _Pool(*refs[:-1])
        refs[-1][pl.program_id(0)] = pool.gradient(pool.coefficients, pl.program_id(0), stripes)

    return _call(on_stripe, Result((stripes, *pool[1].shape), jnp.float32), (stripes,), interpret)(*pool).sum(0).ravel()


def descent(*arrays: Array, interpret: bool = False) -> Array:
    """All of a fit's projected Nesterov steps in one program, with the coefficients in its registers throughout."""

    def on_all(*refs: Any) -> None:
        pool, (radius, step_size, momentum, steps) = _Pool(*refs[:6]), (ref[0] for ref in refs[6:-1])

        def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            g = pool.gradient(state[0])
            velocity = g + momentum * state[1]
            moved = state[0] - step_size * (g + momentum * velocity)
            return plain.project(moved.ravel(), radius).reshape(moved.shape), velocity

        refs[-1][...] = lax.fori_loop(0, steps, step, (pool.coefficients, jnp.zeros_like(pool.coefficients)))[0]

    pool = _pool(*arrays)
    return _call(on_all, Result(pool[1].shape, jnp.float32), (1,), interpret)(*pool).ravel()


def coset_spectra(*arrays: Array, interpret: bool = False) -> tuple[Array, Array]:
    """Each tile of buckets is the transform of a signed sum of the coset's tiles, so the table is written once."""

    def on_tile(*refs: Any) -> None:
        pool, coset, own, (table, means) = _Pool(*refs[:-2]), pl.program_id(0), pl.program_id(1), refs[-2:]
        buckets = 1 << (32 - lax.clz(jnp.maximum(pool.size - 1, 0)))

        def add_tile(tile: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            (values, y), (total, sums) = pool.values_and_labels(pool.coefficients, coset, tile), state
            g, miss = plain.huber_gradient(values, y, pool.width), jnp.abs(values - y)
            terms = g * g, miss >= pool.width, miss * jnp.abs(g), miss, signs(~(values > 0)) != y
            for place, term in enumerate(terms):
                sums += jnp.where(_range(len(sums)) == place, jnp.where(y == 0, 0, term.astype(jnp.float32)).sum(), 0)
            return total + g * _sign_of(tile & own), sums

        none = jnp.zeros((_SIDE, _SIDE), jnp.float32), jnp.zeros(means.shape[2], jnp.float32)
        total, sums = lax.fori_loop(0, jnp.where(own * _TILE < buckets, pool.tiles, 0), add_tile, none)
        table[coset, own] = jnp.where(own * _TILE + _places() < buckets, _transformed(total * pool.share), 0)
        means[coset, own] = sums * pool.share

    cosets, capacity = arrays[3].shape
    grid = cosets, capacity // _TILE
    results = Result((*grid, _SIDE, _SIDE), jnp.float32), Result((*grid, 8), jnp.float32)
    table, means = _call(on_tile, results, grid, interpret)(*_pool(*arrays))
    return table.reshape(cosets, capacity), means[:, 0, :5]


def _offer(best: tuple[Array, Array], sizes: Array, places: Array) -> tuple[Array, Array]:
    """The leaders, in no order, after these entries have challenged them. Of equals, the earlier place wins."""
    nowhere = np.iinfo(np.int32).max

    def admit(state: tuple[Array, ...]) -> tuple[Array, ...]:
        leaders, at, sizes, top = state
        place = jnp.where(sizes == top, places, nowhere).min()
        weakest = at == jnp.where(leaders == leaders.min(), at, -nowhere).max()
        sizes = jnp.where(places == place, -1, sizes)
        return jnp.where(weakest, top, leaders), jnp.where(weakest, place, at), sizes, sizes.max()

    return lax.while_loop(lambda state: state[3] > state[0].min(), admit, (*best, sizes, sizes.max()))[:2]


def _no_leaders(count: int, size: float) -> tuple[Array, Array]:
    return jnp.full(count, size, jnp.float32), -1 - _range(count)


def _in_order(sizes: Array, places: Array, count: int) -> tuple[Array, Array]:
    sizes, places = lax.sort((-sizes, jnp.maximum(places, 0)), num_keys=2)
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
            places = block * _GUESSES + _range(_GUESSES)
            r, l = jnp.minimum(lax.div(places, all_lefts), len(right) - 1), lax.rem(places, all_lefts)  # noqa: E741
            mean = square = jnp.zeros(_GUESSES, jnp.float32)
            for coset in range(cosets):
                hashes = right[r * cosets + coset] ^ left[l * cosets + coset]
                vote = table[(hashes & mask).astype(jnp.int32) + coset * capacity] * signs(hashes >= TOP_BIT)
                mean, square = mean + vote / cosets, square + vote * vote / cosets
            agree = (mean * mean > agreement[0] * square) | ((l == 0) & (r < trusted[0]))
            counts = agree & (l < lefts[0]) & (places < guesses) & (jnp.abs(mean) > floors[r])
            return _offer(best, jnp.where(counts, jnp.abs(mean), 0), places)

        out_sizes[...], out_places[...] = lax.fori_loop(0, _ceiling(guesses, _GUESSES), score, _no_leaders(slots, 0))

    results = Result((slots,), jnp.float32), Result((slots,), jnp.int32)
    return _in_order(*_call(on_all, results, (1,), interpret, 8)(*map(jnp.ravel, arrays)), count)


def largest(values: Array, live: Array, count: int, interpret: bool = False) -> tuple[Array, Array]:
    """A few of a long row, of which it reads only the live part."""
    rows, slots = values.reshape(-1, values.shape[-1]), pl.next_power_of_2(count)

    def on_row(source: Any, live: Any, out_sizes: Any, out_places: Any) -> None:
        row, used = pl.program_id(0), jnp.clip(live[0], 0, source.shape[1])

        def read(block: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            places, sizes = block * _TILE + _range(_TILE), jnp.abs(source[row, pl.ds(block * _TILE, _TILE)])
            return _offer(best, jnp.where(places < used, jnp.where(sizes == sizes, sizes, np.inf), 0), places)

        out_sizes[row], out_places[row] = lax.fori_loop(
            0, jnp.maximum(_ceiling(used, _TILE), 1), read, _no_leaders(slots, -1)
        )

    results = Result((len(rows), slots), jnp.float32), Result((len(rows), slots), jnp.int32)
    found = _call(on_row, results, (len(rows),), interpret)(rows, live)
    sizes, places = (a.reshape(*values.shape[:-1], count) for a in (_in_order(*found, count) if slots > 1 else found))
    return sizes, places


def evaluate(sets: Array, live: Array, rows: Array, coefficients: Array, interpret: bool = False) -> Array:
    """A warp takes 1,024 points through every term, with one XOR of a row for each member of its set."""
    (n, words), strips = rows.shape, -(-rows.shape[1] // WORD)

    def on_strip(sets: Any, live: Any, rows: Any, coefficients: Any, out: Any) -> None:
        strip, bits = pl.ds(pl.program_id(0) * WORD, WORD), _range(WORD).astype(jnp.uint32)[None, :]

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
    return _call(on_strip, result, (strips,), interpret, 1)(sets, live, padded, coefficients)[:words].ravel()


def xor_rows(sets: Array, live: Array, rows: Array, dense: bool = False, interpret: bool = False) -> Array:
    """A thread for each word of the result, which goes through all the rows."""
    (n, words), size = rows.shape, len(sets) * rows.shape[1]

    def on_block(sets: Any, live: Any, rows: Any, out: Any) -> None:
        places = jnp.minimum(pl.program_id(0) * _THREADS + _range(_THREADS), size - 1)
        term, column = lax.div(places, words), lax.rem(places, words)

        def add_row(row: Array, total: Array) -> Array:
            is_member = sets[term * words_for(n) + (row >> 5)] >> (row & (WORD - 1)).astype(jnp.uint32) & 1 == 1
            return total ^ jnp.where(is_member, rows[row * words + column], 0)

        out[places] = jnp.where(term < live[0], lax.fori_loop(0, n, add_row, jnp.zeros(_THREADS, jnp.uint32)), 0)

    call = _call(on_block, Result((size,), jnp.uint32), (-(-size // _THREADS),), interpret)
    return call(sets.ravel(), live, rows.ravel()).reshape(len(sets), words)


def leaves_reached(variable: Array, first_child: Array, rows: Array, count: int, interpret: bool = False) -> Array:
    """The plain definition, where a block of points goes only as deep as it must."""
    blocks = -(-count // _THREADS)

    def on_block(*refs: Any) -> None:
        refs[-1][pl.program_id(0)] = plain.leaves_reached(*refs[:-1], _THREADS, pl.program_id(0) * _THREADS)

    result = Result((blocks, _THREADS), jnp.int32)
    return _call(on_block, result, (blocks,), interpret)(variable, first_child, rows).ravel()[:count]


def project(c: Array, radius: Array, interpret: bool = False) -> Array:
    """The plain definition, on a row that stays in registers through all of its turns."""
    rows, radii = c.reshape(-1, c.shape[-1]), jnp.broadcast_to(radius, c.shape[:-1]).ravel()

    def on_row(source: Any, radii: Any, out: Any) -> None:
        out[pl.program_id(0)] = plain.project(source[pl.program_id(0)], radii[pl.program_id(0)])

    warps = 8 if c.shape[-1] > _TILE else 4
    return _call(on_row, Result(rows.shape, c.dtype), (len(rows),), interpret, warps)(rows, radii).reshape(c.shape)


def _is_power_of_two(size: int, least: int, most: float) -> bool:
    return size.bit_count() == 1 and least <= size <= most


def _suits_a_pool(*arrays: Any, longest: float = _SHORT_COSET) -> bool:
    return _is_power_of_two(len(arrays[0]), _TERMS, _MOST_TERMS) and _is_power_of_two(
        arrays[3].shape[1], _TILE, longest
    )


# The shapes that each kernel takes. With others, plain JAX runs.
SUITS: dict[str, Callable[..., bool]] = {
    "transform": lambda a: a.shape[-1] >= _SHORTEST,
    "coset_gradient": functools.partial(_suits_a_pool, longest=np.inf),
    "descent": _suits_a_pool,
    "coset_spectra": _suits_a_pool,
    "best_pairs": lambda *_, count: count <= _MOST_TERMS // 4,
    "largest": lambda values, _, count: values.shape[-1] % _TILE == 0 and count <= _SIDE,
    "evaluate": lambda *_: True,
    "xor_rows": lambda sets, _, rows, dense=False: dense and sets.shape[1] == words_for(len(rows)),
    "leaves_reached": lambda *_, count: True,
    "project": lambda c, _: _is_power_of_two(c.shape[-1], _SHORTEST, 4 * _TILE),
}
