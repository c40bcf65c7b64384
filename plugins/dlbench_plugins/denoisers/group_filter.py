"""The compiled filter of the grouped denoiser: shrink a group of patches along its principal axes.

Arrays here are flattened, and in units of the noise's deviation. The shrinkage is a rational
function of a group's covariance, so a Cholesky factor does it and no axis is ever computed.
"""

import numpy as np

from dlbench import Array
from dlbench.simd import (
    at,
    empty,
    kernel,
    lanes_of,
    load,
    load_tile,
    multiply,
    rolled,
    routine,
    store,
    transpose,
    zero,
    zeros,
)

LEAST_AXES = 2
"""Even a group that keeps no axis has about this many axes' worth of noise, in its mean."""


@routine
def _factorise(matrix: Array, shift: float, inverses: Array) -> None:
    """Overwrite the upper triangle of `matrix` with R, where R^T R = `matrix` + `shift` I.

    The diagonal of R is kept only as its reciprocals, in `inverses`.
    """
    tile = 4 * lanes_of(matrix)
    for i in range(len(matrix)):
        for column in range(i // tile * tile, matrix.shape[1], tile):
            line = load_tile(matrix, i, column)
            for j in range(i):
                rolled()
                line -= at(matrix, j, i) * load_tile(matrix, j, column)
            if column <= i:
                store(matrix, i, column, line)
                inverses[i] = 1 / np.sqrt(max(at(matrix, i, i), 0) + shift)
            store(matrix, i, column, line * inverses[i])


@routine
def _solve(factor: Array, inverses: Array, given: Array, rows: Array, width: int) -> None:
    """`rows` <- (R^T R)^-1 `given`, on the first `width` columns."""
    for column in range(0, width, 4 * lanes_of(rows)):
        for i in range(len(factor)):
            line = load_tile(given, i, column)
            for j in range(i):
                rolled()
                line -= at(factor, j, i) * load_tile(rows, j, column)
            store(rows, i, column, line * inverses[i])
        for i in range(len(factor) - 1, -1, -1):
            line = load_tile(rows, i, column)
            for j in range(len(factor) - 1, i, -1):  # the newest row comes last
                rolled()
                line -= at(factor, i, j) * load_tile(rows, j, column)
            store(rows, i, column, line * inverses[i])


@routine
def _gather(
    items: Array, corners: Array, lines: Array, width: int, out: Array, mean: Array
) -> None:
    """The group's patches as rows, less their mean patch."""
    lanes = lanes_of(items)
    for k in range(len(out)):
        for i in range(len(lines)):  # each store runs past its line, and the next overwrites that
            rolled()
            for j in range(0, width, lanes):
                rolled()
                store(out, k, i * width + j, load(items, 0, corners[k] + lines[i] + j))
    for column in range(0, len(lines) * width, lanes):
        sums = zero(items)
        for k in range(len(out)):
            sums += load(out, k, column)
        sums *= 1 / len(out)
        store(mean, 0, column, sums)
        for k in range(len(out)):
            store(out, k, column, load(out, k, column) - sums)


@routine
def _scatter(
    group: Array, corners: Array, lines: Array, width: int, inside: Array, share: float, sums: Array
) -> None:
    """Add `share` of each patch to `sums`. `inside` is 1 across a patch's width, and then 0."""
    for k in range(len(group)):
        for j in range(0, width, lanes_of(sums)):
            weights = share * load(inside, 0, j)
            for i in range(len(lines)):
                rolled()
                place = corners[k] + lines[i] + j
                line = load(group, k, i * width + j) * weights
                store(sums, 0, place, load(sums, 0, place) + line)


@kernel
def shrink_groups(
    noisy: Array,
    guide: Array,
    groups: Array,
    lines: Array,
    width: int,
    across: bool,
    threshold: float,
    sharpness: float,
    trust: float,
    shares: Array,
    sums: Array,
) -> None:
    """Shrink each group of `noisy` in the axes of the same group of `guide`, and add it to `sums`.

    A row of `groups` has the corners of its patches, each of which has `lines` of this `width`.
    `shares` has each group's weight in the sums. Unless `trust` is zero, they are set here.
    """
    real, lanes, size, count = noisy.dtype, lanes_of(noisy), len(lines) * width, groups.shape[1]
    order, other = (count, size) if across else (size, count)
    inverses = empty(order, real)
    long, wide = (size + 63) // 64 * 64, (count + 63) // 64 * 64
    group, mean = zeros((count, long + 16), real), zeros((1, long), real)
    flipped, inside = zeros((size, wide), real), zeros((1, width + 16), real)
    inside[0, :width] = 1
    factor = zeros((order, wide if across else long), real)
    given = group if across else flipped
    once, twice = zeros(given.shape, real), zeros(given.shape, real)
    shift = threshold * other
    first, second = real.type((1 + sharpness) * shift), real.type(sharpness * shift**2)
    for number in range(len(groups)):
        corners = groups[number]
        _gather(guide, corners, lines, width, group, mean)
        if across:
            transpose(group, 0, size, flipped, 0)
        for column in range(0, order, lanes):  # the upper triangle of the covariance
            rows = min(column + lanes, order)
            if across:
                multiply(group[:rows, :size], flipped, column, factor, column)
            else:
                multiply(group[:, :rows].T, group, column, factor, column)
        trace = 0.0
        for i in range(order):
            trace += factor[i, i]
            for j in range(i // lanes * lanes):  # never read, but left alone it would overflow
                factor[i, j] = 0
        # The floor keeps the solve stable, and errs toward removing less.
        _factorise(factor, max(shift, 16 * np.finfo(real).eps * trace), inverses)
        if trust:
            kept = 0.0  # about how many axes survive, each with its noise
            for i in range(order):
                kept += 1 - shift * inverses[i] * inverses[i]
            shares[number] = np.exp(-trust * np.log(max(kept, 0.0) + LEAST_AXES))
        _gather(noisy, corners, lines, width, group, mean)
        if not across:
            transpose(group, 0, size, flipped, 0)
        _solve(factor, inverses, given, once, other)
        if second:
            _solve(factor, inverses, once, twice, other)
        for i in range(order):
            for column in range(0, other, lanes):
                removed = first * load(once, i, column) - second * load(twice, i, column)
                store(given, i, column, load(given, i, column) - removed)
        if not across:
            transpose(flipped, 0, count, group, 0)
        for k in range(count):
            for column in range(0, size, lanes):
                store(group, k, column, load(group, k, column) + load(mean, 0, column))
        _scatter(group, corners, lines, width, inside, shares[number], sums)


@kernel
def count_uses(groups: Array, shares: Array, uses: Array) -> None:
    """Add each group's share to `uses`, at the corner of each of its patches."""
    for number in range(len(groups)):
        for k in range(groups.shape[1]):
            uses[groups[number, k]] += shares[number]
