"""Composite and separable dictionaries, against plain NumPy."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench import Composite, Dense, InputError, Separable, UnionOfBases
from dlbench_plugins.separable.pairwise_update import lines_of, update

LIMITS = [{"sparsity": 5}, {"sparsity": 9, "tolerance": 1.5}]


def dense(signals, dictionary, **limits):
    return dlbench.encode(signals, dictionary, **limits).to_scipy().toarray()


def wrap(half):
    return UnionOfBases(half) if half.ndim == 3 else Dense(half)


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("shapes", [(4, 3), (3, 1), (3, -37), (-70, 2), (-9, -20)], ids=str)
def test_composite_codes_are_omp_on_the_composed_dictionary(rng, dtype, shapes, limits):
    halves = [
        np.linalg.qr(rng.standard_normal((n, 18, 18)))[0]
        if n > 0
        else rng.standard_normal((-n, 18))
        for n in shapes
    ]
    signals = rng.standard_normal((70, 18)) * rng.uniform(0.2, 1, (70, 1))
    found = dense(signals.astype(dtype), Composite(*map(wrap, halves)), **limits)
    assert_allclose(found, reference.composite(signals, halves, **limits), atol=1e-4)


def test_halves_that_share_their_atoms(rng):
    union = UnionOfBases(np.linalg.qr(rng.standard_normal((3, 8, 8)))[0])
    signals, both = rng.standard_normal((30, 8)), Composite(union, union)
    assert_allclose(
        dense(signals, both, sparsity=4) @ both.atoms,
        reference.code_in_union(signals, union.bases, 4),
    )


@pytest.mark.parametrize("name", ["sbo-c1", "sbo-c", "ak-c", "s-ak", "ak-s"])
def test_each_preset_is_its_algorithm(rng, name):
    mixing = np.linspace(1, 1.5, 6)[:, None] * np.linalg.qr(rng.normal(size=(6, 6)))[0]
    external, noisy = (rng.laplace(size=(1200, 6)) @ mixing for _ in range(2))

    def learn(kind, signals):
        stream = np.random.default_rng(3)
        if kind == "1onb":
            return reference.one_basis(signals, 2, 5)[None]
        if kind == "sbo":
            return reference.sbo(signals, 6, 2, 5, stream)
        return reference.aksvd(signals, reference.unit(stream.standard_normal((7, 6))), 2, 2)

    kinds = {
        "sbo-c1": "sbo 1onb",
        "sbo-c": "sbo sbo",
        "ak-c": "ak ak",
        "s-ak": "sbo ak",
        "ak-s": "ak sbo",
    }[name].split()
    halves = [learn(kind, signals) for kind, signals in zip(kinds, (external, noisy), strict=True)]
    settings = {"external_atoms": 7, "internal_atoms": 7, "external_bases": 6, "internal_bases": 6}
    for side, kind in zip(("external", "internal"), kinds, strict=True):
        settings[f"{side}_params"] = {"iterations": 2} if kind == "ak" else {}
    found = dlbench.learn(noisy, name, external=external, sparsity=2, seed=3, **settings)
    expected = reference.composite(noisy[:200], halves, 2) @ np.vstack(
        [x.reshape(-1, 6) for x in halves]
    )
    assert_allclose(found.decode(dlbench.encode(noisy[:200], found, 2)), expected, atol=1e-6)


def test_any_learner_is_a_half(patches):
    halves = {"external_learner": "pairwise-ak-svd", "internal_learner": "p-sbo"}
    found = dlbench.learn(patches.test, "composite", external=patches.train, **halves)
    assert isinstance(found.external, Separable) and isinstance(found.internal, UnionOfBases)
    with pytest.raises(InputError, match="external="):
        dlbench.learn(patches.test, "sbo-c")


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize(
    "shapes", [((16, 8), (16, 8)), ((7, 3), (21, 6)), ((9, 5), (3, 4)), ((2, 1), (40, 12))], ids=str
)
def test_2d_omp_is_omp_on_the_kronecker_product(rng, dtype, shapes, limits):
    left, right = (rng.standard_normal(shape) for shape in shapes)
    atoms = np.kron(left, right)
    signals = rng.standard_normal((20, atoms.shape[1]))
    assert_array_equal(Separable(left, right).atoms, atoms)
    expected = np.array([reference.omp(signal, atoms, **limits) for signal in signals])
    found = dense(signals.astype(dtype), Separable(left, right), **limits)
    assert_allclose(found @ atoms, expected @ atoms, atol=1e-3)
    if left.shape[1] > 1:  # or else atoms come in parallel pairs, and either will do
        assert_array_equal(found != 0, expected != 0)


@pytest.mark.parametrize(("left_shape", "right_shape"), [((6, 4), (7, 5)), ((4, 19), (11, 9))])
def test_pairwise_update_is_the_posters_and_never_raises_the_error(rng, left_shape, right_shape):
    left, right = (
        reference.unit(rng.standard_normal(shape)) for shape in (left_shape, right_shape)
    )
    patches = rng.standard_normal((60, left_shape[1], right_shape[1]))
    signals, grid = patches.reshape(60, -1), (60, len(left), len(right))
    for _ in range(5):
        codes = dlbench.encode(signals, Separable(left, right), 6)
        before = reference.rmse(signals, Separable(left, right).decode(codes))
        expected = reference.pairwise_update(
            patches, left, right, codes.to_scipy().toarray().reshape(grid)
        )
        (left, right), codes = update(lines_of(patches), [left, right], codes)
        for ours, theirs in zip(
            (left, right, codes.to_scipy().toarray().reshape(grid)), expected, strict=True
        ):
            assert_allclose(ours, theirs, atol=1e-8)
        assert reference.rmse(signals, Separable(left, right).decode(codes)) < before


def test_pairwise_learning_recovers_planted_factors(dtype):
    rates = []
    for seed in range(5):
        rng = np.random.default_rng([seed, 1])
        left, right = (reference.unit(rng.standard_normal(shape)) for shape in ((12, 8), (14, 10)))
        picks = rng.random((3000, 12 * 14)).argsort()[:, :3]
        signals = (rng.standard_normal((3000, 3, 1)) * np.kron(left, right)[picks]).sum(axis=1)
        signals += 0.005 * rng.standard_normal(signals.shape)
        found = dlbench.learn(
            signals.astype(dtype),
            "pairwise-ak-svd",
            patch_shape=(8, 10),
            n_left=12,
            n_right=14,
            sparsity=3,
        )
        for planted, learned in ((left, found.left), (right, found.right)):
            rates.append(np.mean(abs(planted @ learned.T).max(axis=1) > 0.99))
    assert np.mean(rates) > 0.9


def structures(rng):
    union = UnionOfBases(np.linalg.qr(rng.standard_normal((2, 6, 6)))[0].astype(np.float32))
    pair = Separable(rng.standard_normal((3, 2)), rng.standard_normal((4, 3)))
    return [Dense(rng.standard_normal((9, 6))), union, pair, Composite(pair, union)]


def test_every_structure_survives_saving(rng, tmp_path):
    signals = rng.standard_normal((9, 6))
    for original in structures(rng):
        original.save(tmp_path / "no suffix")
        loaded = dlbench.load_dictionary(tmp_path / "no suffix")
        assert (type(loaded), loaded.n_parameters) == (type(original), original.n_parameters)
        assert loaded.atoms.dtype == original.atoms.dtype
        assert_array_equal(loaded.atoms, original.atoms)
        assert_array_equal(dense(signals, loaded, sparsity=2), dense(signals, original, sparsity=2))


def test_a_stored_dictionary_of_format_1_still_opens():
    found = dlbench.load_dictionary(Path(__file__).parent / "data" / "dictionary-v1.npz")
    assert_array_equal(found.external.external.atoms, [[1, 2], [3, 4]])
    assert_array_equal(found.external.internal.bases, [[[0, 1], [1, 0]]])
    assert_array_equal(found.internal.left, [[2]])
    assert_array_equal(found.internal.right, [[5, 6]])


def test_other_files_are_refused_and_never_unpickled(tmp_path):
    np.savez(tmp_path / "pickled.npz", format_version=1, structure="dense", atoms=np.array([{}]))
    np.savez(tmp_path / "newer.npz", format_version=3)
    (tmp_path / "text.npz").write_text("atoms")
    for name, message in (
        ("pickled", "Object arrays"),
        ("newer", "upgrade"),
        ("text", "not a zip"),
    ):
        with pytest.raises(InputError, match=message):
            dlbench.load_dictionary(tmp_path / f"{name}.npz")
