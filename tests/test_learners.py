"""Each learner against independent truth."""

from itertools import pairwise

import dictlearn
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench_datasets.planted import Planted
from dlbench_plugins.orthogonal.sbo import Sbo

LEARNERS = {
    "1onb": {},
    "sbo": {"n_bases": 7},
    "p-sbo": {"n_bases": 8},
    "ak-svd": {"n_atoms": 80, "iterations": 12},
    "pak-svd": {"n_atoms": 80, "iterations": 12},
}


def error(signals, dictionary, sparsity):
    codes = dlbench.encode(signals, dictionary, sparsity)
    return reference.rmse(signals, codes.to_scipy() @ dictionary.atoms)


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("ak-svd", {}, {}),
        ("pak-svd", {}, {"atom_sweep": "parallel"}),
        ("pak-svd", {"group": 7}, {"atom_sweep": "parallel", "n_parallel_atoms": 7}),
    ],
)
def test_aksvd_follows_dictlearn(patches, rng, name, ours, theirs):
    signals = patches.train[patches.train.std(axis=1) > 0.01][:2000]
    init = reference.unit(rng.standard_normal((96, 64)))
    for iterations in (1, 12):
        peer = dictlearn.DictionaryLearning(
            96, n_nonzero_coefs=5, max_iter=iterations, dict_init=init, **theirs
        ).fit(signals)
        found = dlbench.learn(signals, name, init=init, sparsity=5, iterations=iterations, **ours)
        assert_allclose(found.atoms, peer.components_, atol=1e-7)
        single = dlbench.learn(
            np.float32(signals), name, init=init, sparsity=5, iterations=iterations, **ours
        )
        expected = reference.rmse(signals, peer.transform(signals) @ peer.components_)
        assert error(signals, single, 5) == pytest.approx(expected, rel=0.01)


def test_aksvd_passes_the_classic_recovery_test():
    rates = []
    for seed in range(10):
        data = Planted(20, 50, 3, 20.0).signals(1500, 1, (1, 1), np.random.default_rng([seed, 1]))
        found = dlbench.learn(
            data.train, "ak-svd", n_atoms=50, sparsity=3, iterations=80, seed=seed
        )
        rates.append(np.mean(np.abs(data.planted @ found.atoms.T).max(axis=1) > 0.99))
    assert np.mean(rates) >= 0.9


def test_unused_atoms_become_distinct_badly_represented_signals():
    signals = np.array([[9.0, 0, 0, 0]] * 5 + [[1, 3, 0, 0]] * 3 + [[1, 0, 2, 0]])
    init = np.eye(4)[[0, 3, 3]]
    found = dlbench.learn(signals, "ak-svd", init=init, sparsity=1, iterations=1)
    assert_allclose(found.atoms[1:], reference.unit(signals[[5, 8]]))


def test_1onb_and_sbo_agree_with_numpy(rng):
    # Every atom is used here, so each polar factor is unique.
    signals = (
        rng.laplace(size=(3000, 10))
        * np.linspace(1, 2, 10)
        @ np.linalg.qr(rng.normal(size=(10, 10)))[0]
    )
    found = dlbench.learn(signals, "1onb", sparsity=3, rounds=5)
    assert_allclose(abs(found.atoms @ reference.one_basis(signals, 3, 5).T), np.eye(10), atol=1e-7)
    expected = reference.sbo(signals, 8, 3, 4, np.random.default_rng(5))
    for name, extra in (("sbo", {}), ("p-sbo", {"bases_per_step": 1})):
        found = dlbench.learn(signals, name, n_bases=8, sparsity=3, rounds=4, seed=5, **extra)
        assert_allclose(abs(found.bases @ expected.mT), [np.eye(10)] * 8, atol=1e-6)


def test_sbo_reaches_the_numpy_error_on_patches(patches, dtype):
    bases = reference.sbo(patches.train, 8, 8, 5, np.random.default_rng(0))
    expected = reference.rmse(patches.train, reference.code_in_union(patches.train, bases, 8))
    found = dlbench.learn(patches.train.astype(dtype), "sbo", n_bases=8)
    # Atoms go unused here, and the SVD then fills the null space arbitrarily, so the paths part.
    assert error(patches.train, found, 8) == pytest.approx(expected, rel=0.01)


def test_sbo_stays_orthonormal_and_its_error_never_rises(patches, rng, dtype):
    signals = patches.train.astype(dtype)
    steps = list(Sbo(n_bases=12).learn(signals, dlbench.Context(rng)))
    assert [len(step.bases) for step in steps] == list(range(5, 13))
    for step in steps:
        assert abs(step.bases @ step.bases.mT - np.eye(64)).max() < 30 * np.finfo(dtype).eps
    assert all(a > b for a, b in pairwise(error(signals, step, 8) for step in steps))


def test_dct_is_the_kronecker_square_of_centred_cosines(patches):
    factor = np.cos(np.pi * np.outer(np.arange(16), np.arange(8)) / 16)
    factor[1:] -= factor[1:].mean(axis=1, keepdims=True)
    expected = np.kron(reference.unit(factor), reference.unit(factor))
    assert_allclose(dlbench.learn(patches.train, "dct").atoms, expected, atol=1e-12)


@pytest.mark.parametrize("name", LEARNERS)
def test_results_depend_on_the_seed_and_not_on_threads(patches, name, dtype):
    def learn(**options):
        return dlbench.learn(patches.train.astype(dtype), name, **LEARNERS[name], **options).atoms

    assert learn().dtype == dtype
    assert_array_equal(learn(threads=1), learn(threads=2))
    assert name == "1onb" or not np.array_equal(learn(seed=1), learn(seed=2))


def test_planted_signals_have_the_stated_sparsity_and_noise(rng):
    data = Planted(30, 12, 3, 300.0).signals(200, 1, (1, 1), rng)
    weights = np.linalg.lstsq(data.planted.T, data.train.T)[0]
    assert ((abs(weights) > 1e-9).sum(axis=0) == 3).all()
    data = Planted(30, 12, 3, 20.0).signals(5000, 1, (1, 1), rng)
    outside = np.linalg.lstsq(data.planted.T, data.train.T)[1].mean() * 30 / 18
    assert outside / (data.train**2).sum(axis=1).mean() == pytest.approx(1 / 101, rel=0.05)


def test_held_out_patches_share_no_pixel_with_training_patches(rng, monkeypatch):
    monkeypatch.setattr("dlbench.data.sampling.centred", lambda patches, _: patches)

    class Numbered(dlbench.ImageSet):
        def images(self):
            return {
                "a": np.arange(90.0 * 70).reshape(90, 70),
                "b": -1 - np.arange(900.0).reshape(9, -1),
            }

    found = Numbered().signals(10**6, 10**6, (4, 6), rng)
    assert min(len(found.train), len(found.test)) > 500
    assert not np.intersect1d(found.train, found.test).size
