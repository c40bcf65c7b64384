"""The update of the mini-batch learner, compiled for the CPU."""

import numpy as np

from dlbench import Array
from dlbench.simd import (
    add_scaled,
    at,
    dot,
    kernel,
    lanes_of,
    load_first,
    rolled,
    routine,
    store,
    total,
    zero,
)

from .step_sizes import CAPPED_USE, LONGEST_STEP, OVERSHOOT, USE


@kernel
def descend(
    atoms: Array,
    sums: Array,
    signals: Array,
    known: Array,
    caps: Array,
    indices: Array,
    values: Array,
    positive: bool,
) -> tuple[Array, float]:
    """Take one damped step, and return the new atoms and the batch's capped squared error.

    `caps` holds the most energy that each signal counts for. The batch's squared coefficients are
    added to `sums`. `known` is empty, or else 1 where an entry counts and 0 where it does not. With
    `positive`, the atoms' negative entries become zero.
    """
    size, lanes, real = atoms.shape[1], lanes_of(atoms), atoms.dtype.type
    width = (size + lanes - 1) // lanes * lanes
    pulls, residual = np.zeros((len(atoms), width), real), np.zeros((1, width), real)
    use, error = np.zeros(len(atoms)), 0.0
    for row in range(len(signals)):
        squares = seen = zero(atoms)
        for column in range(0, size, lanes):
            rolled()
            part = load_first(signals, row, column, size - column)
            for k in range(values.shape[1]):
                rolled()
                atom = load_first(atoms, at(indices, row, k), column, size - column)
                part -= at(values, row, k) * atom
            if len(known):
                counted = load_first(known, row, column, size - column)
                part, seen = part * counted, seen + counted
            store(residual, 0, column, part)
            squares += part * part
        left, known_share = total(squares), total(seen) / size if len(known) else 1.0
        error += min(left, caps[row])
        weight = real(_weight(values, row, left, caps[row]))
        for k in range(values.shape[1]):
            rolled()
            place, share = at(indices, row, k), weight * at(values, row, k)
            add_scaled(pulls, place, share, residual, 0, width)
            square = np.float64(share) * at(values, row, k) * known_share
            use[place] += square
            sums[CAPPED_USE, place] += min(square, caps[row])
    moved = np.zeros_like(atoms)
    for j in range(len(atoms)):
        sums[USE, j] += use[j]
        rate = min(OVERSHOOT / sums[USE, j], LONGEST_STEP / use[j]) if use[j] > 0 else 0.0
        for column in range(size):
            residual[0, column] = at(atoms, j, column) + rate * at(pulls, j, column)
        for column in range(size if positive else 0):
            residual[0, column] = max(residual[0, column], 0)
        norm = np.sqrt(dot(residual, 0, residual, 0, size))
        if norm > 0:
            add_scaled(moved, j, real(1) / norm, residual, 0, size)
        else:
            moved[j] = atoms[j]
    return moved, error


@routine
def _weight(values: Array, row: int, left: float, cap: float) -> float:
    """Return the weight that scales a signal's energy down to `cap`, so no atom fits it alone.

    The largest coefficient is left out: an ordinary signal on top of one huge, known pattern is no
    outlier.
    """
    size, largest = np.float64(left), 0.0
    for k in range(values.shape[1]):
        rolled()
        square = np.float64(at(values, row, k)) ** 2
        size, largest = size + min(square, largest), max(square, largest)
    return cap / size if size > cap else 1.0
