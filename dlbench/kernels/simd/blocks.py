"""Padded blocks of memory, and the small matrix product that the kernels run on them.

The product is ours because the kernels call it on a few rows at a time, so that results are used
while still in cache. BLAS would repack the dictionary on each such call.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, precision

from .access import at, load, load_first, store, transpose_square
from .compiler import kernel, routine
from .vectors import FEATURES, VECTOR_BYTES, lanes_of, rolled, total, zero

ROWS = 6
"""Rows in one step of `multiply`: twelve AVX2 registers of sums, with four left for operands."""
MANY_REGISTERS = "+avx512f" in FEATURES
"""Whether the processor has the registers for `multiply_twice`."""


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(count: int, dtype: np.dtype[Any], size: int = VECTOR_BYTES) -> int:
    """Round `count` items of `dtype` up to a whole multiple of `size` bytes, in items."""
    return round_up(count, size // dtype.itemsize)


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any], allocate: Any = np.zeros) -> Array:
    """A new array that starts on a cache line, so that no vector straddles two."""
    memory = allocate(math.prod(shape) * dtype.itemsize + VECTOR_BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, _to_next_line(memory))


@kernel
def _to_next_line(memory: Array) -> Any:
    return -np.intp(memory.ctypes.data) % VECTOR_BYTES


def widened(matrix: Array, size: int = VECTOR_BYTES) -> Array:
    """Return an aligned copy of `matrix`, with rows zero-padded to a multiple of `size` bytes."""
    *rest, width = matrix.shape
    copy = aligned((*rest, padded(width, matrix.dtype, size)), matrix.dtype)
    copy[..., :width] = matrix
    return copy


def readable(array: Array, dtype: Any = None) -> Array:
    """Return a contiguous, read-only view or copy of `array`, in `dtype` or its working precision.

    Numba compiles a kernel again for each layout and write flag; this gives all inputs the same.
    """
    view = np.ascontiguousarray(array, dtype or precision(array))
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


@routine
def multiply(left: Array, right: Array, column: int, out: Array, out_column: int) -> None:
    """Compute one vector's width of the columns of `left @ right`.

    The columns start at `column` in `right`, and are written to `out` from `out_column` on.
    """
    last = len(left) - 1
    for i0 in range(0, len(left), ROWS):
        # Past the end, the last row is simply computed again.
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
        s0 = s1 = s2 = s3 = s4 = s5 = zero(right)
        for k in range(min(left.shape[1], len(right))):
            strip = load(right, k, column)
            s0 += at(left, i0, k) * strip
            s1 += at(left, i1, k) * strip
            s2 += at(left, i2, k) * strip
            s3 += at(left, i3, k) * strip
            s4 += at(left, i4, k) * strip
            s5 += at(left, i5, k) * strip
        store(out, i0, out_column, s0)
        store(out, i1, out_column, s1)
        store(out, i2, out_column, s2)
        store(out, i3, out_column, s3)
        store(out, i4, out_column, s4)
        store(out, i5, out_column, s5)


@routine
def multiply_twice(left: Array, first: Array, second: Array, out: Array, column: int) -> None:
    """As `multiply`, for two strips, whose products go side by side from `column` of `out`.

    With AVX-512, one strip has too few independent sums to keep both multipliers busy.
    """
    last, beside = len(left) - 1, column + lanes_of(out)
    for i0 in range(0, len(left), ROWS):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
        s0 = s1 = s2 = s3 = s4 = s5 = t0 = t1 = t2 = t3 = t4 = t5 = zero(first)
        for k in range(min(left.shape[1], len(first))):
            x, y = load(first, k, 0), load(second, k, 0)
            a0, a1, a2 = at(left, i0, k), at(left, i1, k), at(left, i2, k)
            a3, a4, a5 = at(left, i3, k), at(left, i4, k), at(left, i5, k)
            s0, t0, s1, t1 = s0 + a0 * x, t0 + a0 * y, s1 + a1 * x, t1 + a1 * y
            s2, t2, s3, t3 = s2 + a2 * x, t2 + a2 * y, s3 + a3 * x, t3 + a3 * y
            s4, t4, s5, t5 = s4 + a4 * x, t4 + a4 * y, s5 + a5 * x, t5 + a5 * y
        for row, s, t in (
            (i0, s0, t0),
            (i1, s1, t1),
            (i2, s2, t2),
            (i3, s3, t3),
            (i4, s4, t4),
            (i5, s5, t5),
        ):
            store(out, row, column, s)
            store(out, row, beside, t)


@routine
def multiply_wide(left: Array, right: Array, out: Array) -> None:
    """Write `left @ right` to `out`. Rows of `right` and `out` must be padded to whole vectors."""
    for column in range(0, right.shape[1], lanes_of(right)):
        multiply(left, right, column, out, column)


@routine
def dot(left: Array, i: int, right: Array, j: int, length: int) -> Any:
    """The inner product of the first `length` items of `left[i]` and `right[j]`."""
    lanes, column = lanes_of(left), 0
    sums = more = zero(left)
    while column + 2 * lanes <= length:
        rolled()
        sums += load(left, i, column) * load(right, j, column)
        more += load(left, i, column + lanes) * load(right, j, column + lanes)
        column += 2 * lanes
    while column < length:
        rolled()
        rest = length - column
        sums += load_first(left, i, column, rest) * load_first(right, j, column, rest)
        column += lanes
    return total(sums + more)


@routine
def transpose(source: Array, column: int, count: int, target: Array, to_column: int) -> None:
    """`target[:count, to_column:] = source[:, column : column + count].T`."""
    side, height = lanes_of(source) // 2, len(source)
    tall, wide = height - height % side, count - count % side
    for j in range(0, wide, side):
        for i in range(0, tall, side):
            transpose_square(source, i, column + j, target, j, to_column + i)
    for j in range(0 if tall < height else wide, count):
        for i in range(tall if j < wide else 0, height):
            rolled()
            target[j, np.uintp(to_column + i)] = at(source, i, column + j)


@routine
def add_scaled(target: Array, i: int, weight: Any, source: Array, j: int, length: int) -> None:
    """`target[i, :length] += weight * source[j, :length]`."""
    whole = length - length % lanes_of(target)
    for column in range(0, whole, lanes_of(target)):
        rolled()
        store(target, i, column, load(target, i, column) + weight * load(source, j, column))
    for column in range(whole, length):
        rolled()
        target[i, column] += weight * source[j, column]


@routine
def set_unit(target: Array, direction: Array) -> float:
    """Write the vector `direction` to `target` at unit norm, and return the norm that it had.

    A zero direction leaves `target` as it is. No scale of the direction can overflow.
    """
    peak, squares = 0.0, 0.0
    for value in direction:
        peak = max(peak, abs(np.float64(value)))
    if peak == 0:
        return 0.0
    for value in direction:
        squares += (value / peak) ** 2
    norm = peak * np.sqrt(squares)
    for i in range(len(direction)):
        target[i] = direction[i] / norm
    return norm
