"""Unit atoms, laid out for products with many signals, and their Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.cpu.batches import BATCH_WORK, batch_size
from dlbench.kernels.simd.access import load, store
from dlbench.kernels.simd.allocation import empty
from dlbench.kernels.simd.blocks import (
    MANY_REGISTERS,
    aligned,
    dot,
    multiply,
    multiply_twice,
    padded,
    readable,
    transpose,
)
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.vectors import TILE_BYTES, VECTOR_BYTES, lanes_of
from dlbench.kernels.threads import map_batches, use_threads


@routine
def inverse_root(energy: Any) -> Any:
    """Return 1 / sqrt(energy), or zero if `energy` is zero or has underflowed."""
    real = type(energy)
    return real(1) / np.sqrt(energy) if energy >= np.finfo(real).tiny else real(0)


@routine
def unit_factor(atoms: Array, atom: int) -> float:
    """Return the factor that scales `atoms[atom]` to unit norm, or zero for a zero atom."""
    return inverse_root(dot(atoms, atom, atoms, atom, atoms.shape[1]))


def normalised(atoms: Array, signals: Array) -> tuple[Array, Array]:
    """Return `atoms` at unit norm in the precision of `signals`, and each atom's scale factor."""
    atoms = readable(like(atoms, signals))
    unit, factors = np.empty_like(atoms), np.empty(len(atoms), atoms.dtype)
    _normalise(atoms, unit, factors)
    return unit, factors


@kernel
def _normalise(atoms: Array, unit: Array, factors: Array) -> None:
    for i in range(len(atoms)):
        factor = factors[i] = unit_factor(atoms, i)
        for column in range(atoms.shape[1]):
            unit[i, column] = atoms[i, column] * factor


def panels(atoms: Array) -> Array:
    """The transpose of `atoms`, cut into strips one vector wide: (n_strips, n_features, lanes)."""
    lanes = VECTOR_BYTES // atoms.itemsize
    strips = aligned((-(-len(atoms) // lanes), atoms.shape[1], lanes), atoms.dtype)
    _fill_panels(atoms, strips)
    return strips


@kernel
def _fill_panels(atoms: Array, strips: Array) -> None:
    lanes = lanes_of(atoms)
    for strip in range(len(strips)):
        transpose(atoms[strip * lanes : (strip + 1) * lanes], 0, atoms.shape[1], strips[strip], 0)


def unit_panels(atoms: Array) -> tuple[Array, Array]:
    """The `panels` of the atoms at unit norm, and the factors that took them there.

    It reads the atoms once, on all threads, since a few signals take no longer than this.
    """
    lanes = VECTOR_BYTES // atoms.itemsize
    strips = aligned((-(-len(atoms) // lanes), atoms.shape[1], lanes), atoms.dtype, np.empty)
    factors = np.empty(len(atoms), atoms.dtype)

    def fill(batch: slice) -> None:
        rows = slice(batch.start * lanes, batch.stop * lanes)
        _fill_unit_panels(atoms[rows], factors[rows], strips[batch])

    map_batches(fill, len(strips), batch_size(len(strips), 16 * VECTOR_BYTES * atoms.shape[1]))
    return strips, factors


@kernel
def _fill_unit_panels(atoms: Array, factors: Array, strips: Array) -> None:
    lanes = lanes_of(atoms)
    scales = empty((1, lanes), atoms.dtype)
    for strip in range(len(strips)):
        members, out = atoms[strip * lanes : (strip + 1) * lanes], strips[strip]
        if len(members) < lanes:
            out[:] = 0
        scales[:] = 0
        for i in range(len(members)):
            scales[0, i] = factors[strip * lanes + i] = unit_factor(members, i)
        transpose(members, 0, atoms.shape[1], out, 0)
        for row in range(len(out)):
            store(out, row, 0, load(out, row, 0) * load(scales, 0, 0))


@routine
def multiply_panels(left: Array, strips: Array, out: Array) -> None:
    """Write `left @ atoms.T` to `out`, where `strips` is `panels(atoms)`."""
    lanes, paired = lanes_of(strips), 0
    if MANY_REGISTERS:
        paired = len(strips) - len(strips) % 2
        for strip in range(0, paired, 2):
            multiply_twice(left, strips[strip], strips[strip + 1], out, strip * lanes)
    for strip in range(paired, len(strips)):
        multiply(left, strips[strip], 0, out, strip * lanes)


def gram_matrix(atoms: Array, strips: Array) -> Array:
    """`atoms @ atoms.T` on all threads, padded to whole tiles; `strips` is `panels(atoms)`."""
    # The spare vector keeps rows from lying a power of two apart, where they share cache sets.
    width = padded(len(atoms), atoms.dtype, TILE_BYTES) + strips.shape[2]
    gram = aligned((len(atoms), width), atoms.dtype, np.empty)
    # Each thread fills a band of rows, whose height is a multiple of the vector width and of the
    # rows in a step of `multiply`. Taller bands read the atoms fewer times.
    step = 3 * strips.shape[2] * min(gram[0].nbytes // 4096 + 1, atoms.itemsize)
    with use_threads(None if len(atoms) * atoms.size > 2 * BATCH_WORK[0] else 1):
        map_batches(lambda rows: _fill_gram(atoms[rows], rows.start, strips, gram), len(gram), step)
    return gram


@kernel
def _fill_gram(band: Array, top: int, strips: Array, gram: Array) -> None:
    """Fill a band of rows. Where a copy is cheaper than a product, mirror it into later rows."""
    lanes, out = lanes_of(band), gram[top : top + len(band)]
    mirrored = band.shape[1] > 2 * lanes
    out[:, len(strips) * lanes :] = 0
    for first in range(top if mirrored else 0, len(gram), lanes):
        multiply(band, strips[first // lanes], 0, out, first)
        if mirrored and first >= top + len(band):
            transpose(out, first, min(lanes, len(gram) - first), gram[first:], top)
