"""Finding the patches that are nearest to a given one."""

import numpy as np

from dlbench import Array
from dlbench.simd import (
    at,
    exceeds,
    kernel,
    lanes_of,
    largest,
    load,
    load_tile,
    maximum,
    rolled,
    routine,
    store,
    total,
    zero,
)

WINDOW = 32, 64
"""The height and width, in positions, of the neighbourhood that is searched."""


@kernel
def find_group(
    image: Array,
    top: int,
    left: int,
    shape: tuple[int, int],
    positions: tuple[int, int],
    distances: Array,
    corners: Array,
) -> None:
    """Write the corners of the patches most like the one at (`top`, `left`) to `corners`.

    That patch comes first, and the last row of `corners` is scratch memory. At the borders the
    search window shifts inward. `image` must be padded to at least the window's full width.
    """
    y = min(max(top - WINDOW[0] // 2, 0), positions[0] - len(distances))
    x = max(min(left - WINDOW[1] // 2, positions[1] - WINDOW[1]), 0)
    for row in range(len(distances)):
        for column in range(0, WINDOW[1], 4 * lanes_of(image)):
            sums = load_tile(image, y + row, x + column) * 0
            for i in range(shape[0]):
                for j in range(shape[1]):
                    rolled()
                    gap = load_tile(image, y + row + i, x + column + j) - at(
                        image, top + i, left + j
                    )
                    sums += gap * gap
            store(distances, row, column, sums)
    if positions[1] < WINDOW[1]:
        outside = 2 * distances.max() + 1
        for row in range(len(distances)):
            for column in range(positions[1], WINDOW[1]):
                distances[row, column] = outside
    corners[0, 0] = (top - y) * WINDOW[1] + left - x
    _smallest(distances.reshape(1, distances.size), corners)
    for k in range(len(corners) - 1):
        corners[k, 0], corners[k, 1] = y + corners[k, 0] // WINDOW[1], x + corners[k, 0] % WINDOW[1]


@routine
def _smallest(line: Array, places: Array) -> None:
    """Write the positions of the smallest values in `line` to `places[1:-1, 0]`.

    It bisects on a threshold. `places[0, 0]` already holds the reference patch, which is skipped.
    """
    count, lanes, peak = len(places) - 1, lanes_of(line), zero(line)
    for start in range(0, line.size, lanes):
        peak = maximum(peak, load(line, 0, start))
    low, high, inside = line.dtype.type(0), largest(peak), line.size
    for _ in range(40):
        if inside == count or high <= 1.00001 * low:
            break
        middle = line.dtype.type(np.sqrt(low) * np.sqrt(high) if low > 0 else high / 8)
        above = zero(line)
        for start in range(0, line.size, lanes):
            above += exceeds(load(line, 0, start), middle)
        inside = line.size - int(total(above))
        low, high = (low, middle) if inside >= count else (middle, high)
    own, found = places[0, 0], 1
    sure = high if inside == count else low if low > 0 else line.dtype.type(-1)
    for floor, ceiling in (
        (line.dtype.type(-1), sure),
        (sure, high),
    ):  # the second round takes ties
        for start in range(0, line.size if found < count else 0, lanes):
            if total(exceeds(load(line, 0, start), ceiling)) < lanes:
                for place in range(start, start + lanes):
                    places[found, 0], value = place, at(line, 0, place)
                    found += (floor < value) & (value <= ceiling) & (place != own) & (found < count)
