"""Adapters for other libraries, each of which is optional."""

import numpy as np

from dlbench import Array, Dense, primitives


def typical_norm(signals: Array) -> float:
    """The median norm of some signals. Libraries with absolute thresholds are rescaled by it."""
    norms = np.linalg.norm(signals[:: len(signals) // 1000 + 1], axis=1)
    return float(np.median(norms[norms > 0])) if norms.any() else 1.0


def at_unit_norm(atoms: Array, start: Array) -> Dense:
    """Normalise a library's `atoms`. One that has shrunk to nearly zero is taken from `start`."""
    unit, factors = primitives.unit_rows(atoms)
    return Dense(np.where(((factors > 0) & (factors < 1e6))[:, None], unit, start))
