"""The update of the mini-batch learner, compiled for the CPU."""

import numpy as np

from dlbench import Array
from dlbench.primitives import map_batches
from dlbench.simd import (
    add_scaled,
    at,
    dot,
    kernel,
    lanes_of,
    load_first,
    padded,
    rolled,
    routine,
    store,
    total,
    zero,
    zeros,
)

from .step_sizes import CAPPED_USE, LONGEST_STEP, OVERSHOOT, USE

SHARED_WORK = 1 << 21
"""A step of more multiply-adds than this is shared among the threads."""
PART_BYTES = 1 << 18
"""A thread then takes this much of the signals, or of the atoms, at a time."""


def descend(
    atoms: Array,
    sums: Array,
    signals: Array,
    known: Array,
    caps: Array,
    indices: Array,
    values: Array,
    positive: bool,
) -> tuple[Array, Array]:
    """Take one damped step. Returns the new atoms, and each signal's squared error before it.

    `caps` holds the most energy that each signal counts for. The batch's squared coefficients are
    added to `sums`. `known` is empty, or else 1 where an entry counts and 0 where it does not. With
    `positive`, the atoms' negative entries become zero.
    """
    count, size = signals.shape
    residual = np.empty((count, padded(size, atoms.dtype)), atoms.dtype)
    weights, moved = np.empty(count, atoms.dtype), np.empty_like(atoms)
    errors, shares = np.empty((2, count))
    is_shared = values.size * size > SHARED_WORK
    step = max(PART_BYTES // atoms[0].nbytes, 16) if is_shared else count + len(atoms)

    def weigh(rows: slice) -> None:
        given = signals[rows], known[rows], caps[rows], indices[rows], values[rows]
        _weigh(atoms, *given, residual[rows], errors[rows], weights[rows], shares[rows])

    def move(own: slice) -> None:
        batch = residual, weights, shares, caps, indices, values
        _move(atoms[own], own.start, sums, *batch, positive, moved[own])

    map_batches(weigh, count, step)
    map_batches(move, len(atoms), max(step, len(atoms) * 8 // size))  # each part reads all codes
    return moved, errors


@kernel
def _weigh(
    atoms: Array,
    signals: Array,
    known: Array,
    caps: Array,
    indices: Array,
    values: Array,
    residual: Array,
    errors: Array,
    weights: Array,
    shares: Array,
) -> None:
    """Write each signal's residual, squared error and weight, and the share of it that is known."""
    size = atoms.shape[1]
    for row in range(len(signals)):
        squares = seen = zero(atoms)
        for column in range(0, size, lanes_of(atoms)):
            rolled()
            part = load_first(signals, row, column, size - column)
            for k in range(values.shape[1]):
                rolled()
                atom = load_first(atoms, at(indices, row, k), column, size - column)
                part -= at(values, row, k) * atom
            if len(known):
                counted = load_first(known, row, column, size - column)
                part, seen = part * counted, seen + counted
            store(residual, row, column, part)
            squares += part * part
        errors[row], shares[row] = total(squares), total(seen) / size if len(known) else 1.0
        weights[row] = _weight(values, row, errors[row], caps[row])


@kernel
def _move(
    atoms: Array,
    first: int,
    sums: Array,
    residual: Array,
    weights: Array,
    shares: Array,
    caps: Array,
    indices: Array,
    values: Array,
    positive: bool,
    moved: Array,
) -> None:
    """Move some of the atoms, of which the first has the number `first`."""
    size, width, real = atoms.shape[1], residual.shape[1], atoms.dtype.type
    pulls, use = zeros((len(atoms), width), real), zeros(len(atoms), np.float64)
    for row in range(len(residual)):
        for k in range(values.shape[1]):
            rolled()
            j = at(indices, row, k) - first
            if np.uintp(j) < np.uintp(len(atoms)):
                share = weights[row] * at(values, row, k)
                add_scaled(pulls, j, share, residual, row, width)
                square = np.float64(share) * at(values, row, k) * shares[row]
                use[j] += square
                sums[CAPPED_USE, first + j] += min(square, caps[row])
    for j in range(len(atoms)):
        sums[USE, first + j] += use[j]
        faded = sums[USE, first + j]
        rate = min(OVERSHOOT / faded, LONGEST_STEP / use[j]) if use[j] > 0 else 0.0
        atom, pull, out = atoms[j], pulls[j], moved[j]
        for column in range(size):
            pull[column] = atom[column] + rate * pull[column]
        for column in range(size if positive else 0):
            pull[column] = max(pull[column], 0)
        norm = np.sqrt(dot(pulls, j, pulls, j, size))
        factor = real(1) / norm
        for column in range(size):
            out[column] = factor * pull[column] if norm > 0 else atom[column]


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
