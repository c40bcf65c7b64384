"""What the mini-batch learner makes its first atoms from."""

import numpy as np

from dlbench import Array, primitives

GAP = 2.5
"""Leading principal axes dominate the data if a singular value is this many times the next."""


def dominant_axes(signals: Array, most: int, rng: np.random.Generator) -> list[Array]:
    """The axes above the first gap in the singular values, and above the last; at most `most`."""
    wide, xp = signals.astype(np.float64), primitives.namespace(signals)
    with primitives.serial_blas:
        basis = xp.asarray(rng.standard_normal((wide.shape[1], min(most + 2, *wide.shape))))
        for _ in range(3):  # subspace iteration, which is quick where there is a gap
            basis = xp.linalg.qr(wide.T @ xp.linalg.qr(wide @ basis)[0])[0]
        _, strengths, turn = xp.linalg.svd(wide @ basis, full_matrices=False)
        axes = primitives.like(turn @ basis.T, signals)
    strengths = primitives.to_host(strengths)
    strengths = np.maximum(strengths, strengths[0] * np.finfo(np.float32).eps)
    counts = np.flatnonzero(strengths[:-1] > GAP * strengths[1:]) + 1
    counts = counts[counts <= most]
    return [axes[:count] for count in sorted({*counts[:1], *counts[-1:]})]


def distinct_rows(signals: Array) -> Array:
    """Each different signal once, since equal atoms would tie."""
    on_host = np.ascontiguousarray(primitives.to_host(signals))
    return signals[np.unique(on_host.view(f"V{on_host[0].nbytes}"), return_index=True)[1]]
