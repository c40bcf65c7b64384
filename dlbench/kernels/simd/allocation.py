"""New arrays inside kernels. Unlike NumPy's, they start on a cache line, and compile at once."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.npydecl import parse_dtype
from numba.extending import intrinsic

from .vectors import VECTOR_BYTES


def _allocator(zeroed: bool) -> Any:
    def allocate(typing: Any, shape: Any, dtype: Any) -> Any:
        sides = list(shape) if isinstance(shape, types.BaseTuple) else [shape]
        if (item := parse_dtype(dtype)) is None:
            raise TypingError("The dtype must be NumPy's, such as np.float64.")
        kind = types.Array(item, len(sides), "C")

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = [values[0]] if sides == [shape] else cgutils.unpack_tuple(builder, values[0])
            lengths = [
                context.cast(builder, *x, types.intp) for x in zip(given, sides, strict=True)
            ]
            itemsize = context.get_abi_sizeof(context.get_data_type(kind.dtype))
            steps = [context.get_constant(types.intp, itemsize)]
            impossible = cgutils.false_bit
            for length in reversed(lengths):
                product = builder.smul_with_overflow(steps[0], length)
                step, overflowed = cgutils.unpack_tuple(builder, product, 2)
                negative = cgutils.is_neg_int(builder, length)
                impossible = builder.or_(impossible, builder.or_(overflowed, negative))
                steps.insert(0, step)
            with builder.if_then(impossible, likely=False):
                message = "An array's shape is negative, or too large."
                context.call_conv.return_user_exc(builder, ValueError, (message,))
            size, *strides = steps
            memory = context.nrt.meminfo_alloc_aligned(builder, size, VECTOR_BYTES)
            start = context.nrt.meminfo_data(builder, memory)
            if zeroed:
                cgutils.memset(builder, start, size, 0)
            array = context.make_array(kind)(context, builder)
            items = builder.bitcast(start, array.data.type)
            context.populate_array(
                array, data=items, shape=lengths, strides=strides, itemsize=itemsize, meminfo=memory
            )
            return array._getvalue()

        return kind(shape, dtype), emit

    return intrinsic(allocate)


zeros = _allocator(zeroed=True)
"""`zeros(shape, dtype)` returns a new array of zeros."""

empty = _allocator(zeroed=False)
"""`empty(shape, dtype)` returns a new array, whose items are not set."""
