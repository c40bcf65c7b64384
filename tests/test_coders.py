"""Least squares, thresholding, the lasso, and positive and masked codes, against plain solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dct
from scipy.optimize import nnls
from sklearn.linear_model import lars_path

import dlbench
import reference
from dlbench import InputError
from dlbench.kernels.cpu.pursuit import general_coding, route_costs

WAYS = {
    "ols": {"coder": "ols"},
    "positive omp": {"positive": True},
    "positive ols": {"coder": "ols", "positive": True},
    "threshold": {"coder": "threshold"},
    "masked omp": {"mask": True},
    "masked ols": {"coder": "ols", "mask": True},
}


@pytest.fixture(params=["gram", "products"])
def route(request, monkeypatch):
    def choose(*sizes):
        return request.param == "gram" and not sizes[-1], 1e6

    monkeypatch.setattr(route_costs, "for_active_sets", choose)


@pytest.fixture(params=WAYS)
def way(request, route):
    return WAYS[request.param]


def code(signals, atoms, *limits, **options):
    if options.get("mask") is True:
        options["mask"] = np.ones(np.shape(signals), bool)
    return np.asarray(dlbench.encode(signals, atoms, *limits, **options))


def awkward(kind, rng):
    """Signals and atoms that a path or a pursuit could trip over."""
    p, n = rng.integers(2, 24), rng.integers(2, 70)
    signals, atoms = rng.standard_normal((40, p)), reference.unit(rng.standard_normal((n, p)))
    if kind == "repeated":
        atoms = np.concatenate([atoms, atoms, -atoms[::2], np.zeros((1, p))])
    elif kind == "nearly parallel":
        angles = 10.0 ** rng.uniform(-13, -2, (2 * n, 1))
        atoms = np.repeat(atoms, 2, axis=0) + angles * rng.standard_normal((2 * n, p))
    elif kind == "ties":
        signals, atoms = (rng.integers(-1, 2, shape).astype(float) for shape in ((40, p), (n, p)))
    elif kind == "two bases":
        atoms = np.concatenate([np.eye(p), dct(np.eye(p), norm="ortho")])
        signals = rng.integers(0, 2, (40, 2 * p)) @ atoms
    elif kind == "offset":
        signals, atoms = signals + 100, atoms + 10
    elif kind == "low rank":
        atoms = rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))
    elif kind == "uneven norms":
        atoms = atoms * 10.0 ** rng.uniform(-3, 3, (n, 1))
    return signals, atoms


KINDS = [
    "plain",
    "repeated",
    "nearly parallel",
    "ties",
    "two bases",
    "offset",
    "low rank",
    "uneven norms",
]


@pytest.mark.parametrize("kind", KINDS)
def test_the_lasso_meets_its_optimality_conditions(route, kind):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        signals, atoms = awkward(kind, rng)
        signals, atoms = (
            signals * 10.0 ** rng.integers(-40, 40),
            atoms * 10.0 ** rng.integers(-40, 40),
        )
        known = rng.random(signals.shape) < 0.7 if seed % 3 == 2 else None
        for share in (0.5, 0.05, 1e-3):
            penalty, positive = share * np.median(abs(signals @ atoms.T).max(axis=1)), seed % 2 == 1
            codes = code(signals, atoms, penalty=penalty, positive=positive, mask=known)
            seen = True if known is None else known
            assert reference.lasso_violation(signals, atoms, codes, penalty, positive, seen) < 1e-8
            assert not positive or codes.min() >= 0


@pytest.mark.parametrize("kind", ["nearly parallel", "uneven norms"])
def test_the_lasso_goes_on_while_its_support_is_full(kind):
    for seed in range(200, 450):
        signals, atoms = awkward(kind, np.random.default_rng(seed))
        penalty, positive = 1e-3 * np.median(abs(signals @ atoms.T).max(axis=1)), seed % 2 == 1
        codes = code(signals, atoms, penalty=penalty, positive=positive)
        assert reference.lasso_violation(signals, atoms, codes, penalty, positive) < 1e-8


@pytest.mark.parametrize("kind", KINDS)
def test_the_lasso_in_float32_has_the_objective_of_float64(route, kind):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        signals, atoms = (np.float32(x * 10.0 ** rng.integers(-6, 6)) for x in awkward(kind, rng))
        for share in (0.3, 0.01, 1e-4):
            penalty = share * float(np.median(abs(signals @ atoms.T).max(axis=1)))
            low, high = (
                reference.l1_objective(signals, atoms, code(x, atoms, penalty=penalty), penalty)
                for x in (signals, np.float64(signals))
            )
            assert low == pytest.approx(high, rel=1e-4)


@pytest.mark.parametrize("method", ["lasso", "lar"])
def test_a_sparsity_stops_the_path_where_scikit_learns_has_so_many_atoms(route, rng, method):
    signals, atoms = rng.standard_normal((20, 30)), reference.unit(rng.standard_normal((50, 30)))
    coder = dlbench.make_coder("lasso", keep_atoms=method == "lar")
    expected = [lars_path(atoms.T, y, method=method, max_iter=6)[2][:, -1] for y in signals]
    assert_allclose(code(signals, atoms, 6, coder=coder), expected, atol=1e-9)


def test_a_tolerance_stops_the_path_at_that_residual(route, rng):
    signals, atoms = rng.standard_normal((20, 12)), rng.standard_normal((40, 12))
    codes = code(signals, atoms, tolerance=0.3, coder="lasso")
    assert_allclose(np.linalg.norm(signals - codes @ atoms, axis=1), 0.3)
    for signal, found in zip(signals[:, None], codes[:, None], strict=True):
        penalty = abs((signal - found @ atoms) @ atoms.T).max()
        assert reference.lasso_violation(signal, atoms, found, penalty) < 1e-9


@pytest.mark.parametrize("kind", KINDS)
def test_ols_leaves_the_residual_of_brute_force(route, kind):
    for seed in range(4):
        signals, atoms = awkward(kind, np.random.default_rng(seed))
        signals, sparsity = signals[:4], min(4, *atoms.shape)
        found = code(signals, atoms, sparsity, coder="ols")
        if kind in ("plain", "offset", "uneven norms") and sparsity < atoms.shape[1]:
            expected = [reference.least_squares_pursuit(y, atoms, sparsity) for y in signals]
            assert_allclose(found, expected, rtol=1e-6)
        # Among ties any choice is right, so ask that the last atom was the best that was left.
        codes = dlbench.encode(signals, atoms, sparsity, coder="ols")
        for y, support, full in zip(signals, codes.indices, found, strict=True):
            before = list(support[: np.count_nonzero(full)][: sparsity - 1])
            trials = [
                reference.unit(x[x.any(axis=1)])
                for j in range(len(atoms))
                for x in [atoms[[*before, j]]]
            ]
            best = min(
                np.linalg.norm(y - np.linalg.lstsq(x.T, y, 1e-6)[0] @ x) for x in trials if len(x)
            )
            assert np.linalg.norm(y - full @ atoms) <= best + 1e-3 * best + 1e-7 * np.linalg.norm(y)


@pytest.mark.parametrize("coder", ["omp", "ols"])
@pytest.mark.parametrize("kind", KINDS)
def test_positive_codes_of_any_length_reach_scipys_nnls(route, coder, kind):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        signals, atoms = awkward(kind, rng)
        known = rng.random(signals.shape) < (0.7 if seed % 2 else 1)
        codes = code(
            signals,
            atoms,
            tolerance=0,
            coder=coder,
            positive=True,
            mask=known if seed % 2 else None,
        )
        assert codes.min() >= 0
        for y, seen, found in zip(signals, known, codes, strict=True):
            if seen.any() and (best := nnls(atoms[:, seen].T, y[seen], maxiter=9999))[
                0
            ] @ np.linalg.norm(atoms, axis=1) < 1e4 * np.linalg.norm(y):
                assert np.linalg.norm((y - found @ atoms)[seen]) <= best[1] + 1e-6 * np.linalg.norm(
                    y
                )


@pytest.mark.parametrize("coder", ["omp", "ols", "threshold"])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_masked_codes_are_scipys_fit_to_the_known_entries(rng, dtype, coder, positive, ridge):
    signals, atoms = (
        rng.standard_normal((60, 21)),
        reference.unit(1 + rng.standard_normal((70, 21))),
    )
    known, chosen = rng.random(signals.shape) < 0.6, dlbench.make_coder(coder, ridge=ridge)
    holed = np.where(known, signals, np.nan).astype(dtype)
    codes = code(holed, atoms, 5, coder=chosen, positive=positive, mask=known)
    assert np.count_nonzero(codes, axis=1).max() == 5
    for y, seen, found in zip(signals, known, codes, strict=True):
        if used := np.flatnonzero(found).tolist():
            system = np.r_[atoms[used][:, seen].T, ridge**0.5 * np.eye(len(used))]
            wanted = np.r_[y[seen], np.zeros(len(used))]
            expected = (nnls if positive else np.linalg.lstsq)(system, wanted)[0]
            assert_allclose(found[used], expected, rtol=1e-3, atol=2e3 * np.finfo(dtype).eps)


def test_masked_ols_is_brute_force_on_the_known_entries(rng):
    signals, atoms, known = (
        rng.standard_normal((30, 20)),
        rng.standard_normal((33, 20)),
        rng.random((30, 20)) < 0.7,
    )
    expected = [
        reference.least_squares_pursuit(y[k], atoms[:, k], 4)
        for y, k in zip(signals, known, strict=True)
    ]
    assert_allclose(code(signals, atoms, 4, coder="ols", mask=known), expected, atol=1e-9)


def test_a_full_mask_changes_nothing(rng):
    signals, atoms = rng.standard_normal((70, 20)), rng.standard_normal((90, 20))
    assert_allclose(code(signals, atoms, 6, mask=np.ones(20)), code(signals, atoms, 6), atol=1e-10)


def test_thresholding(route, rng):
    signals, atoms = rng.standard_normal((30, 9)), reference.unit(rng.standard_normal((20, 9)))
    products = signals @ atoms.T
    largest = abs(products) >= np.sort(abs(products))[:, [-3]]
    assert_array_equal(code(signals, atoms, 3, coder="threshold") != 0, largest)
    shrunk = np.sign(products) * np.maximum(abs(products) - 0.8, 0)
    assert_allclose(code(signals, atoms, penalty=0.8, coder="threshold"), shrunk)
    assert_allclose(
        code(signals, atoms, penalty=0.8, coder="threshold", positive=True), shrunk.clip(0)
    )


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
@pytest.mark.parametrize("third", ["copy", "rounded", "zero"])
def test_dependent_atoms_add_nothing_at_any_scale(way, dtype, scale, third):
    atoms = np.eye(4, dtype=dtype)[[0, 1, 0]]
    atoms[2, 2], atoms[2, 0] = np.finfo(dtype).eps * (third == "rounded"), third != "zero"
    signal = np.array([[3, 2, 1, 0]], dtype) * dtype(scale)
    for given in (atoms, atoms * dtype(scale)):
        codes = code(signal, given, 3, **way)
        assert np.count_nonzero(codes) == 2
        assert np.linalg.norm(signal - codes @ given) / scale == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_exactly_sparse_signals_stop_at_their_own_atoms(way, rng, dtype, scale):
    atoms, truth = reference.unit(rng.standard_normal((300, 900))), np.zeros((9, 300))
    for row in truth[1:]:
        row[rng.choice(299, 5, replace=False)] = rng.uniform(1, 2, 5)
    atoms[-1] = 0
    found = code((scale * truth @ atoms).astype(dtype), (scale * atoms).astype(dtype), 20, **way)
    assert_array_equal(found != 0, truth != 0)
    assert_allclose(found, truth, atol=1e-5)


def test_float32_is_as_good_as_float64_beside_a_large_offset(way, rng):
    signals, atoms = (np.float32(1000 + rng.standard_normal((n, 16))) for n in (200, 50))
    errors = [
        reference.rmse(signals, code(x, atoms, 5, **way) @ np.float64(atoms))
        for x in (signals, np.float64(signals))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.01)


def test_tolerances_zero_signals_and_no_signals(way, dtype):
    assert_allclose(code(dtype([[4, 3, 2, 1]]), np.eye(4), tolerance=2.5, **way), [[4, 3, 0, 0]])
    fine = dtype([[1, 1e-4, 0, 0]])
    assert_allclose(code(fine, np.eye(4), tolerance=1e-5, **way), fine, rtol=1e-6)
    for count in (3, 0):
        for limit in ({"sparsity": 2}, {"tolerance": 0}, {"penalty": 1, "coder": "lasso"}):
            assert_array_equal(
                code(np.zeros((count, 4)), np.eye(4), **way | limit), np.zeros((count, 4))
            )


@pytest.mark.parametrize("limit", [{"penalty": 0.01}, {"tolerance": 0.01, "coder": "ols"}])
def test_codes_depend_on_neither_threads_nor_the_room_first_made(rng, monkeypatch, dtype, limit):
    signals, atoms = (
        dtype(rng.standard_normal((700, 70)) ** 3),
        dtype(rng.standard_normal((150, 70))),
    )
    usual = code(signals, atoms, threads=1, **limit)
    assert np.count_nonzero(usual, axis=1).max() > general_coding.FIRST_ROOM
    monkeypatch.setattr(general_coding, "FIRST_ROOM", 3)
    assert_array_equal(code(signals, atoms, threads=2, **limit), usual)


@pytest.mark.parametrize("limit", [{"sparsity": 2}, {"penalty": 0.1}])
def test_a_signal_with_nothing_known_has_an_empty_code(limit):
    signals = np.array([[np.nan, np.inf, np.nan], [1, np.nan, 3]])
    codes = code(signals, np.eye(3), mask=np.isfinite(signals), **limit)
    assert_allclose(codes, [[0, 0, 0], [1, 0, 3]], atol=0.11)
    assert_array_equal(
        code(np.ma.masked_invalid(signals), np.eye(3), mask=np.isfinite(signals), **limit), codes
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": -1}, "penalty must be a finite number, zero or more"),
        ({"penalty": 1, "coder": "ols"}, "ols cannot be given penalty="),
        ({"penalty": 1, "sparsity": 1, "coder": "threshold"}, "not both"),
        ({"sparsity": 1, "positive": "no"}, "True or False"),
        ({"sparsity": 1, "mask": np.ones((3, 2), bool)}, r"mask has shape \(3, 2\)"),
        ({"sparsity": 1, "mask": np.full(3, 0.5)}, "only True or 1"),
        ({"sparsity": 1, "mask": np.ones(3)}, r"signals\[1, 2\] is NaN; every known"),
    ],
)
def test_bad_requests_are_explained(options, words):
    signals = np.ones((2, 3))
    signals[1, 2] = np.nan if "NaN" in words else 1
    with pytest.raises(InputError, match=words):
        dlbench.encode(signals, np.eye(3), **options)
