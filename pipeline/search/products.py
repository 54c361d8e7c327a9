"""Dot products of descriptors with words: the only code that differs by processor.

With AVX-512 VNNI, a tile of 6 descriptors by 64 words is summed in registers. Elsewhere BLAS multiplies a block,
and tiles are read from its result. The shape of the packed words (the panel) says which.
"""

import os
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload

from pipeline import simd
from pipeline.arrays import Array
from pipeline.simd import I32, LANES, Typed, Vector, full, load

ROWS, TILE = 6, 64


def in_registers() -> bool:
    """BOVW_SEARCH=blas turns the register path off, to compare the two."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return "+avx512vnni" in features and os.environ.get("BOVW_SEARCH") != "blas"


def pack(words: Array, as_bytes: bool) -> Array:
    """Lay out centred words, a multiple of 64 of them, in the order that `tile_products` reads."""
    if not in_registers():
        return np.ascontiguousarray(words, np.float32)
    depth = 4 if as_bytes else 1
    if as_bytes:
        words = np.pad(words.astype(np.int8), ((0, 0), (0, -words.shape[1] % depth)))
    tiles = words.reshape(len(words) // TILE, TILE, -1, depth).transpose(0, 2, 1, 3)
    panel = simd.aligned(tiles.shape, np.int8 if as_bytes else np.float32)
    panel[:] = tiles
    return panel


def scratch(panel: Array, width: int, slots: int) -> tuple[Array, Array]:
    """Room for a block of descriptors and for its products. BLAS needs tall blocks to repay its own packing."""
    if panel.ndim == 2:
        return np.zeros((40 * ROWS, width), np.float32), np.empty(40 * ROWS * slots, np.float32)
    dtype = np.uint8 if panel.dtype == np.int8 else np.float32
    return simd.aligned((8 * ROWS, panel.shape[1] * panel.shape[3]), dtype), np.empty(0, np.float32)


def block_products(block: Array, count: int, panel: Array, first: int, slots: int, products: Array) -> None:
    """Prepare the products of `count` rows with `slots` words from `first` on. For compiled code only."""
    raise NotImplementedError


def tile_products(block: Array, row: int, panel: Array, first: int, slots: int, products: Array, slot: int) -> Any:
    """Six vectors: the products of six rows with 64 words from `first + slot` on. For compiled code only."""
    raise NotImplementedError


@overload(block_products, strict=False)
def _block_products(block: Any, count: Any, panel: Any, first: Any, slots: Any, products: Any) -> Any:
    def by_blas(block: Array, count: int, panel: Array, first: int, slots: int, products: Array) -> None:
        np.dot(block[:count], panel[first : first + slots].T, products[: count * slots].reshape(count, slots))

    return by_blas if panel.ndim == 2 else lambda block, count, panel, first, slots, products: None


@overload(tile_products, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _tile_products(block: Any, row: Any, panel: Any, first: Any, slots: Any, products: Any, slot: Any) -> Any:
    def from_blas(block: Array, row: int, panel: Array, first: int, slots: int, products: Array, slot: int) -> Any:
        at = row * slots + slot
        return (
            load(products, at, TILE), load(products, at + slots, TILE), load(products, at + 2 * slots, TILE),
            load(products, at + 3 * slots, TILE), load(products, at + 4 * slots, TILE), load(products, at + 5 * slots, TILE),
        )  # fmt: skip

    def summed(block: Array, row: int, panel: Array, first: int, slots: int, products: Array, slot: int) -> Any:
        width, depth = block.shape[1], panel.shape[3]
        a = b = c = d = e = f = full(0, TILE)
        for group in range(panel.shape[1]):
            at, words = row * width + group * depth, (first + slot) * width + group * depth * TILE
            a = _add_products(a, block, at, panel, words)
            b = _add_products(b, block, at + width, panel, words)
            c = _add_products(c, block, at + 2 * width, panel, words)
            d = _add_products(d, block, at + 3 * width, panel, words)
            e = _add_products(e, block, at + 4 * width, panel, words)
            f = _add_products(f, block, at + 5 * width, panel, words)
        return (
            _value(a, panel),
            _value(b, panel),
            _value(c, panel),
            _value(d, panel),
            _value(e, panel),
            _value(f, panel),
        )

    return from_blas if panel.ndim == 2 else summed


@intrinsic
def _add_products(_: Any, sums: Any, block: Any, at: Any, panel: Any, words: Any) -> Typed:
    """Add one float, or four bytes, of a row times the same dimensions of 64 words. Byte sums are int32 bits."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        element = I32 if panel.dtype == types.int8 else simd.F32
        wide = ir.VectorType(element, TILE)
        row = builder.load(simd.address(context, builder, block, args[1], args[2], element), align=1)
        columns = builder.load(simd.address(context, builder, panel, args[3], args[4], wide), align=1)
        operands = [builder.bitcast(args[0], wide), simd.broadcast(builder, row, TILE), columns]
        if element != I32:
            return simd.call(builder, f"llvm.fma.v{TILE}f32", wide, [*operands[1:], operands[0]])
        parts = []
        for start in range(0, TILE, LANES):
            registers = [simd.lanes(builder, v, v, range(start, start + LANES)) for v in operands]
            parts.append(simd.call(builder, "llvm.x86.avx512.vpdpbusd.512", registers[0].type, registers))
        return builder.bitcast(simd.joined(builder, parts), args[0].type)

    return Vector(TILE)(sums, block, types.intp, panel, types.intp), generate


@intrinsic
def _value(_: Any, sums: Any, panel: Any) -> Typed:
    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        if panel.dtype != types.int8:
            return args[0]
        return builder.sitofp(builder.bitcast(args[0], ir.VectorType(I32, TILE)), args[0].type)

    return sums(sums, panel), generate
