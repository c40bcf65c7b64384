"""Coding again, in float64, the signals that float32 could not resolve.

Coders work on inner products, which square the spread of the data: where signals or atoms share a
large offset, float32 loses the digits that tell them apart. A kernel that notices this stops,
and marks the signal by complementing its first index. Ordinary signals pay nothing. The GPU's OMP
applies the same rules on the card, so that the host need not wait for it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .arrays import Array, like, namespace
from .codes import Codes
from .rounding import CANCELLING, EXACT, SPOILT

PIECE_ITEMS = 1 << 22
"""Signals are widened this many values at a time, so memory does not grow with their number."""
_EPSILON = float(np.finfo(np.float32).eps)


def resolved(
    code: Callable[[Array, float | None], Codes],
    signals: Array,
    tolerance: float | None,
    all_atoms: Callable[[], Array],
    residual: Callable[[Array, Array, Codes], Array],
) -> Codes:
    """Return `code(signals, tolerance)`, with the signals that it marks coded again in float64."""
    codes = code(signals, tolerance)
    if codes.values.itemsize == 8 or not len(codes) or codes.indices[:, 0].min() >= 0:
        return codes
    xp, step = namespace(signals), max(PIECE_ITEMS // signals.shape[1], 1)
    marked = xp.flatnonzero(codes.indices[:, 0] < 0)
    codes.indices[marked, 0] = -1 - codes.indices[marked, 0]
    atoms = like(all_atoms(), signals)
    for start in range(0, len(marked), step):
        rows = marked[start : start + step]
        piece = like(signals[rows], signals)
        first = Codes(codes.indices[rows], codes.values[rows], codes.n_atoms)
        norms, left = _norms(piece), _norms(residual(piece, atoms, first))
        # Past this, more atoms would only describe how the signal was rounded to float32.
        targets = xp.maximum(EXACT * _EPSILON * norms, tolerance or 0.0)
        open_ = left > targets
        if not open_.any():
            continue
        # In units of its own target, every signal has the same tolerance.
        units = targets[open_, None]
        found = code(piece[open_] / units, 1.0)
        found = Codes(found.indices, found.values * units, found.n_atoms)
        sound = _fits_float32(found, atoms, norms[open_], left[open_])
        width = max(codes.values.shape[1], found.values.shape[1])
        codes, found, rows = codes.padded(width), found.padded(width), rows[open_][sound]
        codes.indices[rows], codes.values[rows] = found.indices[sound], found.values[sound]
    return codes


def _fits_float32(codes: Codes, atoms: Array, norms: Array, left: Array) -> Array:
    """Return a mask of the float64 `codes` that are still an improvement once rounded to float32.

    `norms` holds the signals' norms, and `left` their residual norms under the first codes. Atoms
    that differ only by their rounding look independent in float64, and get huge coefficients that
    cancel. An atom that counts as zero in float32 must not be used at all.
    """
    xp, lengths = namespace(atoms), _norms(atoms)
    lengths[lengths**2 < np.finfo(np.float32).tiny] = 1e100
    terms = (abs(codes.values) * lengths[codes.indices]).sum(axis=1)
    return terms <= xp.maximum(CANCELLING * norms, SPOILT * left / _EPSILON)


def _norms(rows: Array) -> Array:
    xp = namespace(rows)
    return xp.sqrt(xp.einsum("ij,ij->i", rows, rows).astype(np.float64))
