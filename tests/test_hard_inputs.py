"""Inputs that have tripped up similar tools."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench import InputError
from dlbench.primitives import to_host

SMALL = {
    "ak-svd": {"n_atoms": 12, "iterations": 3},
    "pak-svd": {"n_atoms": 12, "iterations": 3},
    "sbo": {"n_bases": 4, "initial_bases": 2, "rounds": 1},
    "p-sbo": {"n_bases": 4, "initial_bases": 2, "rounds": 1},
    "1onb": {},
}


def code(signals, atoms, *limits, **more):
    return dlbench.encode(signals, atoms, *limits, **more).to_scipy().toarray()


def test_coefficients_refer_to_the_atoms_as_given(put):
    atoms = put(np.diag([10.0, 1, 1, 1]))
    assert_allclose(code(put([[1.0, 3, 0, 0]]), atoms, 1), [[0, 3, 0, 0]])
    assert_allclose(code(put([[1.0, 3, 0, 0]]), atoms, 2), [[0.1, 3, 0, 0]])


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
@pytest.mark.parametrize("third", ["copy", "rounded", "zero"])
def test_dependent_atoms_add_nothing_at_any_scale(put, dtype, scale, third):
    atoms = np.eye(4, dtype=dtype)[[0, 1, 0]]
    atoms[2, 2], atoms[2, 0] = np.finfo(dtype).eps * (third == "rounded"), third != "zero"
    signal = np.array([[3, 2, 1, 0]], dtype) * dtype(scale)
    for given in (atoms, atoms * dtype(scale)):
        codes = code(put(signal), put(given), 3)
        assert np.count_nonzero(codes) == 2
        assert np.linalg.norm(signal - codes @ given) / scale == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scale_leaves_the_support_alone(rng, put, dtype, scale):
    signals = rng.standard_normal((10, 16)).astype(dtype)
    bases = np.linalg.qr(rng.standard_normal((3, 16, 16)))[0]
    for dictionary in (put(bases.reshape(-1, 16)), dlbench.UnionOfBases(put(bases))):
        plain = code(put(signals), dictionary, tolerance=2.0)
        scaled = code(put(signals * dtype(scale)), dictionary, tolerance=2.0 * scale)
        assert_array_equal(scaled != 0, plain != 0)


def test_more_coherent_atoms_never_spoil_the_fit(rng, put):
    atoms = (1 + 0.02 * rng.standard_normal((400, 64))).astype(np.float32)
    signals = rng.standard_normal((6, 64)).astype(np.float32)
    few, all_ = (
        np.linalg.norm(signals - code(put(signals), put(atoms), s) @ atoms, axis=1)
        for s in (32, 64)
    )
    assert all_.max() < few.max()


def test_the_tolerance_is_a_norm(put):
    for dictionary in (put(np.eye(4)), dlbench.UnionOfBases(put(np.eye(4)[None]))):
        assert_allclose(code(put([[4.0, 3, 2, 1]]), dictionary, tolerance=2.5), [[4, 3, 0, 0]])


def test_a_tolerance_near_rounding_is_still_met(put):
    signal = np.array([[1, 1e-4, 0, 0]], np.float32)
    for dictionary in (put(np.eye(4)), dlbench.UnionOfBases(put(np.eye(4)[None]))):
        assert_allclose(code(put(signal), dictionary, tolerance=1e-5), signal)


@pytest.mark.parametrize("limits", [{"sparsity": 2}, {"tolerance": 0.0}])
def test_zero_signals_and_no_signals_give_empty_codes(put, limits):
    for dictionary in (dlbench.Dense(put(np.eye(4))), dlbench.UnionOfBases(put([np.eye(4)] * 2))):
        for count in (3, 0):
            codes = dlbench.encode(put(np.zeros((count, 4))), dictionary, **limits)
            assert codes.to_scipy().nnz == 0
            assert_array_equal(to_host(dictionary.decode(codes)), np.zeros((count, 4)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SMALL)
def test_degenerate_data_gives_a_sound_dictionary(rng, dtype, name):
    rank_two = rng.standard_normal((2, 8))[np.arange(40) % 2] * rng.uniform(0.5, 2, (40, 1))
    half_zero = rng.standard_normal((40, 8)) * (np.arange(40) % 2)[:, None]
    for signals in (half_zero, half_zero[1:2], rank_two):
        found = dlbench.learn(signals.astype(dtype), name, sparsity=2, **SMALL[name])
        assert_allclose(np.linalg.norm(found.atoms, axis=1), 1, atol=1e-5)
        for basis in getattr(found, "bases", []):
            assert_allclose(basis @ basis.T, np.eye(8), atol=1e-5)
    assert reference.rmse(rank_two, code(rank_two, found, 2) @ found.atoms) < 1e-5


@pytest.mark.parametrize("signals", [np.zeros((9, 4)), np.zeros((0, 4))])
def test_nothing_to_learn_from(signals):
    with pytest.raises(InputError, match="nothing to learn from"):
        dlbench.learn(signals, "ak-svd", sparsity=1)


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1j, "real")])
def test_bad_values_are_named_and_placed(put, bad, word):
    # The CPU looks at this many in two parts. The emulator would take minutes to code them.
    last = 69999 if isinstance(put(np.ones(1)), np.ndarray) else 69
    signals, atoms = np.ones((last + 1, 4), type(bad)), np.eye(4, dtype=type(bad))
    signals[last, 2] = atoms[1, 3] = bad
    for call, place in [
        (lambda: dlbench.encode(put(signals), put(np.eye(4)), 1), f"signals[{last}, 2]"),
        (lambda: dlbench.learn(put(signals), "pak-svd"), f"signals[{last}, 2]"),
        (lambda: dlbench.encode(put(np.ones((2, 4))), put(atoms), 1), "atoms[1, 3]"),
        (lambda: dlbench.learn(put(np.ones((2, 4))), "pak-svd", init=put(atoms)), "init[1, 3]"),
    ]:
        with pytest.raises(InputError, match=word) as caught:
            call()
        assert place in str(caught.value)


@pytest.mark.parametrize(
    ("shape", "n_atoms", "sparsity", "word"),
    [
        ((9, 4), 6, 0, "sparsity"),
        ((9, 4), 6, 5, "sparsity"),
        ((9, 4), 2, 3, "sparsity"),
        ((4, 9), 6, 2, "transposed"),
    ],
)
def test_impossible_sizes_show_both_shapes(shape, n_atoms, sparsity, word):
    atoms = np.ones((n_atoms, 4))
    for call in (
        lambda: dlbench.encode(np.ones(shape), atoms, sparsity),
        lambda: dlbench.learn(np.ones(shape), "ak-svd", init=atoms, sparsity=sparsity),
    ):
        with pytest.raises(InputError, match=word) as caught:
            call()
        assert str(shape) in str(caught.value) and str(atoms.shape) in str(caught.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: dlbench.encode(y, y), "sparsity=, tolerance="),
        (lambda y: dlbench.encode(y, y, 1.5), "whole number"),
        (lambda y: dlbench.encode(y, y, tolerance=np.nan), "tolerance must be"),
        (lambda y: dlbench.encode(y[0], y, 1), r"signals\[None\]"),
        (lambda y: dlbench.encode(np.float32(y * 1e20), y, 1), "rescale"),
        (lambda y: dlbench.encode(np.float32(y), y * 1e-30, 1), "rescale"),
        (lambda y: dlbench.encode(y, dlbench.UnionOfBases(2 * y[None]), 1), "not orthonormal"),
        (lambda y: dlbench.Dense(y[:2]).decode(dlbench.encode(y, y, 1)), "do not belong"),
        (lambda y: dlbench.learn(y, "aksvd"), "Did you mean 'ak-svd'"),
        (lambda y: dlbench.learn(y, "ak-svd", n_atom=3), "Did you mean 'n_atoms'"),
        (lambda y: dlbench.learn(y, "ak-svd", iterations=0), "iterations=0"),
        (lambda y: dlbench.learn(y, "ak-svd", n_atoms=10**9), "n_atoms must be"),
        (lambda y: dlbench.learn(y, "dct", init=y), "does not take init"),
    ],
)
def test_other_mistakes_are_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(np.eye(4))


def test_every_layout_gives_the_same_result_and_is_left_alone(rng, tmp_path):
    whole = rng.integers(-50, 50, (300, 10))
    plain = whole.astype(float)
    np.save(tmp_path / "signals.npy", plain)
    layouts = [
        whole,
        whole.astype(np.int8),
        plain.tolist(),
        plain.astype(">f8"),
        np.asfortranarray(plain),
        np.repeat(plain, 2, axis=1)[:, ::2],
        plain[::-1].copy()[::-1],
        np.load(tmp_path / "signals.npy", mmap_mode="r"),
    ]
    for signals in layouts:
        assert_array_equal(code(signals, signals[:20], 3), code(plain, plain[:20], 3))
        for name in SMALL:
            found, expected = (
                dlbench.learn(y, name, sparsity=2, **SMALL[name]) for y in (signals, plain)
            )
            assert_array_equal(found.atoms, expected.atoms)
        assert_array_equal(signals, whole)


@pytest.mark.parametrize("limits", [{"sparsity": 2}, {"tolerance": 1e9}])
def test_coding_memory_does_not_grow_with_the_signals(rng, limits):
    atoms = rng.standard_normal((256, 64))

    def extra(count):
        signals = np.asfortranarray(rng.integers(255, size=(count, 64), dtype=np.uint8))
        tracemalloc.start()
        codes = dlbench.encode(signals, atoms, threads=1, **limits)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - 2 * (codes.values.nbytes + codes.indices.nbytes)

    extra(100)
    assert extra(200_000) < extra(20_000) + 500_000


def test_calls_from_several_threads_agree_and_restore_blas(patches):
    def work(_):
        found = dlbench.learn(patches.train, "sbo", n_bases=6)
        return code(patches.test, found.atoms, 4)

    with threadpoolctl.threadpool_limits(2, "blas"):
        with ThreadPoolExecutor(4) as pool:
            first, *others = pool.map(work, range(6))
        pools = threadpoolctl.threadpool_info()
        assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {2}
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_read_only_install_with_no_home_works_even_after_a_fork(tmp_path):
    copy = tmp_path / "dlbench"
    shutil.copytree(
        Path(dlbench.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()  # unlike permissions, a file in the way also stops root
    script = """
import os, numpy as np, dlbench
assert dlbench.__file__.startswith(os.getcwd())
count = lambda: dlbench.encode(np.ones((50000, 4)), np.eye(4), 2, threads=2).to_scipy().nnz
assert count() == 100000
if os.fork() == 0:
    os._exit(count() != 100000)
assert os.wait()[1] == 0
"""
    environment = {"HOME": os.devnull, "PATH": os.environ["PATH"]}
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True, timeout=120
    )
