"""The compiled part of SeDiL's cost: the terms that sum over patches, and their gradient.

Patches and their dense codes are stored in blocks, of shape (n_blocks, rows, columns, lanes), with
one patch in each lane. A block's products then need no padding, and stay in the cache.
"""

import numpy as np

from dlbench import Array, primitives
from dlbench.simd import (
    at,
    dot,
    empty,
    kernel,
    lanes_of,
    load,
    multiply,
    multiply_wide,
    padded,
    readable,
    routine,
    total,
    zero,
    zeros,
)

PART_ITEMS = 1 << 17
"""The codes in each part of the work. It is fixed, so that sums do not depend on the threads."""
FACTORS = 8
"""So many numbers are multiplied, in float64, for each logarithm that is taken."""


def in_blocks(matrices: Array) -> Array:
    """Matrices of shape (n_patches, rows, columns) as blocks. Zeros fill the last one."""
    lanes = padded(1, matrices.dtype)
    filled = np.pad(matrices, [(0, -len(matrices) % lanes), (0, 0), (0, 0)])
    return filled.reshape(-1, lanes, *matrices.shape[1:]).transpose(0, 2, 3, 1).copy()


def _part_size(codes: Array) -> int:
    return max(PART_ITEMS // codes[0].size, 1)


def mean_terms(
    left: Array, right: Array, codes: Array, patches: Array, count: int, weight: float, rho: float
) -> tuple[float, list[Array]]:
    """The mean of |A^T X B - Y|^2 / 2 + weight g(X) over `count` patches, and its gradient."""
    factors = tuple(readable(x, codes.dtype) for x in (left, left.T, right, right.T))
    slopes = np.empty_like(codes)

    def part(blocks: slice) -> tuple[float, Array, Array]:
        arrays = codes[blocks], patches[blocks], slopes[blocks]
        return _terms(factors, *arrays, 1 / count, float(weight), float(rho))

    parts = primitives.map_batches(part, len(codes), _part_size(codes))
    cost, left_slope, right_slope = (np.sum(x, axis=0) / count for x in zip(*parts, strict=True))
    return float(cost), [left_slope.astype(left.dtype), right_slope.astype(left.dtype), slopes]


def combined(a: float, first: Array, b: float, second: Array) -> Array:
    """`a * first + b * second`, for two arrays of blocks, in one pass on all threads."""
    out, real = np.empty_like(first), first.dtype.type

    def part(blocks: slice) -> None:
        flat = (x[blocks].reshape(-1) for x in (first, second, out))
        _combine(real(a), real(b), *flat)

    primitives.map_batches(part, len(first), 4 * _part_size(first))
    return out


@kernel
def _combine(a: float, b: float, first: Array, second: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = a * first[i] + b * second[i]


@routine
def _add_penalty(
    codes: Array, slopes: Array, scale: float, weight: float, rho: float, products: Array
) -> float:
    """Return g of one row of codes. Add its weighted gradient to `slopes`, and scale those."""
    real, penalty = codes.dtype.type, 0.0
    pull, curve, share = real(2 * weight * rho), real(rho), real(scale)
    for first in range(0, len(codes), FACTORS):
        products[:] = 1
        for j in range(first, min(first + FACTORS, len(codes))):
            for lane in range(lanes_of(codes)):
                code = at(codes, j, lane)
                bent = real(1) + curve * code * code
                slopes[np.uintp(j), lane] = share * (at(slopes, j, lane) + pull * code / bent)
                products[lane] *= bent
        for lane in range(lanes_of(codes)):
            penalty += np.log(products[lane])
    return penalty


@kernel
def _terms(
    factors: tuple[Array, ...],
    codes: Array,
    patches: Array,
    slopes: Array,
    scale: float,
    weight: float,
    rho: float,
) -> tuple[float, Array, Array]:
    """The sums over some blocks: the cost, and its gradients for both factors.

    `factors` has A, its transpose, B, and its transpose. The gradient for the codes,
    times `scale`, is written to `slopes`.
    """
    left, left_t, right, right_t = factors
    (n_left, height), (n_right, width), lanes = left.shape, right.shape, lanes_of(codes)
    line = width * lanes
    half, back = empty((n_left, line), codes.dtype), empty((n_left, line), codes.dtype)
    errors, products = empty((height, line), codes.dtype), empty(lanes, np.float64)
    left_slope, right_slope = zeros(left.shape, np.float64), zeros(right.shape, np.float64)
    cost = 0.0
    for block in range(len(codes)):
        own, wanted = codes[block], patches[block].reshape(height, line)
        for i in range(n_left):
            multiply(right_t, own[i], 0, half[i].reshape(width, lanes), 0)  # X B
        multiply_wide(left_t, half, errors)
        for row in range(height):
            for column in range(line):
                errors[row, column] -= wanted[row, column]  # E = A^T X B - Y
            cost += dot(errors, row, errors, row, line) / 2
        multiply_wide(left, errors, back)  # A E
        for i in range(n_left):
            multiply(right, back[i].reshape(width, lanes), 0, slopes[block, i], 0)  # A E B^T
            cost += weight * _add_penalty(own[i], slopes[block, i], scale, weight, rho, products)
            for row in range(height):
                left_slope[i, row] += dot(half, i, errors, row, line)  # X B E^T
        rows = own.reshape(n_left, n_right * lanes)
        for j in range(n_right):
            for column in range(width):
                sums = zero(codes)
                for i in range(n_left):
                    sums += load(rows, i, j * lanes) * load(back, i, column * lanes)
                right_slope[j, column] += total(sums)  # X^T A E
    return cost, left_slope, right_slope
