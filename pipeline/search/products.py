"""Dot products of words with descriptors: the only code that differs by processor.

Descriptors lie in tiles of 64, one a lane. With AVX-512 VNNI, six words by a tile are summed in registers, as bytes
where both sides are bytes. Elsewhere BLAS multiplies a chunk of words by the tile, and products are read from that.
"""

import os
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import overload

from pipeline import simd
from pipeline.arrays import Array
from pipeline.simd import I32, LANES, Typed, full, load

WORDS, TILE = 6, 64
CHUNK = 20 * WORDS  # whose products fit the first-level cache


def in_registers() -> bool:
    """BOVW_SEARCH=blas turns the register path off, to compare the two."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return "+avx512vnni" in features and os.environ.get("BOVW_SEARCH") != "blas"


def chunk_products(words: Array, start: int, stop: int, tiles: Array, tile: int, products: Array | None) -> None:
    """Prepare the products of a chunk of words with a tile. `products` is BLAS's room, or None. Compiled code only."""
    raise NotImplementedError


def six_products(words: Array, start: int, word: int, tiles: Array, tile: int, products: Array | None) -> Any:
    """The tile's products with six words from `word` on, in the chunk that begins at `start`. Compiled code only."""
    raise NotImplementedError


@overload(chunk_products, strict=False)
def _chunk_products(words: Any, start: Any, stop: Any, tiles: Any, tile: Any, products: Any) -> Any:
    def by_blas(words: Array, start: int, stop: int, tiles: Array, tile: int, products: Array) -> None:
        np.dot(words[start:stop], tiles[tile], products[: stop - start])

    return (lambda words, start, stop, tiles, tile, products: None) if products == types.none else by_blas


@overload(six_products, strict=False, jit_options=simd.INLINE)
def _six_products(words: Any, start: Any, word: Any, tiles: Any, tile: Any, products: Any) -> Any:
    def from_blas(words: Array, start: int, word: int, tiles: Array, tile: int, products: Array) -> Any:
        at = (word - start) * TILE
        a, b, c = load(products, at, TILE), load(products, at + TILE, TILE), load(products, at + 2 * TILE, TILE)
        at += 3 * TILE
        return a, b, c, load(products, at, TILE), load(products, at + TILE, TILE), load(products, at + 2 * TILE, TILE)

    def summed(words: Array, start: int, word: int, tiles: Array, tile: int, products: None) -> Any:
        width = words.shape[1]
        a = b = c = d = e = f = full(0, TILE)
        for step in range(width):
            at, column = word * width + step, (tile * width + step) * TILE
            a = _add_products(a, words, at, tiles, column)
            b = _add_products(b, words, at + width, tiles, column)
            c = _add_products(c, words, at + 2 * width, tiles, column)
            d = _add_products(d, words, at + 3 * width, tiles, column)
            e = _add_products(e, words, at + 4 * width, tiles, column)
            f = _add_products(f, words, at + 5 * width, tiles, column)
        return (
            _value(a, tiles),
            _value(b, tiles),
            _value(c, tiles),
            _value(d, tiles),
            _value(e, tiles),
            _value(f, tiles),
        )

    return summed if products == types.none else from_blas


@simd.generated
def _add_products(_: Any, sums: Any, words: Any, at: Any, tiles: Any, column: Any) -> Typed:
    """Add one element of a word times the same element of 64 descriptors.

    An int32 element holds four bytes, signed in words and unsigned in descriptors; its sums are int32 bits.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        element = context.get_data_type(tiles.dtype)
        wide = ir.VectorType(element, TILE)
        word = builder.load(simd.address(context, builder, words, args[1], args[2], element))
        descriptors = builder.load(simd.address(context, builder, tiles, args[3], args[4], wide), align=1)
        operands = [builder.bitcast(args[0], wide), descriptors, simd.broadcast(builder, word, TILE)]
        if element != I32:
            return simd.call(builder, f"llvm.fma.v{TILE}f32", wide, [*operands[1:], operands[0]])
        parts = []
        for start in range(0, TILE, LANES):
            registers = [simd.lanes(builder, v, v, range(start, start + LANES)) for v in operands]
            parts.append(simd.call(builder, "llvm.x86.avx512.vpdpbusd.512", registers[0].type, registers))
        return builder.bitcast(simd.joined(builder, parts), args[0].type)

    return sums(sums, words, types.intp, tiles, types.intp), generate


@simd.generated
def _value(_: Any, sums: Any, tiles: Any) -> Typed:
    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        if tiles.dtype != types.int32:
            return args[0]
        return builder.sitofp(builder.bitcast(args[0], ir.VectorType(I32, TILE)), args[0].type)

    return sums(sums, tiles), generate
