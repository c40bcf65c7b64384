"""The compiled pairwise AK-SVD update: equations 9 to 12 of Irofti and Dumitrescu (2019).

Each coefficient belongs to a pair of atoms, one from each factor. While one factor is updated, the
residual is needed only along the fixed factor's atoms that each patch uses. So no residual is
stored. Each coefficient keeps the patch times its fixed atom, or partner, which is one short
vector, and the other pairs' contributions are subtracted through the fixed factor's Gram matrix.
"""

from typing import Any

import numpy as np

from dlbench import Array, Codes, Separable, primitives
from dlbench.simd import (
    Users,
    aligned,
    at,
    dot,
    empty,
    fetch_ahead,
    index_users,
    kernel,
    lanes_of,
    load,
    multiply_wide,
    on_parts,
    part_size,
    prefetch,
    rolled,
    routine,
    set_unit,
    store,
    widened,
)

AHEAD = 16


def lines_of(patches: Array) -> list[Array]:
    """For each axis of a patch, all lines along it as rows, padded to whole vectors."""
    turned = (widened(np.moveaxis(patches, axis, -1)) for axis in range(1, patches.ndim))
    return [lines.reshape(-1, lines.shape[-1]) for lines in turned]


def update(lines: list[Array], factors: list[Array], codes: Codes) -> tuple[list[Array], Codes]:
    """Update each factor in turn. Return them and the new codes, whose error is no larger.

    In a volume, the fixed factor is the Kronecker product of the other two.
    """
    factors, values, rest = list(factors), codes.values.copy(), codes.indices
    places: list[Array] = []  # each coefficient's atom in each factor
    for factor in factors[:0:-1]:
        quotient = rest // np.int32(len(factor))
        places.insert(0, rest - quotient * np.int32(len(factor)))
        rest = quotient
    places.insert(0, rest)
    for axis, own in enumerate(places):
        first, *second = (other for other in range(len(factors)) if other != axis)
        fixed, partners = factors[first], places[first]
        for other in second:
            fixed = Separable(fixed, factors[other]).atoms
            partners = partners * np.int32(len(factors[other])) + places[other]
        factors[axis] = _sweep(lines[axis], factors[axis], fixed, own, partners, values)
    return factors, Codes(codes.indices, values, codes.n_atoms)


def _sweep(
    lines: Array, moving: Array, fixed: Array, own: Array, other: Array, values: Array
) -> Array:
    """Refit each atom of `moving` and its coefficients in turn, and return the new factor.

    `own` and `other` hold each coefficient's atom in `moving` and in `fixed`. `values` changes in
    place.
    """
    atoms, gram = widened(moving), np.einsum("ip,jp->ij", fixed, fixed)
    partners = widened(fixed)
    size = len(lines) // len(values)

    def prepare(rows: slice) -> tuple[Array, ...]:
        users = index_users(own[rows], values[rows], len(atoms))
        seen = aligned((values[rows].size, atoms.shape[1]), atoms.dtype, np.empty)
        _project(lines[rows.start * size : rows.stop * size], partners, other[rows], seen)
        wanted = np.empty((np.diff(users.starts).max(), atoms.shape[1]), atoms.dtype)
        return seen, wanted, own[rows], other[rows], values[rows], *users

    # The patches are split into parts that run in parallel and synchronise once for each atom.
    parts = primitives.map_batches(prepare, len(values), part_size(values, len(atoms)))
    sums = aligned((len(parts), 1, atoms.shape[1]), atoms.dtype)
    for atom in range(len(atoms) + 1):
        on_parts(_visit, (atom, atoms, gram), sums, parts)
        if atom < len(atoms):
            _refit(atoms[atom], sums)
    return atoms[:, : moving.shape[1]].copy()


@kernel
def _project(lines: Array, fixed: Array, other: Array, seen: Array) -> None:
    """Write to `seen`, for each coefficient, its patch times its atom of the fixed factor."""
    width, size = other.shape[1], len(lines) // len(other)
    partners = empty((width, fixed.shape[1]), fixed.dtype)
    for patch in range(len(other)):
        for slot in range(width):
            for column in range(0, fixed.shape[1], lanes_of(fixed)):
                rolled()
                store(partners, slot, column, load(fixed, at(other, patch, slot), column))
        multiply_wide(partners[:, :size], lines[patch * size :], seen[patch * width :])


@kernel
def _refit(atom: Array, sums: Array) -> None:
    """Set `atom` to the normalised total of the parts' `sums`. An unused atom stays as it is."""
    set_unit(atom, sums[:, 0].astype(np.float64).sum(axis=0))


@kernel
def _visit(
    atom: int,
    atoms: Array,
    gram: Array,
    target: Array,
    seen: Array,
    wanted: Array,
    own: Array,
    other: Array,
    values: Array,
    *index: Any,
) -> None:
    """Refit one part's coefficients of `atom - 1`, then sum its update of `atom` in `target`."""
    users, width, size = Users(*index), values.shape[1], atoms.shape[1]
    system = empty((width, width + 1), np.float64)
    entry = first = users.starts[max(atom - 1, 0)]
    while entry < users.starts[atom]:
        fetch_ahead(values, users, entry)
        patch, count = users.signals[entry], 0
        while entry + count < users.starts[atom] and users.signals[entry + count] == patch:
            system[count, width] = dot(wanted, entry + count - first, atoms, atom - 1, size)
            count += 1
        if count == 1:
            values[patch, users.slots[entry]] = system[0, width]
        else:
            _solve(system, gram, other[patch], values[patch], users.slots[entry : entry + count])
        entry += count
    if atom == len(atoms):
        return
    # With the atom at zero, taking off every pair leaves R_k, which still holds its share.
    rest, first, last = atoms.copy(), users.starts[atom], users.starts[atom + 1]
    rest[atom], target[:] = 0, 0
    for entry in range(first, last):
        patch, slot, later = users.signals[entry], users.slots[entry], min(entry + AHEAD, last - 1)
        prefetch(seen, users.signals[later] * width + users.slots[later], 0)
        prefetch(values, users.signals[later], 0)
        prefetch(own, users.signals[later], 0)
        prefetch(other, users.signals[later], 0)
        partner = at(other, patch, slot)
        for column in range(0, size, lanes_of(atoms)):
            rolled()
            line = load(seen, patch * width + slot, column)
            for k in range(width):
                rolled()
                share = at(values, patch, k) * at(gram, partner, at(other, patch, k))
                line -= share * load(rest, at(own, patch, k), column)
            store(wanted, entry - first, column, line)
            store(target, 0, column, load(target, 0, column) + at(values, patch, slot) * line)


@routine
def _solve(system: Array, gram: Array, other: Array, values: Array, slots: Array) -> None:
    """Least squares for the coefficients of one atom with its several partners in one patch.

    It solves for the change, so a partner that has become dependent simply keeps its value.
    """
    count, side = len(slots), system.shape[1] - 1
    for i in range(count):
        for j in range(count):
            rolled()
            system[i, j] = gram[other[slots[i]], other[slots[j]]]
            system[i, side] -= system[i, j] * values[slots[j]]
    for i in range(count):
        inverse = 1 / system[i, i] if system[i, i] > 64 * np.finfo(gram.dtype).eps else 0.0
        system[i, i] = inverse
        for below in range(i + 1, count):
            ratio = system[below, i] * inverse
            system[below, side] -= ratio * system[i, side]
            for j in range(i + 1, count):
                rolled()
                system[below, j] -= ratio * system[i, j]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            rolled()
            system[i, side] -= system[i, j] * system[j, side]
        system[i, side] *= system[i, i]
        values[slots[i]] += system[i, side]
