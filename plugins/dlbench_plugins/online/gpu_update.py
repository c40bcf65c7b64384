"""The update of the mini-batch learner, from operations on whole arrays, for the GPU."""

import numpy as np

from dlbench import Array, Codes, primitives
from dlbench.steps import energies, usage

from .step_sizes import CAPPED_USE, LONGEST_STEP, OVERSHOOT, USE

_TINY = np.finfo(np.float64).tiny


def descend_on_gpu(
    atoms: Array, sums: Array, signals: Array, caps: Array, codes: Codes, positive: bool
) -> tuple[Array, Array]:
    """As `damped_update.descend` with every entry known. The errors stay on the device."""
    xp = primitives.namespace(atoms)

    def with_values(values: Array) -> Codes:
        return Codes(codes.indices, values, codes.n_atoms)

    residual = primitives.residual(signals, atoms, codes)
    left, squares = energies(residual), xp.square(codes.values, dtype=np.float64)
    sizes = left + (squares.sum(axis=1) - squares.max(axis=1))
    weights = xp.where(sizes > caps, caps / xp.maximum(sizes, _TINY), 1.0)[:, None]
    pulls = primitives.correlate(
        with_values((codes.values * weights).astype(atoms.dtype)), residual
    )
    squares *= weights
    use = usage(with_values(xp.sqrt(squares)))
    sums[USE] += use
    sums[CAPPED_USE] += usage(with_values(xp.sqrt(xp.minimum(squares, caps[:, None]))))
    damping = xp.where(use > 0, xp.maximum(sums[USE] / OVERSHOOT, use / LONGEST_STEP), np.inf)
    moved = (atoms + pulls / damping[:, None]).astype(atoms.dtype)
    atoms = primitives.unit_rows_or(moved.clip(0) if positive else moved, atoms)
    return atoms, left
