"""The OMP loop for a dictionary whose Gram rows are stored or cheap to build.

It sees a signal only through its correlations with the atoms. Each kind of dictionary supplies
those, and a search for the best atom.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.compiler import routine

from .cholesky_step import advance, begin, finish, out_of_digits, target_for


@routine
def pursue(
    search: Any,
    scan: Any,
    correlations: Array,
    signal: int,
    energy: float,
    tolerance: float,
    indices: Array,
    values: Array,
) -> tuple[int, bool]:
    """Code the signal whose correlations are in row `signal`.

    It stops at `len(values)` atoms, at a residual norm of `tolerance`, or when no atom helps.
    Returns how many atoms it took, and whether rounding may be what stopped it.

    The routine `search(correlations, signal, scan, chosen, energy)` returns the next atom and its
    correlation with the residual, and leaves its inner products with the support in `scan.work`.
    """
    begin(scan.work)
    chosen, left, target = 0, np.float64(energy), target_for(scan.work, energy, tolerance)
    done, doubtful = bool(left <= target), False
    while not (done or doubtful):
        atom, correlation = search(correlations, signal, scan, chosen, energy)
        gain = advance(scan.work, chosen, correlation, energy)
        if not gain:
            doubtful = True
            break
        indices[chosen] = atom
        chosen, left = chosen + 1, left - gain
        done = chosen == len(values) or bool(left <= target)
        doubtful = out_of_digits(scan.work, chosen, left, energy, done)
    finish(scan.work, chosen, values)
    return chosen, doubtful
