"""Magnitudes that carry their position in their lowest bits, so one maximum is also an argmax."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .vectors import Vector, splat


def _tagged(builder: Any, vector: Vector, value: Any, tags: Any, mask: Any) -> Any:
    """The magnitudes of `value`, with `tags` in place of the low bits that `mask` covers."""
    magnitude = mask.type(2 ** (vector.dtype.bitwidth - 1) - 1)
    kept = splat(builder, builder.and_(builder.not_(mask), magnitude), vector.lanes)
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
        tags = splat(builder, builder.sub(bits, place), vector.lanes)
        return _tagged(builder, vector, values[0], tags, bits)

    return vector(vector, position, mask), emit


@intrinsic
def tag_lanes(typing: Any, vector: Any) -> Any:
    """Return the magnitudes of `vector`, each with its lane's number in its lowest bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, mask = ir.IntType(vector.dtype.bitwidth), vector.lanes - 1
        tags = ir.VectorType(word, vector.lanes)([mask - lane for lane in range(vector.lanes)])
        return _tagged(builder, vector, values[0], tags, word(mask))

    return vector(vector), emit


@intrinsic
def position_of(typing: Any, scalar: Any, mask: Any) -> Any:
    """Return the position that `tag` or `tag_lanes` stored in the `mask` bits of `scalar`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = types.Integer.from_bitwidth(scalar.bitwidth)
        bits = builder.bitcast(values[0], context.get_value_type(word))
        wide = context.cast(builder, bits, word, types.intp)
        return builder.and_(builder.not_(wide), context.cast(builder, values[1], mask, types.intp))

    return types.intp(scalar, mask), emit
