"""What is particular to the GPU. Tests that take `put` also run there, from their own files."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dlbench
import reference
from conftest import command
from dlbench import primitives
from dlbench.primitives import to_host
from dlbench.tasks.measuring import measure
from dlbench.tasks.representation import Representation
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.planted import Planted
from dlbench_plugins.ksvd.parallel import ParallelAkSvd

SETTINGS = {
    "pak-svd": {"n_atoms": 12, "iterations": 3},
    "p-sbo": {"n_bases": 4, "initial_bases": 2, "rounds": 1},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_learners_match_the_cpu_and_leave_arrays_where_they_were(gpu, rng, name):
    signals = rng.laplace(size=(96, 6)).astype(np.float32)
    on_device = gpu(signals)
    found = dlbench.learn(on_device, name, sparsity=2, **SETTINGS[name])
    codes = dlbench.encode(on_device, found, 2)
    assert type(found.atoms) is type(codes.values) is type(found.decode(codes)) is type(on_device)
    expected = dlbench.learn(signals, name, sparsity=2, **SETTINGS[name])
    error = reference.rmse(signals, expected.decode(dlbench.encode(signals, expected, 2)))
    assert reference.rmse(signals, to_host(found.decode(codes))) == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize("gpu", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("name", SETTINGS)
def test_full_size_error_is_within_a_percent_of_the_cpus(gpu, patches, dtype, name):
    def error(device):
        found = dlbench.learn(patches.train.astype(dtype), name, device=device)
        return reference.rmse(patches.train, found.decode(dlbench.encode(patches.train, found, 8)))

    assert error("gpu") == pytest.approx(error("cpu"), rel=0.01)


def test_the_probe_passes_a_working_device_and_catches_a_wrong_kernel(gpu, monkeypatch):
    from dlbench.kernels.gpu import launch

    launch.self_test()
    monkeypatch.setattr(launch, "_launch", lambda *_: None)
    with pytest.raises(RuntimeError, match="a test kernel gave"):
        launch.self_test()


def test_host_signals_visit_the_device_in_pieces(gpu, rng, monkeypatch):
    monkeypatch.setattr("dlbench.api.encoding.UPLOAD_BYTES", 400)
    monkeypatch.setattr("dlbench.kernels.gpu.launch.BATCH_BYTES", 900)
    signals, atoms = rng.standard_normal((23, 5)), rng.standard_normal((20, 5))
    codes = dlbench.encode(signals, atoms, tolerance=0.5, device="gpu")
    assert isinstance(codes.values, np.ndarray)
    expected = [reference.omp(signal, atoms, 5, 0.5) for signal in signals]
    assert_allclose(codes.to_scipy().toarray(), expected, atol=1e-9)
    found = dlbench.learn(signals, "pak-svd", n_atoms=6, sparsity=1, iterations=1, device="gpu")
    assert isinstance(found.atoms, np.ndarray)


def test_sizes_past_shared_memory_and_past_the_gram_limit(gpu, rng, monkeypatch):
    from dlbench.kernels.gpu import basis_kernels, launch, omp_kernel

    monkeypatch.setattr("dlbench.kernels.gpu.warps.SHARED_BYTES", 0)
    monkeypatch.setattr(launch, "MAX_GRAM_BYTES", 0)
    for module, name in [
        (omp_kernel, "pursuit_kernel"),
        *((basis_kernels, f"{x}_kernel") for x in ("score", "keep", "polar")),
    ]:
        monkeypatch.setattr(module, name, getattr(module, name).__wrapped__)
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
