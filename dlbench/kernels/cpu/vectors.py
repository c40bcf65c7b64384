"""Explicit SIMD values for Numba, whose own vectoriser misses searches and selection networks.

A vector is 64 bytes of floats and a tile is four vectors. LLVM splits both into whatever
registers the machine has. They take `+`, `-` and `*`, with each other or with a scalar.
Loads and stores address two-dimensional arrays with contiguous rows. They check bounds only under
NUMBA_BOUNDSCHECK=1, as Numba's own indexing does.

There are vectors of int32 too. To `*`, each int32 is a pair of int16, and the result is the inner
product of two pairs: one instruction does twice the work that it does on float32.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model

VECTOR_BYTES = 64
TILE_BYTES = 4 * VECTOR_BYTES


class Vector(types.Type):
    """The Numba type of `lanes` numbers."""

    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype, self.lanes = dtype, 8 * size // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _splat(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes)(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors of the result's type, with scalars repeated in every lane."""
    vector = signature.return_type
    return [
        value
        if isinstance(kind, Vector)
        else _splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _address(
    context: Any, builder: Any, signature: Any, values: Any, kind: Any, check: bool = True
) -> Any:
    """A pointer to a `kind` at the (array, row, column) that the arguments begin with."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
    if check and config.BOUNDSCHECK:
        rows, columns = cgutils.unpack_tuple(builder, array.shape)
        last = builder.add(column, column.type(getattr(kind, "lanes", 1) - 1))
        cgutils.do_boundscheck(context, builder, row, rows)
        # A vector may run on into the next row, but not past the last.
        flat = builder.add(builder.mul(row, columns), last)
        cgutils.do_boundscheck(context, builder, flat, builder.mul(rows, columns))
    start = builder.gep(cgutils.pointer_add(builder, array.data, offset), [column])
    return builder.bitcast(start, context.get_value_type(kind).as_pointer())


def _loader(size: int) -> Any:
    def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
        vector = Vector(array.dtype, size)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, vector), align=1)

        return vector(array, row, column), emit

    return intrinsic(load)


load = _loader(VECTOR_BYTES)
load_tile = _loader(TILE_BYTES)


@intrinsic
def load_first(typing: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    """As `load`, but only `count` items are read, and the other lanes are zero."""
    vector = Vector(array.dtype, VECTOR_BYTES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(32), vector.lanes)(list(range(vector.lanes)))
        limit = _splat(builder, context.cast(builder, values[3], count, types.int32), vector.lanes)
        zeros = context.get_constant_null(vector)
        address = _address(context, builder, signature, values, vector, check=False)
        arguments = [address, ir.IntType(32)(1), builder.icmp_signed("<", lanes, limit), zeros]
        return _call(builder, f"llvm.masked.load.{_suffix(zeros)}.p0", zeros.type, arguments)

    return vector(array, row, column, count), emit


@intrinsic
def at(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`, without the test for negative indices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, array.dtype))

    return array.dtype(array, row, column), emit


@intrinsic
def rolled(typing: Any) -> Any:
    """Keep the enclosing loop from being unrolled, whose set-up costs more than a short loop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=["convergent", "readnone"])

    return types.void(), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` from `array[row, column]` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values, vector), align=1)

    return types.void(array, row, column, vector), emit


@intrinsic
def transpose_square(
    typing: Any, source: Any, row: Any, column: Any, target: Any, to_row: Any, to_column: Any
) -> Any:
    """Copy a square, half a vector wide, from one place to another, transposed."""
    half = Vector(source.dtype, VECTOR_BYTES // 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def addresses(first: int) -> list[Any]:
            place, (array, top, left) = types.void(*signature.args[first:]), values[first:][:3]
            rows = (builder.add(top, top.type(i)) for i in range(half.lanes))
            return [_address(context, builder, place, (array, i, left), half) for i in rows]

        lines, n = [builder.load(address, align=1) for address in addresses(0)], half.lanes
        for bit in (1, 2, 4)[
            : n.bit_length() - 1
        ]:  # swap this bit of the row's and column's number
            lines = [
                builder.shuffle_vector(
                    lines[i & ~bit],
                    lines[i | bit],
                    ir.VectorType(ir.IntType(32), n)(
                        [(j & ~bit | i & bit) + n * bool(j & bit) for j in range(n)]
                    ),
                )
                for i in range(n)
            ]
        for line, address in zip(lines, addresses(3), strict=True):
            builder.store(line, address, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to bring the vector at `array[row, column]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, array.dtype, check=False)
        read, keep, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        arguments = [builder.bitcast(address, cgutils.voidptr_t), read, keep, data]
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.void(array, row, column), emit


@intrinsic
def lanes_of(typing: Any, array: Any) -> Any:
    """How many of the array's items fill a vector, as a compile-time constant."""
    lanes = Vector(array.dtype, VECTOR_BYTES).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, lanes)


@intrinsic
def zero(typing: Any, array: Any) -> Any:
    """A vector of zeros, of the array's item type."""
    vector = Vector(array.dtype, VECTOR_BYTES)
    return vector(array), lambda context, *_: context.get_constant_null(vector)


def _lanewise(build: Callable[[Any, Any, Any], Any]) -> Any:
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, *_operands(context, builder, signature, values))

        return (left if isinstance(left, Vector) else right)(left, right), emit

    return intrinsic(apply)


def _of_integers(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _suffix(vector: Any) -> str:
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def _multiply_pairs(builder: Any, left: Any, right: Any) -> Any:
    count = 2 * left.type.count
    short, long = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(x, short), long) for x in (left, right)))
    picks = (left.type(list(range(first, count, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, pick) for pick in picks))


def _define(on_floats: str, on_integers: Callable[[Any, Any, Any], Any], *operators: Any) -> None:
    def build(builder: Any, left: Any, right: Any) -> Any:
        if _of_integers(left):
            return on_integers(builder, left, right)
        return getattr(builder, on_floats)(left, right, flags=["contract"])

    apply = _lanewise(build)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's signature
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define("fadd", ir.IRBuilder.add, operator.add, operator.iadd)
_define("fsub", ir.IRBuilder.sub, operator.sub, operator.isub)
_define("fmul", _multiply_pairs, operator.mul, operator.imul)

exceeds = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type))


def _call(builder: Any, name: str, result: Any, arguments: list[Any], *flags: str) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=flags)


def _extreme(name: str) -> Any:
    def build(builder: Any, left: Any, right: Any) -> Any:
        kind, *flags = [f"s{name}"] if _of_integers(left) else [f"{name}num", "nnan", "nsz"]
        return _call(builder, f"llvm.{kind}.{_suffix(left)}", left.type, [left, right], *flags)

    return _lanewise(build)


maximum = _extreme("max")
minimum = _extreme("min")


def _reducer(on_floats: str, on_integers: str, *start: float) -> Any:
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            element, function = (
                values[0].type.element,
                f"llvm.vector.reduce.{{}}.{_suffix(values[0])}",
            )
            if _of_integers(values[0]):
                return _call(builder, function.format(on_integers), element, list(values))
            arguments, flags = [*map(element, start), *values], ("reassoc", "nnan", "nsz")
            return _call(builder, function.format(on_floats), element, arguments, *flags)

        return vector.dtype(vector), emit

    return intrinsic(reduce)


total = _reducer("fadd", "add", -0.0)
largest = _reducer("fmax", "smax")


def _tagged(builder: Any, vector: Vector, value: Any, tags: Any, mask: Any) -> Any:
    """The magnitudes of `value`, with `tags` in place of the low bits that `mask` covers."""
    magnitude = mask.type(2 ** (vector.dtype.bitwidth - 1) - 1)
    kept = _splat(builder, builder.and_(builder.not_(mask), magnitude), vector.lanes)
    bits = builder.and_(builder.bitcast(value, kept.type), kept)
    return builder.bitcast(builder.or_(bits, tags), value.type)


@intrinsic
def tag(typing: Any, vector: Any, position: Any, mask: Any) -> Any:
    """Magnitudes that remember `position` in their lowest bits, so that `maximum` finds it too.

    `mask` is one less than a power of two. Magnitudes that differ only in those bits count as
    equal, and the earlier position then ranks higher.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = types.Integer.from_bitwidth(vector.dtype.bitwidth)
        place, bits = (context.cast(builder, values[i], signature.args[i], word) for i in (1, 2))
        tags = _splat(builder, builder.sub(bits, place), vector.lanes)
        return _tagged(builder, vector, values[0], tags, bits)

    return vector(vector, position, mask), emit


@intrinsic
def tag_lanes(typing: Any, vector: Any) -> Any:
    """As `tag`, with each lane's own number as its position."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, mask = ir.IntType(vector.dtype.bitwidth), vector.lanes - 1
        tags = ir.VectorType(word, vector.lanes)([mask - lane for lane in range(vector.lanes)])
        return _tagged(builder, vector, values[0], tags, word(mask))

    return vector(vector), emit


@intrinsic
def position_of(typing: Any, scalar: Any, mask: Any) -> Any:
    """The position that a tagged magnitude remembers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = types.Integer.from_bitwidth(scalar.bitwidth)
        bits = builder.bitcast(values[0], context.get_value_type(word))
        wide = context.cast(builder, bits, word, types.intp)
        return builder.and_(builder.not_(wide), context.cast(builder, values[1], mask, types.intp))

    return types.intp(scalar, mask), emit


@intrinsic
def magnitudes(typing: Any, vector: Any) -> Any:
    """The absolute value of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, *more = ["abs", cgutils.false_bit] if _of_integers(values[0]) else ["fabs"]
        return _call(builder, f"llvm.{name}.{_suffix(values[0])}", values[0].type, [*values, *more])

    return vector(vector), emit


@intrinsic
def lanes_above(typing: Any, vector: Any, bound: Any) -> Any:
    """A set bit for each lane of a vector of integers that exceeds `bound`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bounds = _splat(
            builder, context.cast(builder, values[1], bound, vector.dtype), vector.lanes
        )
        bits = builder.bitcast(
            builder.icmp_signed(">", values[0], bounds), ir.IntType(vector.lanes)
        )
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, bound), emit


@intrinsic
def rounded(typing: Any, vector: Any) -> Any:
    """The nearest int16 to each lane. Only `store` takes the result."""
    short = Vector(types.int16, 2 * vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = _call(builder, f"llvm.rint.{_suffix(values[0])}", values[0].type, list(values))
        long = builder.fptosi(whole, ir.VectorType(ir.IntType(32), vector.lanes))
        return builder.trunc(long, context.get_value_type(short))

    return short(vector), emit
