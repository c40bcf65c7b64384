"""Each rival method against its own mathematics."""

import dictlearn
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench_plugins.ksvd import lanczos_update
from dlbench_plugins.orthogonal import mixed_bases
from dlbench_plugins.separable import sedil, sukro, tksvd_update
from dlbench_plugins.separable.sedil_terms import in_blocks


def error(signals, dictionary, sparsity):
    return reference.rmse(signals, dictionary.decode(dlbench.encode(signals, dictionary, sparsity)))


@pytest.mark.parametrize("n_signals", [100, 1000])
def test_ksvd_is_dictlearns(rng, n_signals):
    signals, init = (
        rng.standard_normal((n_signals, 20)),
        reference.unit(rng.standard_normal((30, 20))),
    )
    peer = dictlearn.DictionaryLearning(
        30, fit_algorithm="ksvd", n_nonzero_coefs=4, max_iter=5, dict_init=init
    )
    found = dlbench.learn(signals, "k-svd", init=init, sparsity=4, iterations=5)
    assert_allclose(abs((found.atoms * peer.fit(signals).components_).sum(axis=1)), 1, atol=1e-8)


def test_uonb_takes_a_procrustes_step_for_each_basis(rng):
    signals, bases = rng.standard_normal((300, 6)), np.linalg.qr(rng.standard_normal((3, 6, 6)))[0]
    codes = dlbench.encode(signals, bases.reshape(-1, 6), 3)
    found, blocks = (
        mixed_bases.refit_bases(signals, bases, codes),
        np.hsplit(codes.to_scipy().toarray(), 3),
    )
    for k in range(3):
        rest = signals - sum(blocks[j] @ bases[j] for j in range(3) if j != k)
        u, _, vt = np.linalg.svd(blocks[k].T @ rest)
        bases[k] = u @ vt
    assert_allclose(found, bases, atol=1e-8)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_ksvd_fits_the_leading_singular_pair(rng, dtype, scale):
    signals, atoms = rng.standard_normal((90, 21)), reference.unit(rng.standard_normal((40, 21)))
    codes = dlbench.encode((scale * signals).astype(dtype), atoms, 2)
    weights = codes.to_scipy().toarray() / np.float64(scale)
    residual = (scale * (signals - weights @ atoms)).astype(dtype)
    found = lanczos_update.update(residual, atoms.astype(dtype), codes)[0]
    for atom in np.flatnonzero(weights.any(axis=0)):
        rows = np.flatnonzero(weights[:, atom])
        weights[rows, atom] = 0
        wanted = signals[rows] - weights[rows] @ atoms
        direction = np.linalg.svd(wanted)[2][0]
        atoms[atom] = direction * np.sign(direction @ atoms[atom])
        weights[rows, atom] = wanted @ atoms[atom]
    assert_allclose(found, atoms, atol=3e3 * np.finfo(dtype).eps)


def test_tksvd_alternates_on_each_pair_in_turn(rng):
    left, right = reference.unit(rng.normal(size=(6, 5))), reference.unit(rng.normal(size=(9, 7)))
    patches = rng.normal(size=(40, 5, 7))
    codes = dlbench.encode(patches.reshape(40, -1), dlbench.Separable(left, right), 3)
    found = tksvd_update.update(patches.reshape(40, -1), left, right, codes, 2)
    grids = codes.to_scipy().toarray().reshape(40, 6, 9)
    for i, j in np.argwhere(grids.any(axis=0)):
        rows = np.flatnonzero(grids[:, i, j])
        x, grids[rows, i, j] = grids[rows, i, j], 0
        wanted = patches[rows] - left.T @ grids[rows] @ right
        for _ in range(2):
            left[i] = reference.unit(np.einsum("k,kab,b->a", x, wanted, right[j]))
            right[j] = reference.unit(np.einsum("k,kab,a->b", x, wanted, left[i]))
            x = wanted @ right[j] @ left[i]
        grids[rows, i, j] = x
    assert_allclose(found[0], left, atol=1e-10)
    assert_allclose(found[1], right, atol=1e-10)


def test_sedil_cost_is_the_papers_and_its_gradient_matches_finite_differences(rng):
    left, right = reference.unit(rng.normal(size=(5, 3))), reference.unit(rng.normal(size=(6, 4)))
    codes, patches = 0.2 * rng.normal(size=(11, 5, 6)), rng.normal(size=(11, 3, 4))
    point, terms = [left, right, in_blocks(codes)], (in_blocks(patches), 11, 0.03, 0.02, 100)
    cost, gradient = sedil.objective(point, *terms)
    fit = ((left.T @ codes @ right - patches) ** 2).sum() / 22
    barrier = -sum(
        np.log(1 - (d[i] @ d[j]) ** 2)
        for d in (left, right)
        for i in range(len(d))
        for j in range(i)
    )
    assert cost == pytest.approx(
        fit + 0.03 / 11 * np.log(1 + 100 * codes**2).sum() + 0.02 * barrier
    )
    for part in range(3):
        step = [1e-7 * rng.normal(size=x.shape) * (i == part) for i, x in enumerate(point)]
        ahead, behind = (
            sedil.objective([x + sign * d for x, d in zip(point, step, strict=True)], *terms)[0]
            for sign in (1, -1)
        )
        assert (ahead - behind) / 2 == pytest.approx((gradient[part] * step[part]).sum(), rel=1e-5)


def test_sukro_has_the_kronecker_rank_that_it_reports(patches, rng):
    a, b = rng.normal(size=(3, 2)), rng.normal(size=(5, 4))
    assert_array_equal(sukro.rearranged(np.kron(a, b), (3, 5, 2, 4)), np.outer(a, b))
    weak, strong = (
        dlbench.learn(patches.train, "sukro", iterations=5, penalty=x) for x in (0.005, 0.3)
    )
    assert len(strong.lefts) < len(weak.lefts) and error(patches.train, weak, 8) < error(
        patches.train, strong, 8
    )
    for found in (weak, strong):
        total, terms = sum(map(np.kron, found.lefts, found.rights)), len(found.lefts)
        assert np.linalg.matrix_rank(sukro.rearranged(total, (16, 16, 8, 8))) == terms
        assert found.n_parameters == terms * 256


def test_sukro_admm_reaches_the_closed_form_for_orthogonal_codes(rng):
    sizes, cross = (3, 4, 2, 3), rng.normal(size=(12, 6))
    u, strengths, vt = np.linalg.svd(sukro.rearranged(cross, sizes), full_matrices=False)
    expected = sukro.restored(u * np.maximum(strengths - 2.5, 0) @ vt, sizes)
    first, second = sukro.refit(np.eye(12), cross, np.zeros((12, 6)), 2.5, sizes, 80)
    assert_allclose(sukro.restored(first @ second, sizes), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["tksvd", "sedil", "sukro", "pairwise-ak-svd"])
def test_separable_learners_improve_on_a_random_start(patches, name):
    early, late = (
        dlbench.learn(
            np.float32(patches.test), name, n_atoms=100, start="gaussian", iterations=count
        )
        for count in (1, 60 if name == "sedil" else 8)
    )
    assert error(patches.test, late, 8) < 0.95 * error(patches.test, early, 8)


def test_ksvd_leaves_a_lesser_singular_vector(dtype):
    signals = np.array([[1, 0.9, 0.9], [1, -0.9, -0.9]], dtype)
    found = dlbench.learn(signals, "k-svd", init=np.eye(3)[:1], sparsity=1, iterations=1)
    assert_allclose(abs(found.atoms), [[0, 0.5**0.5, 0.5**0.5]], atol=1e-5)
