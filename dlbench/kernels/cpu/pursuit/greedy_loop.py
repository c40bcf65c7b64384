"""The OMP loop for a dictionary whose Gram rows are stored or cheap to build.

It sees a signal only through its correlations with the atoms. Dense, separable and composite
dictionaries each supply those, and the rows, in their own way.
"""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at
from dlbench.kernels.simd.compiler import routine

from .cholesky_step import advance, begin, finish, look_up, out_of_digits, target_for
from .full_scan import Scan, best_atom, supply_row
from .lazy_scan import Lazy, best_lazily


@routine
def pursue(
    correlations: Array,
    signal: int,
    energy: float,
    tolerance: float,
    scan: Scan,
    indices: Array,
    values: Array,
    lazy: Lazy | None = None,
) -> tuple[int, bool]:
    """Code the signal whose correlations are in row `signal`.

    It stops at `len(values)` atoms, at a residual norm of `tolerance`, or when no atom helps.
    Returns how many atoms it took, and whether rounding may be what stopped it.
    """
    begin(scan.work)
    chosen, left, target = 0, np.float64(energy), target_for(scan.work, energy, tolerance)
    correlation, done, doubtful = values.dtype.type(0), bool(left <= target), False
    while not (done or doubtful):
        if chosen:
            scan.rows[chosen - 1] = supply_row(scan, indices[chosen - 1], chosen - 1)
        if lazy is not None and 0 < chosen < lazy.steps:
            atom = best_lazily(correlations, signal, scan, chosen, correlation, lazy)
        else:
            atom = best_atom(correlations, signal, scan, chosen)
        first = at(correlations, signal, atom)
        correlation = look_up(scan.work, chosen, scan.table, scan.rows, atom, first)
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
