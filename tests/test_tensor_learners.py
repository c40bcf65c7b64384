"""2DS, 2DNS and K-TSVD, against plain NumPy and on planted atoms of their own structure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dlbench
from dlbench import primitives
from dlbench_plugins.separable import k_tsvd, rank_one, rank_one_update, tksvd_update
from dlbench_plugins.separable.tube_lasso import tube_lasso

SHAPE = 5, 6


def unit(rng, *shape):
    return primitives.unit_rows(rng.standard_normal(shape))[0]


def dense(codes):
    return np.asarray(codes).copy()


def cp_fit(residuals, a, b, x, steps):
    """The rank-one CP fit of a stack of matrices, by alternating."""
    for _ in range(steps):
        mixed = np.tensordot(x, residuals, 1)
        a = mixed @ b / np.linalg.norm(mixed @ b)
        b = mixed.T @ a / np.linalg.norm(mixed.T @ a)
        x = a @ residuals @ b
    return a, b, x


def sweep(signals, lefts, rights, pairs, weights, steps):
    """Refit each pair (i, j) of rows of `lefts` and `rights` in turn, in place."""
    for number, (i, j) in enumerate(pairs):
        if (users := weights[:, number] != 0).any():
            x, weights[users, number] = weights[users, number], 0
            atoms = np.array([np.outer(lefts[k], rights[m]).ravel() for k, m in pairs])
            residuals = (signals - weights @ atoms)[users].reshape(-1, *SHAPE)
            lefts[i], rights[j], weights[users, number] = cp_fit(
                residuals, lefts[i], rights[j], x, steps
            )


def test_2ds_fits_each_pair_to_convergence(rng):
    signals, left, right = rng.standard_normal((60, 30)), unit(rng, 3, 5), unit(rng, 4, 6)
    codes = dlbench.encode(signals, dlbench.Separable(left, right), 2)
    found = tksvd_update.update(signals, left, right, codes, 5000, 1e-12)
    sweep(signals, left, right, list(np.ndindex(3, 4)), dense(codes), 2000)
    assert_allclose(
        dlbench.Separable(*found).atoms, dlbench.Separable(left, right).atoms, atol=1e-7
    )


@pytest.mark.parametrize("steps", [1, 4])
def test_2dns_fits_each_atom_and_never_raises_the_error(rng, steps):
    signals, lefts, rights = rng.standard_normal((80, 30)), unit(rng, 12, 5), unit(rng, 12, 6)
    before = rank_one.RankOne(lefts, rights)
    codes = dlbench.encode(signals, before, 3)
    error, weights = np.linalg.norm(signals - before.decode(codes)), dense(codes)
    after, new = rank_one_update.update(signals, before, codes, steps, 0.0)
    sweep(signals, lefts, rights, [(k, k) for k in range(12)], weights, steps)
    assert_allclose(after.atoms, rank_one.RankOne(lefts, rights).atoms, atol=1e-9)
    assert_allclose(dense(new), weights, atol=1e-9)
    assert np.linalg.norm(signals - after.decode(new)) < error


def flat_slices(rng, count, shape):
    """Slices with unit norm at every frequency, as K-TSVD's have."""
    spectra = np.fft.rfft(rng.standard_normal((count, *shape)))
    return np.fft.irfft(spectra / np.linalg.norm(spectra, axis=1, keepdims=True), shape[1])


def as_spectra(slices):
    return np.fft.rfft(slices).transpose(2, 0, 1).copy()


def as_coefficients(tubes, width):
    """From weighted half spectra to the coefficients of the shifted atoms."""
    tubes = tubes.transpose(2, 1, 0).copy()
    tubes[..., 1 : (width + 1) // 2] /= 2**0.5
    return np.fft.irfft(tubes, width, norm="ortho")


@pytest.mark.parametrize("shape", [(5, 6), (4, 7), (6, 1)])
def test_tubes_are_the_group_lasso_over_the_shifted_atoms(rng, shape):
    slices, signals = flat_slices(rng, 9, shape), rng.standard_normal((37, *shape))
    atoms, rows = k_tsvd.Circulant(slices).atoms, signals.reshape(37, -1)
    inverse = np.linalg.inv(atoms @ atoms.T + np.eye(len(atoms)))
    z = u = np.zeros((37, 9, shape[1]))
    for _ in range(12):  # ADMM, with no transform
        x = ((rows @ atoms.T + (z - u).reshape(37, -1)) @ inverse).reshape(z.shape)
        z = (x + u) * (1 - 0.8 / np.linalg.norm(x + u, axis=2, keepdims=True)).clip(0)
        u = u + x - z
    spectra = k_tsvd.spectra_of(signals)
    assert_allclose(
        as_coefficients(tube_lasso(spectra, as_spectra(slices), 0.8, 12), shape[1]), z, atol=1e-9
    )

    best = as_coefficients(tube_lasso(spectra, as_spectra(slices), 0.8, 5000), shape[1])
    pulls = ((rows - best.reshape(37, -1) @ atoms) @ atoms.T).reshape(best.shape)
    norms = np.linalg.norm(best, axis=2)
    assert 0 < (norms > 0).mean() < 1 and np.linalg.norm(pulls, axis=2).max() < 0.8 + 1e-6
    assert_allclose(pulls[norms > 0], 0.8 * best[norms > 0] / norms[norms > 0, None], atol=1e-6)


def test_k_tsvd_refits_each_atom_by_an_svd_at_each_frequency(rng):
    slices, signals = flat_slices(rng, 4, SHAPE), rng.standard_normal((50, *SHAPE))
    spectra, atoms = k_tsvd.spectra_of(signals), as_spectra(slices)
    tubes = tube_lasso(spectra, atoms, 2.0, 50)
    d, x, y = np.fft.fft(slices), np.fft.fft(as_coefficients(tubes, 6)), np.fft.fft(signals)
    for k in range(4):  # on the whole spectrum, with no weights
        users = x[:, k].any(axis=1)
        x[users, k] = 0
        for f in range(6):
            left, values, right = np.linalg.svd(y[users, :, f] - x[users, :, f] @ d[..., f])
            x[users, k, f], d[k, :, f] = left[:, 0] * values[0], right[0]
    k_tsvd.refit(spectra, atoms, tubes)
    found = k_tsvd.Circulant(np.fft.irfft(atoms.transpose(1, 2, 0), 6)).atoms
    expected = np.fft.ifft(np.einsum("mkf,khf->mhf", x, d)).reshape(50, -1)
    assert_allclose(as_coefficients(tubes, 6).reshape(50, -1) @ found, expected, atol=1e-9)


def mixtures(rng, atoms, sparsity, group=1):
    """Signals of this many groups of neighbouring atoms, with slight noise."""
    chosen = rng.random((3000, len(atoms) // group)).argsort(axis=1) < sparsity
    weights = rng.standard_normal((3000, len(atoms))) * chosen.repeat(group, axis=1)
    return weights @ atoms + 0.005 * rng.standard_normal((3000, atoms.shape[1]))


@pytest.mark.parametrize("name", ["2ds", "2dns"])
def test_planted_outer_products_are_found(rng, name):
    if name == "2ds":
        planted = dlbench.Separable(unit(rng, 6, 8), unit(rng, 6, 8)).atoms
    else:
        planted = rank_one.RankOne(unit(rng, 36, 8), unit(rng, 36, 8)).atoms
    found = dlbench.learn(mixtures(rng, planted, 2), name, n_atoms=36, sparsity=2)
    assert (abs(found.atoms @ planted.T).max(axis=0) > 0.99).mean() >= 0.9


def test_planted_slices_are_found_up_to_the_phase_of_each_frequency(rng):
    slices = flat_slices(rng, 10, (8, 8))
    signals = mixtures(rng, k_tsvd.Circulant(slices).atoms, 2, group=8)
    found = dlbench.learn(signals, "k-tsvd", n_atoms=80, iterations=40)
    cosines = abs(as_spectra(slices) @ as_spectra(found.slices).conj().transpose(0, 2, 1))
    assert (cosines.min(axis=0).max(axis=1) > 0.99).mean() >= 0.9
