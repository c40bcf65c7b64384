"""The compiled coder of K-TSVD: the lasso with a penalty on each tube's norm, by ADMM.

Complex vectors are held as their real parts above their imaginary parts, with one signal a lane.
"""

import numpy as np

from dlbench import Array, primitives
from dlbench.simd import empty, kernel, multiply_wide, zeros

RHO = 1.0
"""ADMM's weight on the gap between its two copies of the codes. Atoms have unit norm."""
LANES = 16


def tube_lasso(signals: Array, atoms: Array, penalty: float, steps: int) -> Array:
    """The tubes, of shape (frequencies, atoms, signals), for spectra from `k_tsvd.spectra_of`.

    From Z = U = 0, a step is X <- argmin |Y - D X|^2 + RHO |X - Z + U|^2 at each frequency, then
    Z <- X + U with each tube shrunk by penalty / RHO, and U <- U + X - Z.
    """
    real, synthesis = signals.real.dtype, atoms.transpose(0, 2, 1).astype(complex)
    # By Woodbury's identity X = V + G (Y - D V), where V = Z - U, and G needs only a small inverse.
    gains = atoms.conj() @ np.linalg.inv(synthesis @ atoms.conj() + RHO * np.eye(atoms.shape[2]))
    forward, backward = (_as_real(x).astype(real) for x in (synthesis, gains))
    tubes = np.empty((len(atoms), atoms.shape[1], signals.shape[1]), signals.dtype)

    def code(batch: slice) -> None:
        _admm(
            signals,
            forward,
            backward,
            real.type(penalty / RHO),
            steps,
            batch.start,
            batch.stop,
            tubes,
        )

    primitives.map_batches(code, signals.shape[1], 16 * LANES)
    return tubes


def _as_real(matrices: Array) -> Array:
    return np.block([[matrices.real, -matrices.imag], [matrices.imag, matrices.real]])


@kernel
def _admm(
    signals: Array,
    synthesis: Array,
    gains: Array,
    threshold: float,
    steps: int,
    start: int,
    stop: int,
    tubes: Array,
) -> None:
    real, (frequencies, count, _), height = gains.dtype, tubes.shape, signals.shape[2]
    given, gaps = (
        zeros((frequencies, 2 * height, LANES), real),
        empty((2 * height, LANES), real),
    )
    # `sums` is X + U, and `kept` the share of each tube that shrinking keeps. Z and U follow.
    sums, kept = empty((frequencies, 2 * count, LANES), real), empty((2 * count, LANES), real)
    centre, pull = np.empty_like(kept), np.empty_like(kept)
    for first in range(start, stop, LANES):
        lanes = min(LANES, stop - first)
        for f, lane, i in np.ndindex(frequencies, lanes, height):
            value = signals[f, first + lane, i]
            given[f, i, lane], given[f, height + i, lane] = value.real, value.imag
        sums[:], kept[:] = 0, 0
        for _ in range(steps):
            for f in range(frequencies):
                _fit(given[f], synthesis[f], gains[f], sums[f], kept, centre, gaps, pull)
            _shares(sums.reshape(2 * frequencies, -1), threshold, kept.reshape(2, -1))
        for f, k, lane in np.ndindex(frequencies, count, lanes):
            tube = complex(sums[f, k, lane], sums[f, count + k, lane])
            tubes[f, k, first + lane] = kept[k, lane] * tube


@kernel
def _fit(
    given: Array,
    synthesis: Array,
    gains: Array,
    sums: Array,
    kept: Array,
    centre: Array,
    gaps: Array,
    pull: Array,
) -> None:
    """One frequency's new X + U, which is Z + G (Y - D V). The last three arrays are scratch."""
    sums, kept = sums.reshape(-1), kept.reshape(-1)
    flat_centre, flat_gaps, flat_pull = centre.reshape(-1), gaps.reshape(-1), pull.reshape(-1)
    for i in range(len(sums)):
        shrunk = kept[i] * sums[i]
        flat_centre[i], sums[i] = shrunk + shrunk - sums[i], shrunk
    multiply_wide(synthesis, centre, gaps)
    for i, value in enumerate(given.reshape(-1)):
        flat_gaps[i] = value - flat_gaps[i]
    multiply_wide(gains, gaps, pull)
    for i in range(len(sums)):
        sums[i] += flat_pull[i]


@kernel
def _shares(parts: Array, threshold: float, kept: Array) -> None:
    """For the tubes in the columns of `parts`, the share that is kept, in both rows of `kept`."""
    first, second, one = kept[0], kept[1], parts.dtype.type(1)
    first[:] = 1e-30
    for part in parts:
        for i in range(len(part)):
            first[i] += part[i] * part[i]
    for i in range(len(first)):
        first[i] = second[i] = max(one - threshold / np.sqrt(first[i]), one - one)
