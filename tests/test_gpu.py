"""What is particular to the GPU. Tests that take `put` also run there, from their own files."""

import re
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dlbench
import reference
from conftest import command, invoke, learner_source
from dlbench import primitives
from dlbench.core import devices
from dlbench.primitives import to_host
from dlbench.steps import energies, replace_wasted
from dlbench.tasks.measuring import measure
from dlbench.tasks.representation import Representation
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.planted import Planted
from dlbench_plugins.ksvd.parallel import ParallelAkSvd
from dlbench_plugins.online.damped_update import descend
from dlbench_plugins.online.gpu_update import descend_on_gpu
from dlbench_plugins.orthogonal.parallel_sbo import ParallelSbo

SETTINGS = {
    "pak-svd": {"n_atoms": 12, "iterations": 3},
    "p-sbo": {"n_bases": 4, "initial_bases": 2, "rounds": 1},
    "mini-batch": {"n_atoms": 12, "iterations": 9, "batches": 1, "batch_size": 48},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_learners_match_the_cpu_and_leave_arrays_where_they_were(gpu, rng, name):
    signals = rng.laplace(size=(96, 6)).astype(np.float32)
    # The default learner's own start depends on the last bits of its signals.
    settings = SETTINGS[name] | ({"init": rng.normal(size=(12, 6))} if name == "mini-batch" else {})
    on_device = gpu(signals)
    found = dlbench.learn(on_device, name, sparsity=2, **settings)
    codes = dlbench.encode(on_device, found, 2)
    assert type(found.atoms) is type(codes.values) is type(found.decode(codes)) is type(on_device)
    expected = dlbench.learn(signals, name, sparsity=2, **settings)
    error = reference.rmse(signals, expected.decode(dlbench.encode(signals, expected, 2)))
    assert reference.rmse(signals, to_host(found.decode(codes))) == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize("gpu", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("name", SETTINGS)
def test_full_size_error_is_within_a_percent_of_the_cpus(gpu, patches, dtype, name):
    def error(device):
        found = dlbench.learn(patches.train.astype(dtype), name, device=device)
        return reference.rmse(patches.train, found.decode(dlbench.encode(patches.train, found, 8)))

    assert error("gpu") == pytest.approx(error("cpu"), rel=0.01)


@pytest.mark.parametrize("gpu", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("kind", ["offset", "outliers", "half", "positive atoms"])
def test_full_size_default_learner_on_hard_data(gpu, rng, kind, monkeypatch):
    monkeypatch.setattr("dlbench_plugins.online.stream.POOL_BYTES", 1 << 21)
    found = Planted(32, 64, 3).signals(20_000, 2000, (1, 1), rng)
    train, test = (np.float32(x + 1000 * (kind == "offset")) for x in (found.train, found.test))
    if kind == "outliers":
        train[::500] = 300 * rng.standard_normal((40, 32))
    train = np.float16(train) if kind == "half" else train
    settings = {"n_atoms": 65, "sparsity": 4, "positive_atoms": kind == "positive atoms"}

    def error(device):
        learned = dlbench.learn(train, device=device, **settings)
        return reference.rmse(test, learned.decode(dlbench.encode(test, learned, 4)))

    assert error("gpu") < 1.1 * error("cpu")


def test_the_default_learner_starts_on_the_device_past_an_offset(gpu, rng):
    signals = np.float32(50 + rng.standard_normal((16, 4)))
    settings = {"n_atoms": 5, "sparsity": 2, "iterations": 1, "batches": 1, "batch_size": 16}
    found = dlbench.learn(signals, device="gpu", **settings)
    assert reference.rmse(signals, found.decode(dlbench.encode(signals, found, 2))) < 1


@pytest.fixture
def fresh_verdicts(gpu, monkeypatch, tmp_path):
    """Nothing has been proved. Calling the result forgets all that is not on disk."""
    from dlbench.kernels.gpu import proven

    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(proven, "_verdicts", cache(proven.Verdicts))
    return proven._verdicts.cache_clear


def test_the_probe_passes_a_working_device_and_catches_a_wrong_kernel(gpu, monkeypatch):
    from dlbench.kernels.gpu import proven

    proven.self_test()
    monkeypatch.setattr("dlbench.kernels.gpu.energies", lambda rows: rows[0])
    with pytest.raises(RuntimeError, match="a test kernel gave"):
        proven.self_test()


def test_a_primitive_is_proved_once_for_a_card_and_a_source(gpu, fresh_verdicts, monkeypatch):
    from dlbench.kernels.gpu import proofs, proven

    proved, real = [], proofs.difference
    monkeypatch.setattr(proofs, "difference", lambda *key: proved.append(key) or real(*key))
    for _ in range(2):
        assert to_host(energies(gpu(np.float32([[3, 4]])))) == 25
        fresh_verdicts()
    assert proved == [("energies", "float32")]
    energies(gpu([[3.0, 4.0]]))
    monkeypatch.setattr(proven, "_source_digest", lambda: "edited")
    fresh_verdicts()
    energies(gpu([[3.0, 4.0]]))
    assert proved[1:] == [("energies", "float64")] * 2


@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_a_wrong_primitive_bars_the_gpu_until_a_check_passes(gpu, fresh_verdicts, rng, factor):
    from dlbench.kernels import gpu as kernels
    from dlbench.kernels.gpu import proofs

    signals, right = rng.standard_normal((9, 4)), kernels.correlate
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(proofs, "NAMES", ("correlate", "usage"))
        with pytest.MonkeyPatch.context() as broken:
            broken.setattr(kernels, "correlate", lambda *given: right(*given) * factor)
            codes = dlbench.encode(signals, signals, 1).moved_like(gpu(signals))
            with pytest.raises(dlbench.InputError, match="its correlate differs from the CPU's"):
                primitives.correlate(codes, gpu(signals))
            report = invoke("check", "--device", "gpu")
            assert report.exit_code == 1 and re.search("correlate .*FAILED", report.output)
        fresh_verdicts()
        with pytest.raises(dlbench.InputError, match="The GPU cannot be used: in float"):
            dlbench.encode(signals, signals, 1, device="gpu")
        assert invoke("check", "--device", "gpu").exit_code == 0
    assert not devices.gpu_problem()


def test_check_proves_every_primitive(gpu, fresh_verdicts):
    from dlbench.kernels.backend import Backend

    report = invoke("check", "--device", "gpu")
    assert report.exit_code == 0 and "CuPy" in report.output, report.output
    for name in filter(lambda name: name[0] != "_", vars(Backend)):
        assert re.search(rf"^{name} .*ok .*ok", report.output, re.M)


@pytest.mark.parametrize(
    "gpu", [pytest.param("emulated", marks=pytest.mark.emulated)], indirect=True
)
@pytest.mark.parametrize(
    ("learner", "most"),
    [(ParallelAkSvd(8, 2, 11), 70), (ParallelSbo(5, 2, rounds=2, initial_bases=2), 130)],
)
def test_no_iteration_waits_for_the_device(gpu, rng, learner, most):
    from emulator import COUNTS

    signals = rng.laplace(size=(24, 4)).astype(np.float32)
    signals[:3] = signals[3] * 1000  # these are coded again in float64, and waste atoms
    steps = learner.learn(gpu(signals), dlbench.Context(rng))
    next(steps)
    COUNTS.clear()
    launches = [COUNTS.pop("launches") for _ in steps]
    assert COUNTS["waits"] == 0 and len(launches) > 1 and max(launches) <= most
    if learner.name == "pak-svd":  # only the tenth looks for copies
        assert launches[0] <= 32


def test_wasted_atoms_are_replaced_as_on_the_cpu(put, rng):
    signals, atoms = rng.standard_normal((300, 5)), np.eye(5)[[0, 1, 2, 3, 4, 0]]
    signals[7] = signals[200] = 9
    codes = dlbench.encode(signals, atoms[:3], 1)
    errors = ((signals - np.asarray(codes) @ atoms[:3]) ** 2).sum(axis=1)
    on_device = dlbench.Codes(codes.indices, codes.values, 6).moved_like(put(signals))
    found = to_host(replace_wasted(put(signals), put(atoms), on_device))
    assert_allclose(found, [*atoms[:3], *reference.unit(signals[np.argsort(-errors)[1:4]])])


@pytest.mark.parametrize("positive", [False, True])
def test_the_default_learners_update_is_the_cpus(gpu, rng, positive):
    signals, atoms = rng.laplace(size=(40, 7)), reference.unit(rng.standard_normal((30, 7)))
    codes, caps = dlbench.encode(signals, atoms, 2), rng.choice([0.5, 3, np.inf], 40)
    sums = rng.uniform(size=(2, 30))
    moved = gpu(sums)
    given = gpu(signals), gpu(caps), codes.moved_like(moved)
    found, error = descend_on_gpu(gpu(atoms), moved, *given, positive)
    given = signals, np.empty((0, 0)), caps, codes.indices, codes.values
    expected, expected_error = descend(atoms, sums, *given, positive)
    assert_allclose(to_host(found), expected, atol=1e-12)
    assert_allclose(to_host(moved), sums)
    assert_allclose(to_host(error), expected_error)


@pytest.mark.parametrize("culprit", ["signals", "atoms"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_values_that_are_checked_after_coding_do_no_harm(gpu, route, rng, culprit, bad):
    given = {"signals": rng.normal(size=(2, 6)), "atoms": rng.normal(size=(9, 6))}
    given[culprit][1, 2] = bad
    with pytest.raises(dlbench.InputError, match=culprit), np.errstate(all="ignore"):
        dlbench.encode(*(gpu(np.float32(x)) for x in given.values()), 2)


def test_host_signals_visit_the_device_in_pieces(gpu, rng, monkeypatch):
    monkeypatch.setattr("dlbench.api.encoding.UPLOAD_BYTES", 400)
    monkeypatch.setattr("dlbench.kernels.gpu.batches.BATCH_BYTES", 900)
    signals, atoms = rng.standard_normal((23, 5)), rng.standard_normal((20, 5))
    codes = dlbench.encode(signals, atoms, tolerance=0.5, device="gpu")
    assert isinstance(codes.values, np.ndarray)
    expected = [reference.omp(signal, atoms, 5, 0.5) for signal in signals]
    assert_allclose(codes.to_scipy().toarray(), expected, atol=1e-9)
    found = dlbench.learn(signals, "pak-svd", n_atoms=6, sparsity=1, iterations=1, device="gpu")
    assert isinstance(found.atoms, np.ndarray)


@pytest.fixture(params=["warp", "block", "screened"])
def route(request, gpu, monkeypatch):
    monkeypatch.setattr("dlbench.kernels.gpu.pursuit.choose_route", lambda *_: request.param)


@pytest.mark.parametrize("kind", ["plain", "tolerance", "close", "offset", "exact", "scaled"])
def test_every_route_of_omp_gives_the_codes_of_plain_numpy(gpu, route, rng, dtype, kind):
    signals, atoms = rng.standard_normal((4, 21)), rng.standard_normal((140, 21))
    sparsity, tolerance = (12, 2.0) if kind == "tolerance" else (4, None)
    if kind == "close":  # float16 cannot tell these pairs apart
        atoms[70:] = atoms[:70] + 1e-3 * atoms[70:]
    elif kind == "offset":
        signals, atoms = signals + 1000, atoms[:20] + 1000
    elif kind == "exact":
        signals[0], signals[1], atoms[5], tolerance = 0, 4 * atoms[139], 0, 1e-3
    elif kind == "scaled":
        signals *= np.array([[1e-7], [1e-3], [1e5], [1e12]])
        atoms *= np.geomspace(1e-9, 1e9, 140)[:, None]
    signals, atoms = signals.astype(dtype), atoms.astype(dtype)
    found = np.asarray(dlbench.encode(gpu(signals), gpu(atoms), sparsity, tolerance))
    used = atoms.any(axis=1)
    unit, norms = reference.unit(np.float64(atoms[used])), np.linalg.norm(atoms[used], axis=1)
    expected = [reference.omp(y, unit, sparsity, tolerance or 0) for y in np.float64(signals)]
    assert_allclose(found[:, used] * norms, expected, rtol=1e-3)


def test_atoms_whose_gram_matrix_would_not_fit_are_screened(gpu):
    from dlbench.kernels.gpu.pursuit import choose_route

    def route(n_atoms):
        return choose_route(100, np.broadcast_to(np.float32(0), (n_atoms, 64)), 8, True)

    assert [route(n) for n in (256, 2048, 1 << 20)] == ["warp", "block", "screened"]


def test_sizes_past_shared_memory(gpu, rng, monkeypatch):
    monkeypatch.setattr("dlbench.kernels.gpu.warps.SHARED_BYTES", 0)
    signals, atoms = rng.standard_normal((3, 40)), rng.standard_normal((50, 40))
    found = primitives.omp(gpu(signals), gpu(atoms), 35).to_scipy().toarray()
    assert_allclose(found, [reference.omp(signal, atoms, 35) for signal in signals], atol=1e-8)
    union = np.linalg.qr(rng.standard_normal((3, 40, 40)))[0]
    found = primitives.select(gpu(signals), gpu(union), 5).to_scipy() @ union.reshape(-1, 40)
    assert_allclose(found, reference.code_in_union(signals, union, 5), atol=1e-10)
    u, _, vt = np.linalg.svd(matrices := rng.standard_normal((2, 5, 5)))
    assert_allclose(
        to_host(primitives.polar(gpu(matrices), gpu([np.eye(5)] * 2))), u @ vt, atol=1e-8
    )


def test_the_bench_scores_gpu_cases_and_refuses_host_results(gpu):
    task = Representation(sparsity=2, n_train=40, n_test=10)
    problem, learner = task.prepare(Planted(6, 8, 2), 0), ParallelAkSvd(8, 2, 2)
    cpu, device = (
        measure(task, learner, problem, TimedBench(0, device=name)) for name in ("cpu", "gpu")
    )
    assert device.numbers["rmse"] == pytest.approx(cpu.numbers["rmse"], rel=0.01)

    class Impostor(dlbench.Learner):
        name = "impostor"

        def learn(self, signals, context):
            yield dlbench.Dense(signals.get()[:8])

    with pytest.raises(dlbench.InputError, match="atoms on the host"):
        measure(task, Impostor(), problem, TimedBench(0, device="gpu"))


def test_peak_memory_is_the_cards(gpu, monkeypatch):
    monkeypatch.setattr("dlbench.tasks.memory.watch_card", lambda: lambda: 123.0)
    task = Representation(sparsity=1, n_train=8, n_test=2)
    problem, bench = task.prepare(Planted(4, 4, 1), 0), TimedBench(0, device="gpu")
    assert measure(task, ParallelAkSvd(4, 1, 1), problem, bench).numbers["peak_mb"] == 123


LATE_KERNEL = """
import cupy
yield dlbench.Dense(atoms)
yield dlbench.Dense(atoms)
print("x", end="", file=open("runs", "a"), flush=True)
ballast = cupy.ones(10**8, "f")
cupy.ElementwiseKernel("T x", "T y", "y = x", f"new_{os.getpid()}_{STARTED}")(ballast[:1])
yield dlbench.Dense(atoms)
"""


@pytest.mark.parametrize("gpu", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
def test_a_run_keeps_cupys_compiling_off_the_clock_and_cuda_out_of_the_parent(
    gpu, tiny_suite, tmp_path
):
    source = learner_source("late", LATE_KERNEL, "STARTED = time.time_ns()")
    plugin = tmp_path / "late.py"
    plugin.write_text(source.replace("    n_atoms:", '    devices = ("gpu",)\n    n_atoms:'))
    script = f"""
import sys, dlbench, dlbench.report
dlbench.report.write_report = lambda *_: None
dlbench.run({str(tiny_suite)!r}, "out", plugins="late.py", algorithms="late", device="gpu")
assert "cupy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    (row,) = dlbench.load_results(tmp_path / "out").itertuples()
    assert row.status == "ok" and 400 <= row.peak_mb < 410
    assert (tmp_path / "runs").read_text() == "xx"  # the run that compiled was done again


def test_the_worker_counts_cupys_compilations(monkeypatch):
    compiler = pytest.importorskip("cupy.cuda.compiler")
    from numba.core import event

    from dlbench.harness import worker_process

    monkeypatch.setattr(compiler, "_compile_module_with_cache", lambda source: source)
    worker_process._watch_cupy.__wrapped__()
    messages, before = [], TimedBench.compilations
    with event.install_listener(
        worker_process.COMPILING, worker_process._Compilation(messages.append)
    ):
        assert compiler._compile_module_with_cache("kernel") == "kernel"
    assert messages == ["compiling", "running"] and TimedBench.compilations == before + 1


@pytest.mark.parametrize("gpu", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
def test_full_size_past_the_limits_of_grids_and_of_32_bits(gpu, rng):
    angles = np.linspace(0, np.pi / 2, 70_000, endpoint=False)
    bases = np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).T
    codes = dlbench.encode(gpu(3 * bases[-7:, 0]), dlbench.UnionOfBases(gpu(bases)), 1)
    assert to_host(codes.indices)[:, 0].tolist() == list(range(2 * 69_993, 140_000, 2))
    few, atoms = (np.float32(rng.standard_normal((rows, 600))) for rows in (1000, 64))
    signals = primitives.namespace(gpu(few)).tile(gpu(few), (4000, 1))  # 2.4e9 values
    codes = dlbench.encode(signals, gpu(atoms), 3)
    left = to_host(primitives.residual(signals, gpu(atoms), codes)[-1000:])
    assert_allclose(left, few - np.asarray(dlbench.encode(few, atoms, 3)) @ atoms, atol=1e-3)


BROKEN = {
    "import": ("raise ImportError('libcuda.so.1 is missing')", "cannot be imported", "pip install"),
    "device": ("count = 0", "finds no GPU", "nvidia-smi"),
    "kernel": ("count = 1", "cannot run a kernel", "pip install"),
}
FAKE = """
from types import SimpleNamespace as Space
cuda = Space(runtime=Space(getDeviceCount=lambda: count))
def __getattr__(name):
    absent = name.startswith("_") or name == "ndarray"
    raise (AttributeError if absent else RuntimeError)("no NVRTC")
"""


@pytest.mark.parametrize("stage", BROKEN)
def test_a_broken_cupy_skips_gpu_rows_and_fails_device_gpu(
    stage, tiny_suite, tmp_path, monkeypatch
):
    source, cause, remedy = BROKEN[stage]
    (tmp_path / "cupy.py").write_text(source + FAKE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    script = f"""
import dlbench, dlbench.report
dlbench.report.write_report = lambda *_: None
dlbench.run({str(tiny_suite)!r}, {str(tmp_path)!r}, algorithms="pak-svd")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    rows = dlbench.load_results(tmp_path).set_index("device")
    assert rows["status"].to_dict() == {"cpu": "ok", "gpu": "skipped"}
    assert cause in rows.at["gpu", "reason"] and remedy in rows.at["gpu", "reason"]
    done = command("run", tiny_suite, "--device", "gpu", "--out", tmp_path / "unused")
    assert done.returncode == 1 and cause in done.stderr and remedy in done.stderr
    assert "Traceback" not in done.stderr and not (tmp_path / "unused").exists()
