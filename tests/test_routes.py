"""Every route to dense OMP on the CPU gives the codes of plain NumPy, whatever its shortcuts."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dlbench
import reference
from dlbench.kernels.cpu.pursuit import (
    basis_screen,
    dense_omp,
    gram_matrix,
    int16_screen,
    route_costs,
)
from dlbench.kernels.cpu.updates import codes_by_atom
from dlbench.kernels.simd.blocks import readable


@pytest.fixture(params=list(dense_omp.ROUTES))
def route(request, monkeypatch):
    monkeypatch.setattr(route_costs, "cheapest", lambda *_: (request.param, 1e6))


def code(*arguments, **limits):
    return dlbench.encode(*arguments, **limits).to_scipy().toarray()


@pytest.mark.parametrize("seed", range(8))
def test_random_sizes_and_limits(route, dtype, seed):
    rng = np.random.default_rng(seed)
    m, p, n = rng.integers(1, 110), rng.integers(2, 70), rng.integers(2, [40, 2500][seed % 2])
    signals = (rng.standard_normal((m, p)) * rng.uniform(0, 1, (m, 1))).astype(dtype)
    atoms = (rng.standard_normal((n, p)) * rng.uniform(0.1, 10, (n, 1))).astype(dtype)
    sparsity, tolerance = max(min(n, p) // 2, 1), [None, 0.2 * np.sqrt(p)][seed // 4]
    expected = np.array(
        [
            reference.omp(y.astype(float), atoms.astype(float), sparsity, tolerance or 0)
            for y in signals
        ]
    )
    found = code(signals, atoms, sparsity, tolerance)
    # In float32, rounding may settle a near tie the other way.
    same = ((found != 0) == (expected != 0)).all(axis=1)
    assert same.mean() >= (1 if dtype is np.float64 else 0.95)
    assert_allclose(found[same], expected[same], atol=2e3 * np.finfo(dtype).eps)


def test_atoms_closer_than_16_bits_are_told_apart(route, rng):
    centres = rng.standard_normal((30, 41))
    atoms = reference.unit(np.repeat(centres, 50, axis=0) + 1e-6 * rng.standard_normal((1500, 41)))
    signals = rng.standard_normal((60, 41))
    assert_array_equal(
        dlbench.encode(signals, atoms, 1).indices[:, 0], abs(signals @ atoms.T).argmax(axis=1)
    )


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_exactly_sparse_signals_stop_at_their_own_atoms(route, rng, dtype, scale):
    atoms, truth = reference.unit(rng.standard_normal((1600, 200))), np.zeros((9, 1600))
    for row in truth[1:]:
        row[rng.choice(1599, 5, replace=False)] = rng.uniform(1, 2, 5)
    atoms[-1] = 0
    found = code((scale * truth @ atoms).astype(dtype), (scale * atoms).astype(dtype), 20)
    assert_array_equal(found != 0, truth != 0)
    assert_allclose(found, truth, atol=1e-5)


def test_a_signal_outside_the_span_takes_no_atom(route):
    assert not code(np.eye(40)[30:], np.eye(40)[:30], 3).any()


@pytest.mark.parametrize(
    ("bad", "message"),
    [(np.nan, r"atoms\[17, 2\] is NaN"), (-np.inf, "infinite"), (1e30, "rescale")],
)
def test_bad_atoms_are_refused_whatever_the_signals(route, rng, bad, message):
    atoms = rng.standard_normal((600, 8), np.float32)
    atoms[17, 2] = bad
    for signals in (np.ones((70, 8)), np.zeros((3, 8)), np.zeros((0, 8))):
        for limits in ({"sparsity": 2}, {"tolerance": 0.5}):
            with pytest.raises(dlbench.InputError, match=message):
                dlbench.encode(signals.astype(np.float32), atoms, **limits)
    with pytest.raises(dlbench.InputError, match="rescale"):
        dlbench.encode(np.ones((1, 8), np.float32), atoms[:9] * np.float32(1e-30), 2)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_int16_scan_makes_the_choices_of_the_full_scan(monkeypatch, rng, clustered):
    atoms = rng.standard_normal((1501, 300))
    if clustered:  # coefficients then outgrow their first unit
        atoms[:90] += 2 * np.repeat(rng.standard_normal((15, 300)), 6, axis=0)
    atoms = reference.unit(atoms)
    signals = rng.standard_normal((40, 300)) + rng.standard_normal((40, 90)) @ atoms[:90]
    monkeypatch.setattr(route_costs, "cheapest", lambda *_: ("int16 gram", 1e6))
    assert_allclose(
        code(signals, atoms, 48), [reference.omp(y, atoms, 48) for y in signals], atol=1e-9
    )


@pytest.mark.parametrize("p", [1, 9, 200])
def test_int16_products_keep_to_their_bound(rng, dtype, p):
    # Equal magnitudes make every rounding err the same way, which is the worst case.
    atoms = np.concatenate([rng.standard_normal((37, p)), np.ones((1, p))]).astype(dtype)
    panels = int16_screen.int16_panels(readable(atoms))[0]
    whole = panels.transpose(0, 2, 1).reshape(48, -1).copy().view(np.int16)[:38].astype(float)
    unit = reference.unit(atoms.astype(float))
    errors = abs(whole @ whole.T - int16_screen.ONE**2 * unit @ unit.T)
    assert errors.max() <= int16_screen.product_error.py_func(p)


@pytest.mark.parametrize(("n", "p"), [(5, 3), (130, 77), (1100, 40)])
def test_the_gram_matrix_is_whole(rng, dtype, n, p):
    atoms = rng.standard_normal((n, p)).astype(dtype)
    found = gram_matrix.gram_matrix(atoms, gram_matrix.panels(atoms))
    assert_allclose(found[:, :n], atoms @ atoms.T, atol=1e-4)
    assert not found[:, n:].any()


def test_threads_do_not_change_the_codes(rng):
    for m, p, n, s in [(5, 300, 3000, 3), (90, 100, 5000, 6), (900, 200, 1600, 24)]:
        signals, atoms = (rng.standard_normal((rows, p), np.float32) for rows in (m, n))
        assert_array_equal(code(signals, atoms, s, threads=1), code(signals, atoms, s, threads=3))


@pytest.mark.parametrize("bias", [None, 1.0])
def test_a_loop_prepares_its_dictionary_once_and_sees_it_change(monkeypatch, rng, bias):
    atoms, signals = rng.standard_normal((100, 40)), rng.standard_normal((12, 300, 40))
    dictionary, made = dlbench.Dense(atoms, bias and np.full(40, bias)), []
    original = dense_omp.gram_matrix
    monkeypatch.setattr(dense_omp, "gram_matrix", lambda *x: made.append(1) or original(*x))
    for number, batch in enumerate(signals):
        if number == 8:
            atoms[7] = batch[0] - (bias or 0)
        expected = code(batch - (bias or 0), atoms, 6)
        made.clear()
        assert_array_equal(code(batch, dictionary, 6), expected)
        assert len(made) == (number in (0, 1, 8))
    atoms[0, 0] = np.nan
    with pytest.raises(dlbench.InputError, match="NaN"):
        code(signals[0], dictionary, 6)


def test_what_was_prepared_goes_with_its_dictionary(rng):
    signals = rng.standard_normal((2000, 16))
    dictionaries = [dlbench.Dense(rng.standard_normal((700, 16))) for _ in range(3)]
    dlbench.encode(signals, dictionaries[0].atoms, 8)
    tracemalloc.start()
    for number in (0, 0, 1, 1, 2, 2):
        dlbench.encode(signals, dictionaries[number], 8, threads=1)  # a helper may linger
    held = tracemalloc.get_traced_memory()[0]
    dictionaries.clear()
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gram_bytes = 700 * 700 * 8
    assert left < 0.1 * gram_bytes < gram_bytes < held < 2 * gram_bytes


def test_65536_atoms_need_no_gram_matrix(rng):
    signals, atoms = (rng.standard_normal((rows, 128), np.float32) for rows in (100, 65536))
    tracemalloc.start()
    codes = dlbench.encode(signals, atoms, 16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * atoms.nbytes
    assert route_costs.cheapest(10**9, 65536, 128, 4, 16)[0] == "int16"
    expected = reference.omp(signals[0].astype(float), atoms.astype(float), 16)
    assert_allclose(codes.to_scipy()[:1].toarray()[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ak-svd", {}),
        ("pak-svd", {"group": 5}),
        ("pak-svd", {}),
        ("pairwise-ak-svd", {}),
        ("tksvd", {}),
    ],
)
def test_a_sweep_in_parts_is_the_sweep_of_the_whole(monkeypatch, rng, name, settings):
    signals = rng.standard_normal((16_500, 9))

    def atoms(entries, threads):
        monkeypatch.setattr(codes_by_atom, "PART_ENTRIES", entries)
        sizes = {"n_atoms": 16, "sparsity": 3, "iterations": 2}
        return dlbench.learn(signals, name, threads=threads, **sizes, **settings).atoms

    assert_allclose(atoms(100, 2), atoms(10**9, 2), atol=1e-10)
    assert_array_equal(atoms(100, 1), atoms(100, 3))


def test_a_sweep_over_no_signals_leaves_the_atoms():
    nothing, atoms = np.zeros((0, 4)), np.eye(4)
    found = dlbench.primitives.sweep(nothing, atoms, dlbench.encode(nothing, atoms, 2))[0]
    assert_array_equal(found, atoms)


def test_rows_whose_squares_underflow_count_as_zero(route):
    atoms = np.float32([[1, 0], [0, 3e-23]])
    assert_array_equal(code(np.float32([[2, 1], [1e-24, 0]]), atoms, 2), [[2, 0], [0, 0]])


def test_large_polar_factors_keep_the_anchor_where_the_matrix_is_silent(rng, dtype):
    anchors = np.linalg.qr(rng.standard_normal((2, 90, 90)))[0].astype(dtype)
    matrices = np.zeros_like(anchors)
    matrices[0, :3] = 5 * anchors[0, :3]
    assert_allclose(dlbench.primitives.polar(matrices, anchors), anchors, atol=1e-4)


@pytest.mark.parametrize("kind", ["plain", "twins", "offset", "sparse", "tiny"])
@pytest.mark.parametrize(("p", "sparsity"), [(1, 1), (9, 9), (33, 4), (64, 7)])
def test_the_screen_of_bases_never_drops_the_best(rng, dtype, kind, p, sparsity):
    bases = np.linalg.qr(rng.standard_normal((9, p, p)))[0]
    signals = rng.standard_normal((601, p)) * rng.lognormal(size=(601, 1))
    if kind == "twins":  # too close for 16 bits to tell apart
        bases = np.linalg.qr(bases[0] + 1e-5 * rng.standard_normal(bases.shape))[0]
    elif kind == "sparse":
        signals = (signals * (rng.random(signals.shape) < 2 / p)) @ bases[5]
    signals = {"offset": signals + 300, "tiny": 1e-12 * signals}.get(kind, signals)
    signals, bases = signals.astype(dtype), bases.astype(dtype)
    union = dlbench.UnionOfBases(bases)
    assert basis_screen.screen_for(bases, len(signals), None) is not None
    unscreened = np.concatenate(
        [code(part, union, sparsity) for part in np.array_split(signals, 3)]
    )
    assert_array_equal(code(signals, union, sparsity), unscreened)
    wide, wide_bases = signals.astype(float), bases.astype(float)
    left, least = (
        np.linalg.norm(wide - estimate, axis=1)
        for estimate in (
            unscreened @ union.atoms,
            reference.code_in_union(wide, wide_bases, sparsity),
        )
    )
    assert (left <= least + 30 * np.finfo(dtype).eps ** 0.75 * np.linalg.norm(wide, axis=1)).all()
