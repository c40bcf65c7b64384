"""The default learner: its mathematics, and data that is unlike centred patches."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench.data import sampling
from dlbench.plugin import registry
from dlbench_datasets.photos import Photos
from dlbench_datasets.planted import Planted


def error(signals, dictionary, sparsity):
    codes = dlbench.encode(signals, dictionary, sparsity).to_scipy().astype(float)
    return reference.rmse(signals, codes @ np.float64(dictionary.atoms))


def against_aksvd(train, test, **sizes):
    train, test = np.float32(train), np.float32(test)
    ours, theirs = (
        error(test, dlbench.learn(train, name, **sizes), sizes["sparsity"])
        for name in ("mini-batch", "ak-svd")
    )
    return ours / theirs


def test_a_step_is_the_parallel_aksvd_step_damped_by_earlier_use(rng):
    from dlbench_plugins.online.damped_update import LONGEST_STEP, OVERSHOOT, descend

    signals, atoms = rng.normal(size=(200, 30)), reference.unit(rng.normal(size=(50, 30)))
    signals[0] *= 100
    codes, earlier, cap = dlbench.encode(signals, atoms, 3), rng.uniform(0, 200, 50), 90.0
    sums = np.array([earlier, np.zeros(50)])
    batch = signals, np.empty((0, 0)), np.full(200, cap)
    found, left = descend(atoms, sums, *batch, codes.indices, codes.values, False)
    x = codes.to_scipy().toarray()
    residual = signals - x @ atoms
    errors = (residual**2).sum(axis=1)
    weights = np.minimum(cap / (errors + (x**2).sum(axis=1) - (x**2).max(axis=1)), 1)[:, None]
    use = (weights * x**2).sum(axis=0)
    rates = np.minimum(OVERSHOOT / (earlier + use), LONGEST_STEP / use)[:, None]
    assert_allclose(found, reference.unit(atoms + rates * ((weights * x).T @ residual)))
    assert_allclose(sums, [earlier + use, np.minimum(weights * x**2, cap).sum(axis=0)])
    assert left == pytest.approx(errors) and weights[0] < 0.01


def test_the_cap_is_a_multiple_of_the_capped_mean(rng):
    from dlbench_plugins.online.stream import _cap

    for energies in (rng.pareto(0.7, 1000), np.ones(5), np.array([1e9, 1, 1])):
        cap = _cap(energies, 8)
        assert cap == pytest.approx(8 * np.minimum(energies, cap).mean())


def test_each_atom_is_compared_with_its_nearest_more_used_one(rng):
    from dlbench.steps import squared_sines

    atoms, use = reference.unit(rng.normal(size=(600, 5))), rng.permutation(600) + 1.0
    cosines = np.where(use[:, None] < use, atoms @ atoms.T, 0)
    assert_allclose(squared_sines(atoms, use), 1 - (cosines**2).max(axis=1), atol=1e-12)


def test_on_patches_it_beats_aksvd(patches):
    assert against_aksvd(patches.train, patches.test, n_atoms=128, sparsity=8) < 1


def test_on_spectra_it_beats_aksvd(rng):
    centres, heights = rng.random((2, 5000, 3, 1))
    bumps = heights * np.exp(-(((np.linspace(0, 1, 64) - centres) / 0.06) ** 2) / 2)
    spectra = 1 + bumps.sum(axis=1)
    assert against_aksvd(spectra[:4000], spectra[4000:], n_atoms=128, sparsity=6) < 1


def test_on_patches_with_their_means_it_beats_aksvd(rng):
    pair = sampling.split_patches(list(Photos().images().values()), (6, 6), 6000, 2000, rng)
    train, test = (patches.reshape(-1, 36) for patches in pair)
    assert against_aksvd(train, test, n_atoms=128, sparsity=5) < 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["constant", "scaled"])
def test_rare_huge_signals_cost_no_planted_atom(seed, kind):
    rng = np.random.default_rng(seed)
    data = Planted(32, 64, 3).signals(6000, 1, (1, 1), rng)
    if kind == "constant":
        data.train[::200] += 200 / np.sqrt(32)
    else:
        data.train[::200] *= 100
    found = dlbench.learn(np.float32(data.train), n_atoms=66, sparsity=3, seed=seed)
    assert (abs(data.planted @ found.atoms.T).max(axis=1) > 0.99).all()


@pytest.mark.parametrize(
    "name",
    ["offset", "spectra", "rare-huge", "badly-scaled", "low-rank", "coherent", "few-signals"],
)
def test_on_hard_data_it_is_no_worse_than_aksvd(name):
    dlbench.check(name)
    data = registry.find(dlbench.Dataset, name)().signals(
        4000, 4000, (1, 1), np.random.default_rng(9)
    )
    assert against_aksvd(data.train, data.test, n_atoms=90, sparsity=4) < 1.05


def test_threads_do_not_change_it(patches, dtype):
    for signals in (patches.train, patches.train + 1):  # one start, and two
        first, second = (
            dlbench.learn(signals.astype(dtype), iterations=12, threads=count) for count in (1, 2)
        )
        assert_array_equal(first.atoms, second.atoms)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (40, 1), (40, 3)])
@pytest.mark.parametrize("n_atoms", [1, 2, 30])
def test_tiny_and_exact_problems_give_unit_atoms(rng, shape, n_atoms):
    signals = rng.integers(1, 3, shape) * (np.arange(shape[0]) % 3 < 2)[:, None]
    found = dlbench.learn(signals, n_atoms=n_atoms, sparsity=1, iterations=50)
    assert_allclose(np.linalg.norm(found.atoms, axis=1), 1)
    assert n_atoms < 30 or error(np.float64(signals), found, 1) < 1e-9


def test_100000_atoms_take_little_memory(rng):
    signals = rng.standard_normal((300, 16), np.float32)
    tracemalloc.start()
    found = dlbench.learn(signals, n_atoms=100_000, sparsity=2, iterations=5, batches=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6 and error(signals, found, 2) < 0.1


def test_it_streams_a_mapped_file(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("dlbench_plugins.online.stream.POOL_BYTES", 1 << 20)
    atoms = reference.unit(rng.normal(size=(8, 32)))
    sorted_by_kind = atoms[np.arange(400_000) // 50_000] * rng.uniform(50, 100, (400_000, 1))
    np.save(tmp_path / "rows.npy", sorted_by_kind.astype(np.int16))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    dlbench.learn(mapped[::100], n_atoms=12, sparsity=1, iterations=10)
    tracemalloc.start()
    found = dlbench.learn(mapped, n_atoms=12, sparsity=1, iterations=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 10
    assert (abs(atoms @ found.atoms.T).max(axis=1) > 0.99).all()


def test_huge_events_that_were_seen_only_twice_get_their_atoms(rng):
    data, patterns = Planted(32, 48, 3).signals(3000, 1000, (1, 1), rng), rng.normal(size=(5, 32))
    data.train[:10] += 50 * np.tile(patterns, (2, 1))
    data.test[:5] += 50 * patterns
    assert against_aksvd(data.train, data.test, n_atoms=48, sparsity=4) < 1.05
