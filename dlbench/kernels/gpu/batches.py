"""Coding signals a batch at a time, so that working memory does not grow with their number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np

from dlbench.kernels.arrays import Array, like, precision
from dlbench.kernels.codes import Codes

BATCH_BYTES = 1 << 29
"""The working memory of one batch of signals."""


def real_of(array: Array) -> Any:
    """The scalar type that kernels compute on this array in."""
    return precision(array).type


def squared_limit(tolerance: float | None, real: Any) -> Any:
    """The energy of the residual at which coding stops. It is zero if there is no tolerance."""
    return real(min(tolerance**2, float(np.finfo(real).max)) if tolerance else 0)


def unfilled(signals: Array, width: int, n_atoms: int) -> Codes:
    """Codes for a kernel that writes every slot."""
    shape = len(signals), width
    return Codes(cp.empty(shape, np.int32), cp.empty(shape, precision(signals)), n_atoms)


def in_batches(code: Callable[[Array], Codes], signals: Array, items: int, trim: bool) -> Codes:
    """The codes of all the signals, of which each needs `items` floats of working memory.

    With `trim`, trailing slots that no signal uses are dropped.
    """
    step, parts = max(1, BATCH_BYTES // (precision(signals).itemsize * items)), []
    for start in range(0, max(len(signals), 1), step):
        part = code(like(signals[start : start + step], signals))
        parts.append(part.trimmed() if trim else part)
    return Codes.stack(parts)
