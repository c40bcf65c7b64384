"""The coder for large dictionaries, and the default learner that trains with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench_datasets.planted import Planted


def left_by(codes, signals, atoms):
    return ((np.float64(signals) - codes.to_scipy() @ np.float64(atoms)) ** 2).sum()


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("sizes", [(200, 70, 700, 12), (5, 129, 130, 40), (97, 3, 5, 2)])
def test_codes_are_least_squares_and_nearly_as_good_as_omps(rng, dtype, positive, sizes):
    m, p, n, s = sizes
    signals = (rng.standard_normal((m, p)) * np.geomspace(1e-6, 1e6, m)[:, None]).astype(dtype)
    atoms = (rng.standard_normal((n, p)) * np.geomspace(1e-3, 1e3, n)[:, None]).astype(dtype)
    signals[0], atoms[1] = 0, 0
    codes = dlbench.encode(signals, atoms, s, coder="shortlist-omp", positive=positive)
    assert codes.values.dtype == dtype and (not positive or codes.values.min() >= 0)
    exact, shares = np.asarray(dlbench.encode(signals, atoms, s, positive=positive)), []
    assert codes.counts[0] == 0 and codes.counts.sum() >= 0.95 * np.count_nonzero(exact)
    for y, x, best in zip(np.float64(signals[1:]), np.asarray(codes)[1:], exact[1:], strict=True):
        chosen = reference.unit(np.float64(atoms[x != 0]))
        fit = np.linalg.lstsq(chosen.T, y)[0] @ chosen
        assert_allclose(x @ atoms, fit, atol=1e-4 * np.linalg.norm(y))
        shares.append([((y - z @ atoms) ** 2).sum() / (y @ y) for z in (x, best)])
    ours, omps = np.sum(shares, axis=0)
    assert ours < 1.4 * omps


@pytest.mark.parametrize("n_features", [2, 33, 256])
def test_the_screen_is_the_product_of_the_rounded_vectors(rng, n_features):
    """With one atom, the choice is the best by that product. Spikes would overflow it first."""
    spikes = np.eye(n_features)[:2] + np.eye(n_features)[[1, 0]] * [[1], [-1]]
    atoms = reference.unit(np.r_[rng.standard_normal((600, n_features)), spikes, -spikes])
    signals = reference.unit(np.r_[rng.standard_normal((50, n_features)), spikes, -spikes])
    products = abs(np.rint(127 * signals) @ np.rint(100 * atoms).T)
    chosen = dlbench.encode(signals, atoms, 1, coder="shortlist-omp").indices
    assert_array_equal(np.take_along_axis(products, chosen, 1)[:, 0], products.max(axis=1))


@pytest.mark.parametrize("offset", [3, 30, 3000])
def test_an_offset_in_the_atoms_costs_little(rng, offset):
    signals, atoms = (np.float32(offset + rng.standard_normal((n, 64))) for n in (100, 500))
    ours, exact = (dlbench.encode(signals, atoms, 6, coder=x) for x in ("shortlist-omp", "omp"))
    assert left_by(ours, signals, atoms) < 1.2 * left_by(exact, signals, atoms)


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr("dlbench_plugins.online.run.LARGE_VALUES", 1)


@pytest.mark.parametrize("kind", ["plain", "offset", "outliers", "tiny"])
def test_the_learner_of_large_dictionaries_finds_planted_atoms(all_are_large, rng, kind):
    data = Planted(64, 200, 4).signals(20_000, 1, (), rng)
    signals = np.float32(data.train * (1e-9 if kind == "tiny" else 1) + 50 * (kind == "offset"))
    signals[::200] *= 100 if kind == "outliers" else 1
    first, second = (
        dlbench.learn(signals, n_atoms=210, sparsity=4 + (kind == "offset"), threads=n)
        for n in (1, 2)
    )
    # Beside an atom for the offset, no other needs a part along it.
    planted = reference.unit(data.planted - (kind == "offset") * data.planted.mean(axis=1)[:, None])
    assert np.mean(abs(planted @ first.atoms.T).max(axis=1) > 0.95) > 0.97
    assert_array_equal(first.atoms, second.atoms)


def test_features_too_rare_for_any_batch_get_atoms(all_are_large, rng):
    features, count = reference.unit(rng.standard_normal((120, 64))), 200_000
    picks, is_rare = rng.integers(100, size=(count, 3)), rng.random(count) < 20 / 5000
    picks[is_rare, 0] = rng.integers(100, 120, is_rare.sum())
    signals = sum(features[x] * rng.uniform(0.5, 1.5, (count, 1)) for x in picks.T)
    signals = np.float32(signals + 0.01 * rng.standard_normal(signals.shape))
    found = dlbench.learn(signals, n_atoms=130, sparsity=3, positive=True, iterations=200)
    assert ((features @ found.atoms.T).max(axis=1) > 0.9).all()
