"""Finding the patches that are nearest to a given one, in a flattened array."""

import numpy as np

from dlbench import Array
from dlbench.simd import (
    at,
    empty,
    exceeds,
    kernel,
    lanes_of,
    largest,
    load,
    maximum,
    rolled,
    routine,
    store,
    total,
    zero,
)

RUN = 16
"""A search window is made of runs of this many neighbouring positions, taken four at a time."""


@kernel
def find_groups(
    items: Array,
    taps: Array,
    runs: Array,
    outside: Array,
    origins: Array,
    owns: Array,
    groups: Array,
) -> None:
    """Write to each row of `groups` the corners of a reference patch and of those most like it.

    Patches are compared at `taps`, these distances from their corners. A search window starts at an
    entry of `origins`, and has `runs` at these distances from there. Positions are numbered along
    the runs: `owns` has those of the reference patches, and `outside` those that are in no window.
    """
    lanes = lanes_of(items)
    distances = empty((1, RUN * len(runs)), items.dtype)
    places = empty(groups.shape[1] + 1, np.intp)
    for number in range(len(origins)):
        origin, places[0] = origins[number], owns[number]
        corner = origin + runs[owns[number] // RUN] + owns[number] % RUN
        for run in range(0, len(runs), 4):
            for lane in range(0, RUN, lanes):
                a, b = origin + lane + runs[run], origin + lane + runs[run + 1]
                c, d = origin + lane + runs[run + 2], origin + lane + runs[run + 3]
                first, second, third, fourth = zero(items), zero(items), zero(items), zero(items)
                for step in taps:
                    rolled()
                    own = at(items, 0, corner + step)
                    gaps = load(items, 0, a + step) - own, load(items, 0, b + step) - own
                    more = load(items, 0, c + step) - own, load(items, 0, d + step) - own
                    first, second = first + gaps[0] * gaps[0], second + gaps[1] * gaps[1]
                    third, fourth = third + more[0] * more[0], fourth + more[1] * more[1]
                store(distances, 0, RUN * run + lane, first)
                store(distances, 0, RUN * (run + 1) + lane, second)
                store(distances, 0, RUN * (run + 2) + lane, third)
                store(distances, 0, RUN * (run + 3) + lane, fourth)
        if len(outside):
            far = 2 * _peak(distances) + 1
            for place in outside:
                distances[0, place] = far
        _smallest(distances, places)
        for k in range(groups.shape[1]):
            groups[number, k] = origin + runs[places[k] // RUN] + places[k] % RUN


@routine
def _peak(line: Array) -> float:
    peaks = zero(line)
    for start in range(0, line.size, lanes_of(line)):
        rolled()
        peaks = maximum(peaks, load(line, 0, start))
    return largest(peaks)


@routine
def _smallest(line: Array, places: Array) -> None:
    """Write the positions of the smallest values in `line` to `places[1:-1]`.

    It bisects on a threshold. `places[0]` already holds the reference patch, which is skipped.
    """
    count, lanes = len(places) - 1, lanes_of(line)
    low, high, inside = line.dtype.type(0), _peak(line), line.size
    for _ in range(40):
        if inside == count or high <= 1.00001 * low:
            break
        middle = line.dtype.type(np.sqrt(low) * np.sqrt(high) if low > 0 else high / 8)
        above = zero(line)
        for start in range(0, line.size, lanes):
            above += exceeds(load(line, 0, start), middle)
        inside = line.size - int(total(above))
        low, high = (low, middle) if inside >= count else (middle, high)
    own, found = places[0], 1
    sure = high if inside == count else low if low > 0 else line.dtype.type(-1)
    for floor, ceiling in (
        (line.dtype.type(-1), sure),
        (sure, high),
    ):  # the second round takes ties
        for start in range(0, line.size if found < count else 0, lanes):
            if total(exceeds(load(line, 0, start), ceiling)) < lanes:
                for place in range(start, start + lanes):
                    places[found], value = place, at(line, 0, place)
                    found += (floor < value) & (value <= ceiling) & (place != own) & (found < count)
