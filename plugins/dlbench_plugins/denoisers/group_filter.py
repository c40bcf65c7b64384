"""The compiled pass of the grouped denoiser: shrink similar patches together, and average.

Images here are in units of the noise's deviation. Shrinking along a group's principal axes is a
rational function of its covariance, so a Cholesky factor does it and no axis is ever computed.
"""

from typing import Any, NamedTuple

import numpy as np

from dlbench import Array, patches, primitives
from dlbench.simd import (
    at,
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
)

from .block_matching import WINDOW, find_group

BLOCK = 48, 96
"""Reference patches are taken in blocks of this many positions. Two blocks with a third between
them never write to the same pixel, so they can run at once, and in any order."""
SLACK = 32
"""Spare columns, since a row of a patch is moved as whole vectors."""


class Pass(NamedTuple):
    """The settings of one pass over the image."""

    side: int
    """The side of a patch, which is at most 16."""
    group: int
    """The number of patches in a group."""
    stride: int
    """The distance between reference patches, around which groups are formed."""
    across: bool
    """Whether the basis runs across the patches of a group, and not across a patch's pixels."""
    threshold: float
    """With r = threshold / (variance + threshold), an axis's gain is (1 - r)(1 - sharpness r)."""
    sharpness: float


def filter_groups(noisy: Array, guide: Array, search: Array, settings: Pass) -> Array:
    """Shrink each group of `noisy` in the principal axes of the same group of `guide`.

    Groups are the nearest patches in `search`.
    """
    from scipy.ndimage import correlate1d

    shape = min(settings.side, noisy.shape[0]), min(settings.side, noisy.shape[1])
    positions = noisy.shape[0] - shape[0] + 1, noisy.shape[1] - shape[1] + 1
    spare = [(0, 0), (0, SLACK + max(WINDOW[1] - positions[1], 0))]
    images = tuple(np.pad(image, spare) for image in (noisy, guide, search))
    sums, uses = np.zeros_like(images[0]), np.zeros_like(noisy)
    # The last block takes the remainder, so that a window shifted inward stays within its reach.
    down, along = (
        np.split(starts, np.searchsorted(starts, np.arange(size, n - reach // 2, size)))
        for n, size, reach in zip(positions, BLOCK, WINDOW, strict=True)
        for starts in [patches.grid(n, min(settings.stride, *shape))]
    )

    def run(blocks: list[tuple[Array, Array]]) -> None:
        def one(batch: slice) -> None:
            tops, lefts = blocks[batch.start]
            _filter(images, tops, lefts, shape, positions, settings, sums, uses)

        primitives.map_batches(one, len(blocks), 1)

    for i, j in np.ndindex(2, 2):
        run([(tops, lefts) for tops in down[i::2] for lefts in along[j::2]])
    for axis, side in enumerate(shape):  # from the uses of each corner to those of each pixel
        uses = correlate1d(uses, np.ones(side), axis, mode="constant", origin=(side - 1) // 2)
    return sums[:, : noisy.shape[1]] / uses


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
def _gather(image: Array, corners: Array, shape: tuple[int, int], out: Array, mean: Array) -> None:
    """The group's patches as rows, less their mean patch."""
    lanes, (height, width) = lanes_of(image), shape
    for k in range(len(out)):
        for i in range(height):  # each store runs past its row, and the next one overwrites that
            rolled()
            for j in range(0, width, lanes):
                rolled()
                store(out, k, i * width + j, load(image, corners[k, 0] + i, corners[k, 1] + j))
    for column in range(0, height * width, lanes):
        sums = zero(image)
        for k in range(len(out)):
            sums += load(out, k, column)
        sums *= 1 / len(out)
        store(mean, 0, column, sums)
        for k in range(len(out)):
            store(out, k, column, load(out, k, column) - sums)


@routine
def _scatter(
    group: Array, corners: Array, shape: tuple[int, int], inside: Array, sums: Array
) -> None:
    """Add the group's patches to the image. `inside` is 1 across a patch's width, and then 0."""
    for k in range(len(group)):
        top, left = corners[k, 0], corners[k, 1]
        for j in range(0, shape[1], lanes_of(sums)):
            for i in range(shape[0]):
                rolled()
                line = load(group, k, i * shape[1] + j) * load(inside, 0, j)
                store(sums, top + i, left + j, load(sums, top + i, left + j) + line)


@kernel
def _filter(
    images: Any,
    tops: Array,
    lefts: Array,
    shape: tuple[int, int],
    positions: tuple[int, int],
    settings: Pass,
    sums: Array,
    uses: Array,
) -> None:
    """Shrink the group of each reference patch at `tops` x `lefts`, and add it to `sums`.

    `uses` counts the patches that were added at each top left corner.
    """
    noisy, guide, search = images
    real, lanes, size = noisy.dtype, lanes_of(noisy), shape[0] * shape[1]
    distances = np.empty((min(WINDOW[0], positions[0]), WINDOW[1]), real)
    count = min(settings.group, len(distances) * min(WINDOW[1], positions[1]))
    order, other = (count, size) if settings.across else (size, count)
    corners, inverses = np.zeros((count + 1, 2), np.intp), np.empty(order, real)
    long, wide = (size + 63) // 64 * 64, (count + 63) // 64 * 64
    group, mean = np.zeros((count, long + 16), real), np.zeros((1, long), real)
    flipped, inside = np.zeros((size, wide), real), np.zeros((1, SLACK), real)
    inside[0, : shape[1]] = 1
    factor = np.zeros((order, wide if settings.across else long), real)
    given = group if settings.across else flipped
    once, twice = np.zeros(given.shape, real), np.zeros(given.shape, real)
    threshold = settings.threshold * other
    first, second = (
        real.type((1 + settings.sharpness) * threshold),
        real.type(settings.sharpness * threshold**2),
    )
    for top in tops:
        for left in lefts:
            find_group(search, top, left, shape, positions, distances, corners)
            _gather(guide, corners, shape, group, mean)
            if settings.across:
                transpose(group, 0, size, flipped, 0)
            for column in range(0, order, lanes):  # the upper triangle of the covariance
                rows = min(column + lanes, order)
                if settings.across:
                    multiply(group[:rows, :size], flipped, column, factor, column)
                else:
                    multiply(group[:, :rows].T, group, column, factor, column)
            trace = 0.0
            for i in range(order):
                trace += factor[i, i]
                for j in range(i // lanes * lanes):  # never read, but left alone it would overflow
                    factor[i, j] = 0
            # The floor keeps the solve stable, and errs toward removing less.
            _factorise(factor, max(threshold, 16 * np.finfo(real).eps * trace), inverses)
            _gather(noisy, corners, shape, group, mean)
            if not settings.across:
                transpose(group, 0, size, flipped, 0)
            _solve(factor, inverses, given, once, other)
            if second:
                _solve(factor, inverses, once, twice, other)
            for i in range(order):
                for column in range(0, other, lanes):
                    removed = first * load(once, i, column) - second * load(twice, i, column)
                    store(given, i, column, load(given, i, column) - removed)
            if not settings.across:
                transpose(flipped, 0, count, group, 0)
            for k in range(count):
                uses[corners[k, 0], corners[k, 1]] += 1
                for column in range(0, size, lanes):
                    store(group, k, column, load(group, k, column) + load(mean, 0, column))
            _scatter(group, corners, shape, inside, sums)
