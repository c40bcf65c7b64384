"""Products of sparse codes with dense matrices."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.simd.blocks import add_scaled, aligned, readable
from dlbench.kernels.simd.compiler import kernel
from dlbench.kernels.threads import map_batches

from .batches import batch_size


def decode(codes: Codes, atoms: Array, minuend: Array | None) -> Array:
    indices, values = readable(codes.indices, np.int32), readable(codes.values)
    atoms = readable(like(atoms, values))
    out = aligned((len(codes), atoms.shape[1]), values.dtype, np.empty)

    def work(rows: slice) -> None:
        out[rows] = 0 if minuend is None else minuend[rows]
        _add_atoms(out[rows], indices[rows], values[rows], atoms, minuend is not None)

    map_batches(work, len(codes), batch_size(len(codes), 32 * out.shape[1] * (values.shape[1] + 1)))
    return out


def correlate(codes: Codes, signals: Array) -> Array:
    indices, values = readable(codes.indices, np.int32), readable(codes.values)
    shape = codes.n_atoms, signals.shape[1]

    def partial(rows: slice) -> Array:
        sums = np.zeros(shape, values.dtype)
        _add_signals(sums, indices[rows], values[rows], readable(signals[rows], values.dtype))
        return sums

    # The split depends on the sizes alone, so the sum is the same on any number of threads.
    step = max(len(codes) // 16 + 1, 4 * codes.n_atoms, 2048)
    return sum(map_batches(partial, len(codes), step), np.zeros(shape, values.dtype))


def usage_gram(codes: Codes) -> Array:
    gram = np.zeros((codes.n_atoms, codes.n_atoms), codes.values.dtype)
    _add_pairs(gram, readable(codes.indices, np.int32), readable(codes.values))
    return gram


@kernel
def _add_pairs(gram: Array, indices: Array, values: Array) -> None:
    for row in range(len(values)):
        for k in range(values.shape[1]):
            line, value = gram[np.uintp(indices[row, k])], values[row, k]
            for other in range(values.shape[1]):
                line[np.uintp(indices[row, other])] += value * values[row, other]


@kernel
def _add_atoms(out: Array, indices: Array, values: Array, atoms: Array, subtract: bool) -> None:
    for row in range(len(out)):
        for k in range(values.shape[1]):
            if values[row, k] != 0:
                weight = -values[row, k] if subtract else values[row, k]
                add_scaled(out, row, weight, atoms, indices[row, k], out.shape[1])


@kernel
def _add_signals(sums: Array, indices: Array, values: Array, signals: Array) -> None:
    for row in range(len(signals)):
        for k in range(values.shape[1]):
            add_scaled(sums, indices[row, k], values[row, k], signals, row, sums.shape[1])
