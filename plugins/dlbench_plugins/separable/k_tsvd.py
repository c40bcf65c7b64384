"""K-TSVD: K-SVD under the t-product, which convolves along the second axis of a patch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dense, Dictionary, primitives, steps

from .factors import checked_shape


class Circulant(Dictionary):
    """Every circular shift of `slices`, of shape (n_slices, height, width), along their width."""

    structure = "circulant"

    def __init__(self, slices: Array) -> None:
        self.slices = slices

    @property
    def atoms(self) -> Array:
        shifts = [np.roll(self.slices, shift, axis=2) for shift in range(self.slices.shape[2])]
        return np.stack(shifts, axis=1).reshape(-1, self.slices[0].size)

    def to_arrays(self) -> Mapping[str, Any]:
        return {"slices": self.slices}


def spectra_of(slices: Array) -> Array:
    """Half the spectrum along the width, of shape (frequencies, slices, height).

    It is weighted so that sums of squares are those of the slices.
    """
    width, spectra = slices.shape[2], np.fft.rfft(slices, axis=2, norm="ortho")
    spectra[..., 1 : (width + 1) // 2] *= 2**0.5
    return np.ascontiguousarray(spectra.transpose(2, 0, 1))


def refit(signals: Array, atoms: Array, tubes: Array) -> None:
    """Refit each atom and its tubes in place, by a rank-one SVD at each frequency.

    At frequency f, `signals[f]` is about `tubes[f].T @ atoms[f]`. An unused atom becomes the worst
    represented signal.
    """
    residuals = signals - tubes.transpose(0, 2, 1) @ atoms
    for atom, used in enumerate(np.asarray(tubes.any(axis=0))):
        users, old = np.flatnonzero(used), atoms[:, atom]
        if not len(users):
            worst = np.square(abs(residuals)).sum(axis=(0, 2)).argmax()
            atoms[:, atom], residuals[:, worst] = _unit(signals[:, worst], old), 0
            continue
        wanted = residuals[:, users] + tubes[:, atom, users, None] * old[:, None]
        energies, axes = np.linalg.eigh(wanted.transpose(0, 2, 1) @ wanted.conj())
        # An axis has any phase. The old atom's keeps the first and the last frequency real.
        new = axes[..., -1] * np.exp(1j * np.angle(np.vecdot(axes[..., -1], old)))[:, None]
        atoms[:, atom] = new = np.where(energies[:, -1:] > 0, new, old)
        tubes[:, atom, users] = fitted = (wanted @ new.conj()[..., None])[..., 0]
        residuals[:, users] = wanted - fitted[..., None] * new[:, None]


def _unit(vectors: Array, otherwise: Array) -> Array:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(norms > 1e-6, vectors / norms.clip(1e-6), otherwise)


@dataclass(frozen=True)
class KTsvd(dlbench.Learner):
    """K-TSVD: atoms are slices that a tube of coefficients convolves along a patch's width.

    An FFT along the width gives Y_f = D_f X_f at each frequency f. Codes minimise |Y - D * X|^2 / 2
    plus a penalty on the norm of each tube, by ADMM. Each atom is then refitted to its users'
    residual by a rank-one SVD at each frequency. The result is scored as the dictionary of all
    circular shifts of the atoms, by OMP, so that each number of a tube counts as a non-zero.
    """

    name = "k-tsvd"
    reference = (
        "Zhang and Aeron, Denoising and completion of 3D data via multidimensional dictionary "
        "learning, 2016"
    )
    n_atoms: Count = 256
    """How many atoms there are with their shifts. It is rounded down to a multiple of the width."""
    iterations: Count = 20
    """How many times to code the signals and update the atoms."""
    tube_penalty: Amount = 1.15
    """The penalty on a tube's norm, as a multiple of a signal's typical share in a random atom."""
    admm_steps: Count = 30
    """The steps of ADMM in each coding."""

    def working_values(self, n_signals: int, n_features: int) -> int:
        return self.n_atoms * (n_features + 2 * n_signals)

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        from .tube_lasso import tube_lasso

        height, width = checked_shape(context)
        count = max(self.n_atoms // width, 1)
        size = np.sqrt(steps.energies(signals).mean()) or 1.0
        spectra = spectra_of((signals / signals.dtype.type(size)).reshape(-1, height, width))
        samples, noise = (
            spectra_of(draw(signals, count, context.rng).atoms.reshape(-1, height, width))
            for draw in (Dense.from_samples, Dense.random)
        )
        atoms = _unit(samples, _unit(noise, noise))
        for _ in range(self.iterations):
            tubes = tube_lasso(spectra, atoms, self.tube_penalty / height**0.5, self.admm_steps)
            with primitives.serial_blas:
                refit(spectra, atoms, tubes)
            yield Circulant(np.fft.irfft(atoms.transpose(1, 2, 0), width, axis=2))


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [KTsvd]
