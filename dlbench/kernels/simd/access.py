"""Loads and stores of vectors, in two-dimensional arrays with contiguous rows.

They check bounds only under NUMBA_BOUNDSCHECK=1, as Numba's own indexing does.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

from .vectors import TILE_BYTES, VECTOR_BYTES, Vector, call, joined, splat, suffix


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
"""`load(array, row, column)` returns the 64-byte vector that starts at `array[row, column]`."""

load_tile = _loader(TILE_BYTES)
"""`load_tile(array, row, column)` returns the four vectors from `array[row, column]` on, as one."""


@intrinsic
def zero_tile(typing: Any, array: Any) -> Any:
    """A tile of zeros, of the array's item type."""
    tile = Vector(array.dtype, TILE_BYTES)
    return tile(array), lambda context, *_: context.get_constant_null(tile)


@intrinsic
def outer_tile(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Return the tile of `vector` times each of the four items from `array[row, column]` on."""
    tile = Vector(array.dtype, TILE_BYTES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature, values, array.dtype)
        items = (builder.load(builder.gep(first, [ir.IntType(32)(i)])) for i in range(4))
        a, b, c, d = (splat(builder, item, vector.lanes) for item in items)
        half, whole = range(2 * vector.lanes), range(tile.lanes)
        weights = joined(builder, joined(builder, a, b, half), joined(builder, c, d, half), whole)
        copies = joined(builder, values[3], values[3], [lane % vector.lanes for lane in whole])
        return builder.fmul(weights, copies, flags=["contract"])

    return tile(array, row, column, vector), emit


@intrinsic
def load_first(typing: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    """Load `count` items from `array[row, column]` on into a vector whose other lanes are zero."""
    vector = Vector(array.dtype, VECTOR_BYTES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(32), vector.lanes)(list(range(vector.lanes)))
        limit = splat(builder, context.cast(builder, values[3], count, types.int32), vector.lanes)
        zeros = context.get_constant_null(vector)
        address = _address(context, builder, signature, values, vector, check=False)
        arguments = [address, ir.IntType(32)(1), builder.icmp_signed("<", lanes, limit), zeros]
        return call(builder, f"llvm.masked.load.{suffix(zeros)}.p0", zeros.type, arguments)

    return vector(array, row, column, count), emit


@intrinsic
def at(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Return `array[row, column]`, without Numba's test for negative indices. Any layout works."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if array.layout == "C":
            return builder.load(_address(context, builder, signature, values, array.dtype))
        place = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
        items = context.make_array(array)(context, builder, values[0])
        check = bool(config.BOUNDSCHECK)
        return builder.load(
            cgutils.get_item_pointer(context, builder, array, items, place, boundscheck=check)
        )

    return array.dtype(array, row, column), emit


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
    """Copy a square block, half a vector wide, from `source` to `target`, transposed."""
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
        call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.void(array, row, column), emit
