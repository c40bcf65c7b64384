"""Other libraries run as their own authors would run them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from skimage.restoration import denoise_wavelet

import dlbench
import reference
from dlbench.plugin import registry

SPAMS = pytest.mark.skipif(
    bool(registry.find(dlbench.Learner, "spams").unavailable()), reason="needs SPAMS"
)
BM3D = pytest.mark.skipif(
    bool(registry.find(dlbench.Denoiser, "bm3d").unavailable()), reason="needs bm3d"
)


def has_avx2():
    from llvmlite.binding import get_host_cpu_features

    return bool(get_host_cpu_features().get("avx2"))


@pytest.mark.skipif(not has_avx2(), reason="needs an x86 processor with AVX2")
@pytest.mark.parametrize("name", ["ak-svd", pytest.param("spams", marks=SPAMS)])
def test_every_blas_runs_on_its_best_kernels_and_is_recorded(
    tiny_suite, tmp_path, no_report, monkeypatch, name
):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")  # as an old one would choose by itself
    libraries = dlbench.run(tiny_suite, tmp_path, algorithms=name).at[0, "blas"].split("; ")
    assert all(text.endswith(("Haswell", "SkylakeX")) for text in libraries)
    assert any("0.3.15" in text for text in libraries) == (name == "spams")


@SPAMS
@pytest.mark.skipif(not has_avx2(), reason="needs an x86 processor with AVX2")
def test_spams_has_its_best_kernels_outside_the_harness_too():
    script = """
import os, numpy as np, dlbench, threadpoolctl
dlbench.learn(np.eye(9), "spams", n_atoms=9, iterations=1)
assert "OPENBLAS_CORETYPE" not in os.environ
print(*(x["architecture"] for x in threadpoolctl.threadpool_info() if x["version"] == "0.3.15"))
"""
    bare = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    found = subprocess.check_output([sys.executable, "-c", script], env=bare, text=True)
    assert found.strip() in ("Haswell", "SkylakeX")


@SPAMS
def test_spams_learns_alike_at_any_scale(patches):
    def error(scale):
        signals = np.float32(patches.train * scale)
        found = dlbench.learn(signals, "spams", n_atoms=96, sparsity=4, iterations=10)
        return reference.rmse(patches.test, found.decode(dlbench.encode(patches.test, found, 4)))

    assert [error(1e-4), error(1)] == pytest.approx([error(255)] * 2, rel=0.02)


@pytest.mark.parametrize("scale", [1e-8, 1e-4, 1e6])
@pytest.mark.parametrize("name", ["sklearn-omp", pytest.param("spams-omp", marks=SPAMS)])
def test_coders_recover_exact_codes_at_any_scale(rng, dtype, name, scale):
    atoms, truth = reference.unit(rng.standard_normal((40, 100))), np.zeros((30, 40))
    for row in truth:
        row[rng.choice(40, 3, replace=False)] = rng.uniform(1, 2, 3)
    signals, context = (scale * truth @ atoms).astype(dtype), dlbench.Context(rng, threads=1)
    codes = registry.find(dlbench.Coder, name)().encode(signals, atoms.astype(dtype), 3, context)
    assert_allclose(codes @ np.eye(40) / scale, truth, atol=1e-4)


def test_the_sklearn_learner_is_given_its_threads(rng, monkeypatch):
    from sklearn.decomposition import MiniBatchDictionaryLearning

    seen = []

    def fit(model, _):
        seen.append(model.n_jobs)
        model.components_ = model.dict_init

    monkeypatch.setattr(MiniBatchDictionaryLearning, "partial_fit", fit)
    dlbench.learn(rng.standard_normal((50, 9)), "sklearn", n_atoms=9, iterations=1, threads=3)
    assert seen == [3]


def blas_threads():
    return {x["num_threads"] for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"}


def test_threads_also_limit_a_learners_own_blas(rng):
    seen = []

    class Spy(dlbench.Learner):
        name = "spy"

        def learn(self, signals, context):
            dlbench.primitives.principal_axes(signals)  # which takes a hold of its own
            seen.append(blas_threads())
            yield dlbench.Dense(signals)

    with threadpoolctl.threadpool_limits(2, "blas"):
        for threads in (1, None):
            dlbench.learn(rng.standard_normal((9, 4)), Spy, threads=threads)
        assert seen == [{1}, {2}]


def test_sedil_is_the_same_on_any_number_of_threads(patches):
    first, second = (dlbench.learn(patches.train, "sedil", iterations=4, threads=x) for x in (1, 2))
    assert_array_equal(first.atoms, second.atoms)


@BM3D
@pytest.mark.parametrize("colour", [False, True])
def test_bm3d_gives_what_its_package_gives(rng, colour):
    import bm3d

    clean = data.astronaut()[60:124, 170:234, slice(None) if colour else 0] / 255
    noisy = clean + 0.1 * rng.standard_normal(clean.shape)
    theirs = (bm3d.bm3d_rgb if colour else bm3d.bm3d)(noisy, 0.1)
    ours = dlbench.denoise(255 * noisy, 25.5, "bm3d") / 255
    assert reference.rmse(clean, ours) == pytest.approx(reference.rmse(clean, theirs), rel=0.003)


def test_bm4d_takes_bands_as_its_package_takes_a_volume(rng):
    bm4d = pytest.importorskip("bm4d")
    clean = np.stack([data.camera()[100 + x : 124 + x, 200:224] for x in range(12)], -1) / 255
    noisy = clean + 0.1 * rng.standard_normal(clean.shape)
    ours = dlbench.denoise(1000 * noisy, 100, "bm4d", channel_axis=-1) / 1000
    theirs = bm4d.bm4d(noisy, 0.1)
    assert reference.rmse(clean, ours) == pytest.approx(reference.rmse(clean, theirs), rel=0.01)


def test_wavelets_are_scikit_images_over_sixteen_shifts(rng):
    pytest.importorskip("pywt")
    noisy = np.sin(np.arange(1024) / 20) + 0.1 * rng.standard_normal(1024)
    options = {"sigma": 0.1, "wavelet": "sym8", "rescale_sigma": False}
    shifted = [np.roll(denoise_wavelet(np.roll(noisy, x), **options), -x) for x in range(16)]
    assert dlbench.denoise(noisy, 0.1, "wavelets") == pytest.approx(np.mean(shifted, axis=0))


@pytest.mark.parametrize("name", ["spams-lasso", "sklearn-lasso"])
@pytest.mark.parametrize("mode", ["plain", "positive", "mask"])
def test_a_peers_lasso_solves_the_same_problem(rng, name, mode):
    if registry.find(dlbench.Coder, name).unavailable() or (name, mode) == (
        "sklearn-lasso",
        "mask",
    ):
        pytest.skip("an optional peer, or a mode that it lacks")
    signals, atoms = rng.standard_normal((30, 20)), rng.standard_normal((25, 20))
    goal = {"penalty": 2.0, "positive": mode == "positive"}
    goal["mask"] = rng.random(signals.shape) > 0.3 if mode == "mask" else None
    theirs, ours = (
        np.asarray(dlbench.encode(signals, atoms, coder=x, **goal)) for x in (name, "lasso")
    )
    assert np.median(abs(theirs - ours).max(axis=1)) < 1e-6


@pytest.mark.parametrize("name", ["spams", "sklearn"])
def test_a_peer_learns_positive_atoms_for_the_given_penalty(rng, name):
    if registry.find(dlbench.Learner, name).unavailable():
        pytest.skip("an optional peer")
    pure = reference.unit(rng.random((8, 30)) ** 6)
    signals = 1e-3 * (rng.random((2000, 8)) * (rng.random((2000, 8)) < 0.2)) @ pure
    options = {"n_atoms": 12, "penalty": 1e-4, "positive": True, "positive_atoms": True}
    atoms = dlbench.learn(signals, name, iterations=20, **options).atoms
    assert atoms.min() >= 0 and np.median((pure @ atoms.T).max(axis=1)) > 0.98
