"""Dot products of words with descriptors: the only part of the search that differs by processor.

Descriptors lie in tiles, one a lane, and six words by a tile are summed in registers. Where both sides are bytes, a
lane holds several, which one instruction multiplies and adds. Those sums are exact, so every processor gives the same.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pipeline import simd
from pipeline.arrays import Array
from pipeline.processor import FEATURES, WIDE
from pipeline.simd import I32, Typed

I16 = ir.IntType(16)


class Instruction(NamedTuple):
    """One that multiplies the integers in each 32-bit lane of two registers, and adds them up.

    Parameters
    ----------
    name, feature : for people, and for LLVM.
    intrinsic, lanes : LLVM's name for it, and the lanes of its registers.
    operand : the integers that it takes: four bytes to a lane, or two widened to 16 bits.
    centre : subtracted from the words, for an instruction that takes them as signed.
    """

    name: str
    feature: str
    intrinsic: str | None
    lanes: int
    operand: type[np.integer[Any]]
    centre: int


INSTRUCTIONS = (  # the fastest first
    Instruction("AVX-512 VNNI", "avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 16, np.uint8, 128),
    Instruction("AVX-VNNI", "avxvnni", "llvm.x86.avx512.vpdpbusd.256", 8, np.uint8, 128),
    Instruction("AVX2", "avx2", "llvm.x86.avx2.pmadd.wd", 8, np.int16, 128),
    Instruction("ARM dot product", "dotprod", "llvm.aarch64.neon.udot.v4i32.v16i8", 4, np.uint8, 0),
    Instruction("portable", "", None, 4, np.int16, 128),
)
INSTRUCTION = next(each for each in INSTRUCTIONS if each.feature in FEATURES or not each.feature)
# AVX2 multiplies bytes too, at twice the rate, but sums them in 16 bits. Sketches can be made small enough for that.
SMALL_BYTES = Instruction("AVX2", "avx2", "llvm.x86.avx2.pmadd.ub.sw", 8, np.uint8, 64)
FOR_SKETCHES = SMALL_BYTES if INSTRUCTION.name == SMALL_BYTES.name else INSTRUCTION
WORDS, TILE = 6, 64 if WIDE else 16  # as many sums as the registers hold


def packed(values: Array, instruction: Instruction = INSTRUCTION) -> Array:
    """Rows of whole numbers (n, d), as the instruction's operands, several to an int32."""
    operands = values.astype(instruction.operand, copy=False)
    spare = -values.shape[1] % (4 // operands.itemsize)
    return (np.pad(operands, ((0, 0), (0, spare))) if spare else operands).view(np.int32)


def may_overflow(words: Array) -> Array:
    """Which centred sketches (m, d) could pass 16 bits in either half of a lane, against any other sketch."""
    if FOR_SKETCHES is not SMALL_BYTES:
        return np.zeros(len(words), bool)
    halves = words.reshape(len(words), -1, 2, 2)
    most = np.maximum(halves.clip(0, None).sum((1, 3)), -halves.clip(None, 0).sum((1, 3))).max(1)
    return most * (2 * SMALL_BYTES.centre - 1) >= 2**15


@simd.generated
def six_products(_: Any, words: Any, six: Any, tiles: Any, tile: Any) -> Typed:
    """One tile's products with each of the `six` words, a tuple of indices: six vectors of floats. For compiled code.

    `words` is (words, elements) and `tiles` (tiles, elements, TILE), both float32 or both packed in int32.
    """
    return _six_products(INSTRUCTION, words, six, tiles)


@simd.generated
def six_sketch_products(_: Any, words: Any, six: Any, tiles: Any, tile: Any) -> Typed:
    """The same, of what is packed `FOR_SKETCHES`."""
    return _six_products(FOR_SKETCHES, words, six, tiles)


def _six_products(instruction: Instruction, words: Any, six: Any, tiles: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element, intp = context.get_data_type(tiles.dtype), args[3].type
        wide, width = ir.VectorType(element, TILE), context.make_array(words)(context, builder, args[0]).shape
        width = builder.extract_value(width, 1)
        rows = [
            simd.address(context, builder, words, args[0], builder.mul(word, width), element)
            for word in cgutils.unpack_tuple(builder, args[1])
        ]
        first_column = simd.address(
            context, builder, tiles, args[2], builder.mul(args[3], builder.mul(width, intp(TILE))), wide
        )
        summed = ir.VectorType(I16, 2 * TILE) if instruction is SMALL_BYTES else wide
        sums = [cgutils.alloca_once_value(builder, summed(None)) for _ in range(WORDS)]
        with cgutils.for_range(builder, width) as loop:
            column = builder.load(builder.gep(first_column, [loop.index]), align=1)
            for row, held in zip(rows, sums, strict=True):
                value = simd.broadcast(builder, builder.load(builder.gep(row, [loop.index])), TILE)
                builder.store(_add_products(builder, instruction, builder.load(held), column, value), held)
            body = builder.block
        _keep_rolled(builder.module, body.terminator)
        results = [_as_floats(builder, builder.load(held)) for held in sums]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(simd.Vector(TILE), WORDS)(words, six, tiles, types.intp), generate


def _keep_rolled(module: Any, branch: Any) -> None:
    """The sums fill the registers, so LLVM spills some if it unrolls their loop."""
    loop = ir.values.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
    branch.set_metadata("llvm.loop", loop)


def _registers(builder: Any, vector: Any, instruction: Instruction) -> list[Any]:
    each = vector.type.count * instruction.lanes // TILE
    return [simd.lanes(builder, vector, vector, range(at, at + each)) for at in range(0, vector.type.count, each)]


def _add_products(builder: Any, instruction: Instruction, sums: Any, column: Any, word: Any) -> Any:
    if sums.type.element == simd.F32:
        return simd.call(builder, f"llvm.fmuladd.v{TILE}f32", sums.type, [column, word, sums])
    registers = zip(*(_registers(builder, each, instruction) for each in (sums, column, word)), strict=True)
    return simd.joined(builder, [_multiply_and_add(builder, instruction, *each) for each in registers])


def _multiply_and_add(builder: Any, instruction: Instruction, sums: Any, descriptors: Any, word: Any) -> Any:
    name, bits = instruction.intrinsic, 8 * np.dtype(instruction.operand).itemsize
    if name and "vpdpbusd" in name:  # every LLVM takes its bytes as int32
        return simd.call(builder, name, sums.type, [sums, descriptors, word])
    count = instruction.lanes * 32 // bits
    pair = [builder.bitcast(each, ir.VectorType(ir.IntType(bits), count)) for each in (descriptors, word)]
    if name and "udot" in name:
        return simd.call(builder, name, sums.type, [sums, *pair])
    if name:
        return builder.add(sums, simd.call(builder, name, sums.type, pair))
    products = builder.mul(*(builder.sext(each, ir.VectorType(I32, count)) for each in pair))
    even, odd = (simd.lanes(builder, products, products, range(first, count, 2)) for first in (0, 1))
    return builder.add(sums, builder.add(even, odd))


def _as_floats(builder: Any, sums: Any) -> Any:
    if sums.type.element == I16:  # a product with ones adds each lane's halves
        halves = builder.bitcast(sums, ir.VectorType(I32, TILE))
        ones = halves.type([0x0001_0001] * TILE)
        sums = _add_products(builder, INSTRUCTION, halves.type(None), halves, ones)
    return builder.sitofp(sums, ir.VectorType(simd.F32, TILE)) if sums.type.element == I32 else sums
