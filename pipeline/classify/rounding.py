"""Vectors in bytes: a quarter of the disk, and kernel matrices by the word search's integer products.

Each block of a vector has a scale of its own, so that a few large entries do not flatten all the others.
"""

from collections.abc import Iterable

import numpy as np

from pipeline import parallel, simd
from pipeline.arrays import Array, signed_sqrt
from pipeline.compiling import compiled, inlined
from pipeline.search.products import INSTRUCTION, TILE, WORDS, packed, six_products
from pipeline.simd import LANES, absolute, full, highest, load, maximum, store, total

BLOCK = 256  # every sum of so many products of bytes is under 2**24, which float32 holds exactly
ZERO = 128  # the byte that stands for 0
ROWS, BLOCKS = 32 * WORDS, 8  # this much of the matrix meets each tile, and stays in the processor's cache meanwhile


def compressed(vectors: Array) -> Array:
    """A record for each vector (n, d). Signed square roots are rounded, so that a histogram's small counts survive."""
    count, width = vectors.shape
    codes, scales, _ = _rounded(signed_sqrt(vectors), count)
    records = np.empty(count, [("codes", np.uint8, (width,)), ("scales", np.float32, (len(scales),))])
    records["codes"], records["scales"] = codes.swapaxes(0, 1).reshape(count, -1)[:, :width], scales.T
    return records


def expanded(records: Array, span: slice) -> Array:
    """These columns of compressed vectors, as floats again."""
    first = span.start // BLOCK
    scales = records["scales"][:, first : -(-span.stop // BLOCK)].repeat(BLOCK, 1)
    roots = np.subtract(records["codes"][:, span], ZERO, dtype=np.float32)
    roots *= scales[:, span.start - first * BLOCK : span.stop - first * BLOCK]
    return np.multiply(roots, np.abs(roots), out=roots)


def rounded_products(parts: Iterable[Array], count: int) -> Array:
    """The dot products (count, count) of vectors that come some columns (count, d) at a time."""
    rows = simd.padded(count, ROWS)
    products = simd.aligned((rows, rows))
    for part in parts:
        codes, scales, sums = _rounded(part, rows)
        codes = codes.reshape(-1, BLOCK)
        words, lanes = packed(np.subtract(codes, INSTRUCTION.centre, dtype=INSTRUCTION.operand)), packed(codes)
        tiles = simd.aligned((len(codes) // TILE, lanes.shape[1], TILE), np.int32, np.empty)
        tiles[:] = lanes.reshape(len(tiles), TILE, -1).swapaxes(1, 2)
        # What the shifts of the two sides add to a product: one term for its row, and one for its column.
        surplus = ZERO * (sums - ZERO * BLOCK), (ZERO - INSTRUCTION.centre) * sums
        for span in parallel.spans(len(scales), BLOCKS):
            _add_products(words, tiles, scales, *surplus, span.start, span.stop, products)
    _mirror(products)
    return products[:count, :count]


def _rounded(vectors: Array, rows: int) -> tuple[Array, Array, Array]:
    """Bytes (blocks, rows, BLOCK), with each block's scale and sum (blocks, rows). Spare rows have no scale."""
    if spare := -vectors.shape[1] % BLOCK:
        vectors = np.pad(vectors, ((0, 0), (0, spare)))
    shape = vectors.shape[1] // BLOCK, rows
    codes, scales, sums = np.empty((*shape, BLOCK), np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    _round(np.ascontiguousarray(vectors, np.float32), codes, scales, sums)
    return codes, scales, sums


@compiled
def _round(vectors: Array, codes: Array, scales: Array, sums: Array) -> None:
    blocks, rows = scales.shape
    for row in range(len(vectors)):
        for block in range(blocks):
            source, target = (row * blocks + block) * BLOCK, (block * rows + row) * BLOCK
            largest, whole = full(1e-30, LANES), full(0, LANES)
            for d in range(0, BLOCK, LANES):
                largest = maximum(largest, absolute(load(vectors, source + d, LANES)))
            steps = np.float32(ZERO - 1) / highest(largest)
            for d in range(0, BLOCK, LANES):
                store(codes, target + d, load(vectors, source + d, LANES) * steps + (ZERO + 0.5))
                whole = whole + load(codes, target + d, LANES)
            scales[block, row], sums[block, row] = (1 / steps if highest(largest) > 1e-15 else 0), total(whole)


@compiled
def _add_products(
    words: Array, tiles: Array, scales: Array, by_row: Array, by_column: Array, begin: int, end: int, products: Array
) -> None:
    """On and under the diagonal, at least, for the blocks from `begin` to `end`."""
    rows = len(products)
    for first in range(0, rows, ROWS):
        for column in range(0, first + ROWS, TILE):
            for block in range(begin, end):
                start = block * rows
                scale, surplus = load(scales, start + column, TILE), load(by_column, start + column, TILE)
                for row in range(first, first + ROWS, WORDS):
                    found = six_products(words, _six_from(start + row), tiles, (start + column) // TILE)
                    for place in range(WORDS):
                        at, own = (row + place) * rows + column, row + place
                        exact = found[place] - by_row[block, own] - surplus
                        store(products, at, load(products, at, TILE) + exact * scale * scales[block, own])


@inlined
def _six_from(first: int) -> tuple[int, ...]:
    return first, first + 1, first + 2, first + 3, first + 4, first + 5


@compiled
def _mirror(matrix: Array) -> None:
    for first in range(0, len(matrix), LANES):
        for column in range(first, len(matrix)):
            for row in range(first, min(first + LANES, column)):
                matrix[row, column] = matrix[column, row]
