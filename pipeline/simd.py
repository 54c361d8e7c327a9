"""Fixed-width vectors for numba, which LLVM maps onto whatever registers the processor has.

Offsets count elements from the start of a C-contiguous array, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from pipeline.arrays import Array
from pipeline.compiling import inlined

LANES = 16
F32, I32 = ir.FloatType(), ir.IntType(32)
Typed = tuple[Any, Callable[..., Any]] | None

generated: Any = intrinsic(prefer_literal=True)


class Vector(types.Type):
    """numba's type for `width` float32 lanes."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(F32, vector.width))


def aligned(shape: tuple[int, ...], dtype: Any = np.float32, allocate: Any = np.zeros) -> Array:
    """An array that starts on a cache line: a load that straddles two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = allocate(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(length: int, multiple: int = LANES) -> int:
    """The length, rounded up to whole vectors."""
    return -(-length // multiple) * multiple


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, pointee: Any) -> Any:
    """LLVM: a pointer of this type to an array's element."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def broadcast(builder: Any, value: Any, width: int) -> Any:
    """LLVM: a number in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, width)(None), value, I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(I32, width)(None))


def lanes(builder: Any, first: Any, second: Any, chosen: range) -> Any:
    """LLVM: some lanes of two vectors put end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(chosen))(list(chosen)))


def joined(builder: Any, parts: list[Any]) -> Any:
    """LLVM: 2, 4, 8 or more vectors, end to end."""
    while len(parts) > 1:
        parts = [lanes(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def call(builder: Any, name: str, result: Any, arguments: list[Any], flags: tuple[str, ...] = ()) -> Any:
    """LLVM: call an intrinsic by its name."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


def _is_constant(width: Any) -> bool:
    return isinstance(width, types.IntegerLiteral)


def _read(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int) -> Any:
    stored = ir.VectorType(context.get_data_type(array_type.dtype), width)
    values = builder.load(address(context, builder, array_type, array, offset, stored), align=1)
    return builder.uitofp(values, ir.VectorType(F32, width)) if array_type.dtype == types.uint8 else values


@generated
def load(_: Any, array: Any, offset: Any, width: Any) -> Typed:
    """`width` consecutive float32 or uint8 elements, as floats."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _read(context, builder, array, args[0], args[1], width.literal_value)

    return (Vector(width.literal_value)(array, types.intp, width), generate) if _is_constant(width) else None


@generated
def load_grid(_: Any, array: Any, rows: Any, columns: Any, width: Any) -> Typed:
    """`width` elements at each sum of a row offset and a column offset, end to end."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        ys, xs = cgutils.unpack_tuple(builder, args[1]), cgutils.unpack_tuple(builder, args[2])
        offsets = [builder.add(y, x) for y in ys for x in xs]
        return joined(builder, [_read(context, builder, array, args[0], at, width.literal_value) for at in offsets])

    if not _is_constant(width):
        return None
    return Vector(len(rows) * len(columns) * width.literal_value)(array, rows, columns, width), generate


@generated
def store(_: Any, array: Any, offset: Any, vector: Any) -> Typed:
    """Write into a float32 array, or truncate into a uint8 one."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        values = args[2]
        if array.dtype == types.uint8:
            whole = builder.fptosi(values, ir.VectorType(I32, vector.width))
            values = builder.trunc(whole, ir.VectorType(ir.IntType(8), vector.width))
        builder.store(values, address(context, builder, array, args[0], args[1], values.type), align=1)

    return types.void(array, types.intp, vector), generate


@generated
def full(_: Any, value: Any, width: Any) -> Typed:
    """A number in each of `width` lanes."""

    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        return broadcast(builder, args[0], width.literal_value)

    return (Vector(width.literal_value)(types.float32, width), generate) if _is_constant(width) else None


def _generator(emit: Callable[..., Any], operands: tuple[Any, ...], result: Any = None) -> Typed:
    """Lane-wise code for operands of which some may be plain numbers."""
    vector = next(operand for operand in operands if isinstance(operand, Vector))

    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        return emit(builder, *(broadcast(builder, a, vector.width) if a.type == F32 else a for a in args))

    return (result or vector)(*(o if isinstance(o, Vector) else types.float32 for o in operands)), generate


def _lanewise(emit: Callable[[Any, Any, Any], Any], result: Any = None) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Typed:
        return _generator(emit, (left, right), result)

    return operation


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(comparison, a, b), yes, no)


def _mask(comparison: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(comparison, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _lanewise(emit, types.int64)


minimum = _lanewise(lambda builder, a, b: _choice("<")(builder, a, b, a, b))
maximum = _lanewise(lambda builder, a, b: _choice(">")(builder, a, b, a, b))
at_most = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<=", a, b), a.type))  # 1.0 or 0.0
lanes_at_most, lanes_below = _mask("<="), _mask("<")  # one bit a lane


@generated
def if_below(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Typed:
    """`yes` in the lanes where a < b, and `no` elsewhere."""
    return _generator(_choice("<"), (a, b, yes, no))


@generated
def if_equal(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Typed:
    """`yes` in the lanes where a == b, and `no` elsewhere."""
    return _generator(_choice("=="), (a, b, yes, no))


def _define_operator(symbol: Any, instruction: str) -> None:
    operation = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    @overload(symbol, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if isinstance(left, Vector) or isinstance(right, Vector) else None


for _symbol, _name in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define_operator(_symbol, _name)


def _unary(name: str, reduces: bool = False, start: tuple[Any, ...] = (), flags: tuple[str, ...] = ()) -> Any:
    @intrinsic
    def operation(_: Any, vector: Any) -> Typed:
        def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
            result = F32 if reduces else args[0].type
            return call(builder, f"llvm.{name}.v{vector.width}f32", result, [*start, args[0]], flags)

        return (types.float32 if reduces else vector)(vector), generate

    return operation


absolute = _unary("fabs")
root = _unary("sqrt")
total = _unary("vector.reduce.fadd", reduces=True, start=(F32(-0.0),), flags=("reassoc",))
highest = _unary("vector.reduce.fmax", reduces=True, flags=("nnan", "nsz"))


@generated
def prefetch(_: Any, array: Any, offset: Any) -> Typed:
    """Start to fetch the cache line of an element that will soon be read."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        line = address(context, builder, array, args[0], args[1], ir.IntType(8))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, I32(0), I32(3), I32(1)])

    return types.void(array, types.intp), generate


@generated
def first_lane(_: Any, mask: Any) -> Typed:
    """The lowest set bit of a non-zero mask. `mask &= mask - 1` clears it."""

    def generate(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@inlined
def squared_distance(left: Array, i: int, right: Array, j: int) -> Any:
    """Between row i of one matrix and row j of another."""
    width = left.shape[1]
    whole, sums = width - width % LANES, full(0, LANES)
    for d in range(0, whole, LANES):
        gap = load(left, i * width + d, LANES) - load(right, j * width + d, LANES)
        sums = sums + gap * gap
    result = total(sums)
    for d in range(whole, width):
        rest = np.float32(left[i, d]) - np.float32(right[j, d])
        result += rest * rest
    return result
