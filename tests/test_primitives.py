"""Each primitive against independent truth, on every device."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp

import reference
from dlbench import Codes, primitives
from dlbench.primitives import to_host

TOLERANCE = {np.float32: 2e-4, np.float64: 1e-9}


def dense(codes):
    return codes.to_scipy().toarray()


def random_bases(rng, count, size):
    return np.linalg.qr(rng.standard_normal((count, size, size)))[0]


@pytest.mark.parametrize(
    ("m", "p", "n", "s"), [(60, 64, 256, 8), (25, 9, 20, 4), (7, 47, 333, 19), (1, 33, 700, 5)]
)
def test_omp_agrees_with_scikit_learn(rng, put, dtype, m, p, n, s):
    signals, atoms = rng.standard_normal((m, p)), reference.unit(rng.standard_normal((n, p)))
    expected = orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=s).T.reshape(m, n)
    codes = primitives.omp(put(signals.astype(dtype)), put(atoms), s)
    assert codes.values.dtype == dtype
    assert_array_equal(dense(codes) != 0, expected != 0)
    assert_allclose(dense(codes), expected, atol=TOLERANCE[dtype])


def test_omp_agrees_with_scikit_learn_on_coherent_atoms(patches, put):
    signals, atoms = (
        patches.test[:30],
        reference.unit(patches.train[patches.train.any(axis=1)][:256]),
    )
    signals = signals[signals.std(axis=1) > 0.01]
    expected = orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=16).T
    assert_allclose(dense(primitives.omp(put(signals), put(atoms), 16)), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_omp_to_a_tolerance_and_a_sparsity_at_random_sizes(seed, put):
    rng = np.random.default_rng(seed)
    p, n = rng.integers(3, 40), rng.integers(3, 150)
    signals = rng.standard_normal((12, p)) * rng.uniform(0, 1, (12, 1))
    atoms = rng.standard_normal((n, p)) * rng.uniform(0.1, 10, (n, 1))
    sparsity, tolerance = [None, min(n, p) // 2][seed % 2], 0.2 * np.sqrt(p)
    expected = [reference.omp(y, atoms, sparsity or min(n, p), tolerance) for y in signals]
    codes = primitives.omp(put(signals), put(atoms), sparsity, tolerance)
    assert_allclose(dense(codes), expected, atol=1e-8)


@pytest.mark.parametrize(("count", "p", "s"), [(1, 64, 8), (5, 21, 4), (3, 6, 6), (2, 1, 1)])
def test_select_keeps_the_largest_coefficients_of_the_best_basis(rng, put, dtype, count, p, s):
    signals, bases = rng.standard_normal((37, p)), random_bases(rng, count, p)
    codes = primitives.select(put(signals.astype(dtype)), put(bases), s)
    expected = reference.code_in_union(signals, bases, s)
    assert_allclose(dense(codes) @ bases.reshape(-1, p), expected, atol=TOLERANCE[dtype])
    assert (to_host(codes.counts) == s).all()


def test_select_to_a_tolerance_takes_the_basis_with_fewest_coefficients(rng, put):
    signals = rng.standard_normal((40, 20)) * rng.uniform(0.1, 1.5, (40, 1))
    bases = random_bases(rng, 4, 20)
    codes = primitives.select(put(signals), put(bases), 12, 1.5)
    for signal, code in zip(signals, dense(codes), strict=True):
        basis, count = reference.best_basis_to_tolerance(signal, bases, 1.5, 12)
        expected = np.zeros((4, 20))
        expected[basis] = reference.keep_largest(bases[basis] @ signal, count) if count else 0
        assert_allclose(code, expected.ravel(), atol=1e-10)


def test_select_assigned_obeys_any_assignment(rng, put):
    signals, bases = rng.standard_normal((50, 10)), random_bases(rng, 3, 10)
    assignment = np.concatenate([rng.integers(3, size=20), np.ones(30, int)])
    codes = dense(primitives.select_assigned(put(signals), put(bases), put(assignment), 3))
    expected = reference.keep_largest(np.einsum("mij,mj->mi", bases[assignment], signals), 3)
    assert_allclose(codes.reshape(50, 3, 10)[np.arange(50), assignment], expected, atol=1e-12)
    assert np.count_nonzero(codes) == 150


@pytest.mark.parametrize("size", [1, 7, 20, 45, 90])
def test_polar_is_the_svd_factor(rng, put, dtype, size):
    u, vt, anchors = (random_bases(rng, 3, size) for _ in range(3))
    matrices = (u * np.geomspace(1, 0.02, size)) @ vt * 1e6
    found = primitives.polar(put(matrices.astype(dtype)), put(anchors))
    assert_allclose(to_host(found), u @ vt, atol=TOLERANCE[dtype])


def test_polar_of_singular_matrices_is_orthogonal_and_optimal(rng, put, dtype):
    anchors = random_bases(rng, 2, 12).astype(dtype)
    matrices = np.zeros((2, 12, 12), dtype)
    matrices[0] = rng.standard_normal((12, 3)) @ rng.standard_normal((3, 12))
    found = to_host(primitives.polar(put(matrices), put(anchors)))
    assert_allclose(found[0] @ found[0].T, np.eye(12), atol=30 * np.finfo(dtype).eps)
    assert_allclose((found[0] * matrices[0]).sum(), np.linalg.norm(matrices[0], "nuc"), rtol=1e-5)
    assert_array_equal(found[1], anchors[1])


@pytest.mark.parametrize("group", [1, 4, 30])
def test_sweep_follows_the_update_rule(rng, put, dtype, group):
    signals, atoms = rng.standard_normal((70, 19)), reference.unit(rng.standard_normal((30, 19)))
    start = np.array([reference.omp(y, atoms[:-1], 3) for y in signals])
    start = np.pad(start, [(0, 0), (0, 1)])  # the last atom is unused
    sparse = Codes.from_matrix(start.astype(dtype))
    codes, given = Codes(put(sparse.indices), put(sparse.values), 30), put(atoms.astype(dtype))
    residual = primitives.residual(put(signals.astype(dtype)), given, codes)
    new_atoms, new_codes = primitives.sweep(residual, given, codes, group)
    expected_atoms, expected_codes = reference.sweep(signals, atoms, start, group)
    assert_allclose(to_host(new_atoms), expected_atoms, atol=TOLERANCE[dtype])
    assert_allclose(dense(new_codes), expected_codes, atol=TOLERANCE[dtype])
    assert_array_equal(to_host(given), atoms.astype(dtype))


def test_products_of_codes(rng, put):
    signals, atoms = rng.standard_normal((40, 21)), rng.standard_normal((33, 21))
    codes = primitives.omp(put(signals), put(atoms), 4)
    assert_allclose(to_host(primitives.decode(codes, put(atoms))), dense(codes) @ atoms, atol=1e-12)
    found = to_host(primitives.correlate(codes, put(signals)))
    assert_allclose(found, dense(codes).T @ signals, atol=1e-12)
