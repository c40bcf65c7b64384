"""Dense coding by any rule, sign and mask: preparing the atoms, and sharing out the signals."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dlbench.kernels import ranges
from dlbench.kernels.arrays import Array, like, precision
from dlbench.kernels.codes import Codes
from dlbench.kernels.cpu.batches import batch_size
from dlbench.kernels.recoding import PIECE_ITEMS
from dlbench.kernels.rounding import EXACT
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import readable
from dlbench.kernels.simd.compiler import kernel
from dlbench.kernels.simd.vectors import lanes_of
from dlbench.kernels.threads import map_batches

from . import route_costs
from .active_set import DOUBTFUL, FULL, LARS, LASSO, OLS, OMP, STUCK, THRESHOLD, Atoms, Request
from .block_loop import code_blocks
from .gram_matrix import gram_matrix, normalised, unit_panels

RULES = {"threshold": THRESHOLD, "omp": OMP, "ols": OLS, "lasso": LASSO, "lars": LARS}

FIRST_ROOM = 48
"""Codes of unknown length get room for at least this many atoms. Longer ones start again."""
PROBES = 6
"""Signals that are coded first, to learn how long their codes are."""
_ALL_KNOWN = readable(np.empty((0, 0), bool), bool)


def code(
    signals: Array,
    atoms: Array,
    rule: str,
    sparsity: int | None,
    tolerance: float | None,
    penalty: float,
    positive: bool,
    mask: Array | None,
    ridge: float,
) -> Codes:
    """Code the signals. Those for which float32 has too few digits are coded again in float64."""
    atoms = readable(like(atoms, signals))
    # While atoms replace each other on the lasso's path, the support can be longer than the rank.
    most = min(len(atoms) if rule == "lasso" else min(atoms.shape), sparsity or len(atoms))
    request = Request(RULES[rule], most, tolerance or 0.0, penalty, positive, ridge, 0.0)
    has_fixed_length = sparsity is not None and tolerance is None and not penalty
    codes, statuses = _Job(atoms, request, mask is not None, has_fixed_length).run(signals, mask)
    if precision(signals).itemsize == 8 or statuses.max(initial=0) < DOUBTFUL:
        return _unless_stuck(codes, statuses, request)
    wide = atoms.astype(np.float64)
    wide[np.einsum("ij,ij->i", wide, wide) < np.finfo(np.float32).tiny] = 0  # as in float32
    request = request._replace(rounding=EXACT * float(np.finfo(np.float32).eps))
    job, again = (
        _Job(readable(wide), request, mask is not None, has_fixed_length),
        np.flatnonzero(statuses >= DOUBTFUL),
    )
    step = max(PIECE_ITEMS // signals.shape[1], 1)
    for rows in np.split(again, range(step, len(again), step)):
        found = job.run(signals[rows].astype(np.float64), None if mask is None else mask[rows])
        codes = _with_rows(codes, rows, _unless_stuck(*found, request))
    return codes


def _unless_stuck(codes: Codes, statuses: Array, request: Request) -> Codes:
    """The codes. A pursuit that ran out of steps has valid ones, but the lasso's would be wrong."""
    if request.rule >= LASSO and statuses.max(initial=0) == STUCK:
        raise ArithmeticError("The lasso's path does not end, because of ties or rounding.")
    return codes


def _with_rows(codes: Codes, rows: Array, replacement: Codes) -> Codes:
    """The codes with these rows replaced, and widened if the new ones are longer."""
    width = max(codes.values.shape[1], replacement.values.shape[1])
    codes, replacement = codes.padded(width), replacement.padded(width)
    codes.indices[rows], codes.values[rows] = replacement.indices, replacement.values
    return codes


class _Job:
    """A request, and atoms that are prepared for it in one precision."""

    def __init__(
        self, atoms: Array, request: Request, masked: bool, has_fixed_length: bool
    ) -> None:
        strips, factors = unit_panels(atoms)
        padded, weights, least, ordinary = _weights(factors)
        if not ordinary:
            ranges.check(atoms, "atoms", atoms.dtype)
        squares = strips * strips if masked and request.rule == OLS else strips[:0]
        self._atoms = Atoms(atoms, padded, strips, padded[:0], squares)
        self._weights = weights if request.rule >= LASSO else None
        self._request = request._replace(penalty=request.penalty * least)
        self._masked, self._has_fixed_length = masked, has_fixed_length
        # Making room for k atoms costs k^2, which should be little beside a pass over the atoms.
        room = min(max(FIRST_ROOM, math.isqrt(atoms.size) // 6), atoms.shape[1] + 2)
        self._room = request.sparsity if has_fixed_length else min(request.sparsity, room)

    def run(self, signals: Array, mask: Array | None) -> tuple[Codes, Array]:
        """The codes of the signals, and how each ended."""
        atoms, steps = self._atoms.given, self._likely_steps(signals, mask)
        products = 0 if self._request.rule == THRESHOLD else steps - (self._request.rule < LASSO)
        by_gram, work = route_costs.for_active_sets(
            len(signals), *atoms.shape, atoms.itemsize, steps, products, self._masked
        )
        if by_gram and not len(self._atoms.gram):
            self._atoms = self._atoms._replace(
                gram=gram_matrix(normalised(atoms, atoms)[0], self._atoms.strips)
            )
        statuses = np.empty(len(signals), np.uint8)
        step = batch_size(len(signals), work)
        if self._has_fixed_length:
            codes = Codes.empty(signals, self._room, len(atoms))

            def into_place(rows: slice) -> None:
                outputs = codes.indices[rows], codes.values[rows], statuses[rows]
                self._call(signals[rows], None if mask is None else mask[rows], *outputs)

            map_batches(into_place, len(signals), step)
            return codes, statuses

        def apart(rows: slice) -> Codes:
            known = None if mask is None else mask[rows]
            return self._of_any_length(signals[rows], known, statuses[rows], self._room)

        parts = map_batches(apart, len(signals), step)
        return Codes.stack(parts or [Codes.empty(signals, 1, len(atoms))]), statuses

    def _likely_steps(self, signals: Array, mask: Array | None) -> float:
        """About how many atoms a signal takes. It is measured where a wrong guess is costly."""
        atoms = self._atoms.given
        if (
            self._has_fixed_length
            or len(signals) <= 8 * PROBES
            or atoms.size <= 1 << 15
            or self._is_settled(len(signals))
        ):
            return self._room if self._has_fixed_length else min(self._room, 12)
        rows = slice(0, len(signals) // PROBES * PROBES, len(signals) // PROBES)
        known, statuses = None if mask is None else mask[rows], np.empty(PROBES, np.uint8)
        counts = self._of_any_length(signals[rows], known, statuses, self._room).counts
        self._room = min(self._request.sparsity, max(FIRST_ROOM, 3 * int(counts.max()) // 2))
        return max(float(counts.mean()), 1)

    def _is_settled(self, n_signals: int) -> bool:
        """Whether the Gram matrix would be formed, or not, however long the codes are."""
        atoms = self._atoms.given
        sizes = n_signals, *atoms.shape, atoms.itemsize
        short, long = (route_costs.for_active_sets(*sizes, x, x, self._masked)[0] for x in (3, 50))
        return short == long

    def _of_any_length(
        self, signals: Array, mask: Array | None, statuses: Array, room: int
    ) -> Codes:
        """Codes only as wide as the longest. Those that fill `room` start again with more."""
        codes = Codes.empty(signals, room, len(self._atoms.given))
        width = max(self._call(signals, mask, codes.indices, codes.values, statuses), 1)
        codes = Codes(
            codes.indices[:, :width].copy(), codes.values[:, :width].copy(), codes.n_atoms
        )
        if width < room or not len(rows := np.flatnonzero(statuses == FULL)):
            return codes
        self._room = room = min(2 * room, self._request.sparsity)
        ended = np.empty(len(rows), np.uint8)
        longer = self._of_any_length(
            signals[rows], None if mask is None else mask[rows], ended, room
        )
        statuses[rows] = ended
        return _with_rows(codes, rows, longer)

    def _call(self, signals: Array, mask: Array | None, *outputs: Array) -> int:
        known = _ALL_KNOWN if mask is None else readable(mask, bool)
        given: Any = tuple(self._atoms), tuple(self._request), self._weights
        return code_blocks(readable(signals), known, *given, *outputs)


@kernel
def _weights(factors: Array) -> tuple[Array, Array, float, bool]:
    """From the atoms' inverse norms: a padded row of them, and one of their weights in the lasso.

    The weights are those factors over the least that is not zero, which is the third result. The
    last says whether the norms prove the atoms finite, and far from the ends of any precision.
    """
    tile = 4 * lanes_of(factors)
    rows = zeros((2, (len(factors) + tile - 1) // tile * tile), factors.dtype)
    least, ordinary = np.inf, True
    for factor in factors:
        least = min(least, factor) if factor > 0 else least
        ordinary &= 1e-12 < factor < 1e12
    least = least if least < np.inf else 1.0
    for atom, factor in enumerate(factors):
        rows[0, atom], rows[1, atom] = factor, factor / least
    return rows[:1], rows[1:], least, ordinary
