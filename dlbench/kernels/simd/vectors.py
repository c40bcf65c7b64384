"""Explicit SIMD values for Numba, whose own vectoriser misses searches and selection networks.

A vector is 64 bytes of floats and a tile is four vectors. LLVM splits both into whatever
registers the machine has. They take `+`, `-` and `*`, with each other or with a scalar.

There are vectors of int32 too. `*` treats each int32 as a pair of int16 and gives the inner product
of two pairs, so one instruction does twice the work that it does on float32. On vectors of int16 it
does four times the work: each is a pair of bytes, unsigned on the left and signed on the right.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64
TILE_BYTES = 4 * VECTOR_BYTES
"""The size in bytes of a tile, which is the four vectors that `load_tile` reads at once."""
FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
"""What the processor can do, as LLVM names it."""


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


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit the LLVM code for a vector that has `scalar` in each of its `lanes`."""
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes)(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors of the result's type, with scalars repeated in every lane."""
    vector = signature.return_type
    return [
        value
        if isinstance(kind, Vector)
        else splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(signature.args, values, strict=True)
    ]


@intrinsic
def rolled(typing: Any) -> Any:
    """Keep LLVM from unrolling the enclosing loop. On a short loop, unrolling costs time."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=["convergent", "readnone"])

    return types.void(), emit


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
    """Make an intrinsic of two operands, vectors or scalars, whose LLVM code `build` emits."""

    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, *_operands(context, builder, signature, values))

        return (left if isinstance(left, Vector) else right)(left, right), emit

    return intrinsic(apply)


def _of_integers(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def suffix(vector: Any) -> str:
    """Return the name of the vector's type in LLVM's intrinsics, such as "v16f32"."""
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def _multiply_pairs(builder: Any, left: Any, right: Any) -> Any:
    count, bits = 2 * left.type.count, left.type.element.width
    short, long = (ir.VectorType(ir.IntType(width), count) for width in (bits // 2, bits))
    left, right = builder.bitcast(left, short), builder.bitcast(right, short)
    if bits == 16 and "+avx2" in FEATURES:
        return _multiply_bytes_on_x86(builder, left, right)
    widen = builder.zext if bits == 16 else builder.sext
    products = builder.mul(widen(left, long), builder.sext(right, long))
    return builder.add(*(joined(builder, products, products, range(i, count, 2)) for i in (0, 1)))


def _multiply_bytes_on_x86(builder: Any, left: Any, right: Any) -> Any:
    """LLVM does not find this instruction itself, since it saturates where a pair overflows."""
    words = ir.IntType(16)
    if "+avx512bw" in FEATURES:
        name = "llvm.x86.avx512.pmaddubs.w.512"
        return call(builder, name, ir.VectorType(words, 32), [left, right])

    def half(lanes: range) -> Any:
        operands = [joined(builder, x, x, lanes) for x in (left, right)]
        return call(builder, "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(words, 16), operands)

    return joined(builder, half(range(32)), half(range(32, 64)), range(32))


def joined(builder: Any, first: Any, second: Any, chosen: Sequence[int]) -> Any:
    """The chosen lanes of two vectors that are laid end to end."""
    picks = ir.VectorType(ir.IntType(32), len(chosen))(list(chosen))
    return builder.shuffle_vector(first, second, picks)


def _define(on_floats: str, on_integers: Callable[[Any, Any, Any], Any], *operators: Any) -> None:
    """Overload `operators` for vectors, given the instruction for floats and for integers."""

    def build(builder: Any, left: Any, right: Any) -> Any:
        if _of_integers(left):
            return on_integers(builder, left, right)
        return getattr(builder, on_floats)(left, right, flags=["contract"])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_operands(context, builder, signature, values))

    def result_type(left: Any, right: Any) -> Vector | None:
        return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    for symbol in operators:
        type_callable(symbol)(lambda typing: result_type)
        for kinds in (Vector, Vector), (Vector, types.Any), (types.Any, Vector):
            lower_builtin(symbol, *kinds)(emit)


_define("fadd", ir.IRBuilder.add, operator.add, operator.iadd)
_define("fsub", ir.IRBuilder.sub, operator.sub, operator.isub)
_define("fmul", _multiply_pairs, operator.mul, operator.imul)

exceeds = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type))
"""`exceeds(a, b)` returns a vector of floats: 1 in each lane where `a > b`, and 0 elsewhere."""

divide = _lanewise(lambda builder, a, b: builder.fdiv(a, b))
"""`divide(a, b)` returns `a / b` in each lane."""


def _high_product(builder: Any, left: Any, right: Any) -> Any:
    long = ir.VectorType(ir.IntType(32), left.type.count)
    products = builder.mul(builder.sext(left, long), builder.sext(right, long))
    return builder.trunc(builder.lshr(products, long([16] * long.count)), left.type)


high_product = _lanewise(_high_product)
"""`high_product(a, b)` returns `a * b // 65536` in each lane, for vectors of int16."""


def _flip_signs(builder: Any, value: Any, signs: Any) -> Any:
    bits = 32 if isinstance(value.type.element, ir.FloatType) else 64
    words = ir.VectorType(ir.IntType(bits), value.type.count)
    flips = builder.and_(builder.bitcast(signs, words), words([-(2 ** (bits - 1))] * words.count))
    return builder.bitcast(builder.xor(builder.bitcast(value, words), flips), value.type)


times_sign = _lanewise(_flip_signs)
"""`times_sign(a, b)` returns `a` in each lane where `b` is positive, and `-a` where it is not."""


def call(builder: Any, name: str, result: Any, arguments: list[Any], *flags: str) -> Any:
    """Emit a call to the LLVM intrinsic `name`, with these fast-math `flags`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=flags)


def _extreme(name: str) -> Any:
    def build(builder: Any, left: Any, right: Any) -> Any:
        kind, *flags = [f"s{name}"] if _of_integers(left) else [f"{name}num", "nnan", "nsz"]
        return call(builder, f"llvm.{kind}.{suffix(left)}", left.type, [left, right], *flags)

    return _lanewise(build)


maximum = _extreme("max")
"""`maximum(a, b)` returns the larger value in each lane. Neither may hold NaN."""

minimum = _extreme("min")
"""`minimum(a, b)` returns the smaller value in each lane. Neither may hold NaN."""


def _reducer(on_floats: str, on_integers: str, *start: float) -> Any:
    """Make an intrinsic that reduces a vector to a scalar, by the named LLVM reductions."""

    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            element, function = (
                values[0].type.element,
                f"llvm.vector.reduce.{{}}.{suffix(values[0])}",
            )
            if _of_integers(values[0]):
                return call(builder, function.format(on_integers), element, list(values))
            arguments, flags = [*map(element, start), *values], ("reassoc", "nnan", "nsz")
            return call(builder, function.format(on_floats), element, arguments, *flags)

        return vector.dtype(vector), emit

    return intrinsic(reduce)


total = _reducer("fadd", "add", -0.0)
"""`total(vector)` returns the sum of the lanes, added in an unspecified order."""

largest = _reducer("fmax", "smax")
"""`largest(vector)` returns the largest of the lanes, none of which may be NaN."""


@intrinsic
def magnitudes(typing: Any, vector: Any) -> Any:
    """The absolute value of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, *more = ["abs", cgutils.false_bit] if _of_integers(values[0]) else ["fabs"]
        return call(builder, f"llvm.{name}.{suffix(values[0])}", values[0].type, [*values, *more])

    return vector(vector), emit


@intrinsic
def lanes_above(typing: Any, vector: Any, bound: Any) -> Any:
    """Return a bit mask of the lanes of the integer `vector` that exceed `bound`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bounds = splat(builder, context.cast(builder, values[1], bound, vector.dtype), vector.lanes)
        bits = builder.bitcast(
            builder.icmp_signed(">", values[0], bounds), ir.IntType(vector.lanes)
        )
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, bound), emit


@intrinsic
def as_floats(typing: Any, vector: Any) -> Any:
    """A vector of int32 as one of float32."""
    floats = Vector(types.float32, VECTOR_BYTES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(floats))

    return floats(vector), emit


@intrinsic
def rounded(typing: Any, vector: Any) -> Any:
    """The nearest int16 to each lane. Only `store` takes the result."""
    short = Vector(types.int16, 2 * vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = call(builder, f"llvm.rint.{suffix(values[0])}", values[0].type, list(values))
        long = builder.fptosi(whole, ir.VectorType(ir.IntType(32), vector.lanes))
        return builder.trunc(long, context.get_value_type(short))

    return short(vector), emit
