"""What is tracked of an algorithm: its time, its peak memory and its error, on fixed data."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, Literal

import numpy as np
from skimage import data, metrics

import dlbench

Kind = Literal["learner", "denoiser", "coder"]

# Edit a description whenever its workload changes: its digest is the benchmark's version, which
# tells asv to discard older results.
WORKLOADS = {
    "learner": "8192 + 4096 centred 8x8 patches of camera, float32, sparsity 8, seed 0",
    "coder": "16384 centred 8x8 patches of camera on 256 others, float32, sparsity 8",
    "denoiser": "camera[64:256, 160:352], float32, sigma 20, seed 0",
}


def _patches(count: int) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(data.camera() / 255, (8, 8))
    tops, lefts = np.random.RandomState(0).randint(len(windows), size=(2, count))  # a frozen stream
    rows = windows[tops, lefts].reshape(count, -1)
    return (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32)


def _prepare(
    kind: Kind, name: str, settings: dict[str, Any], xp: Any
) -> tuple[Callable[[], Any], Callable[[Any], Any], Any]:
    """Return the function to time, one that turns its result into an estimate, and the truth."""
    if kind == "denoiser":
        clean = data.camera()[64:256, 160:352].astype(np.float32)
        noisy = xp.asarray(clean + 20 * np.random.RandomState(0).randn(*clean.shape), np.float32)
        return lambda: dlbench.denoise(noisy, 20, name, **settings), lambda image: image, clean
    rows = _patches(12288 if kind == "learner" else 16640)
    if kind == "coder":
        atoms, signals = dlbench.Dense(xp.asarray(rows[:256])), xp.asarray(rows[256:])
        options: dict[str, Any] = {} if name == "omp" else {"coder": name}
        return lambda: dlbench.encode(signals, atoms, 8, **options), atoms.decode, rows[256:]
    train, test = xp.asarray(rows[:8192]), xp.asarray(rows[8192:])
    return (
        lambda: dlbench.learn(train, name, **settings),
        lambda found: found.decode(dlbench.encode(test, found, sparsity=8)),
        rows[8192:],
    )


def _gpu_works() -> bool:
    try:
        return bool(import_module("cupy").cuda.is_available())
    except Exception:
        return False


class _Tracked:
    """The base of each asv class. `about` is (kind, name, settings, whether it runs on a GPU)."""

    params = ("cpu", "gpu")  # asv files values by position, so this is a literal
    param_names = ("device",)
    timeout, rounds, repeat, number, warmup_time = 300, 1, 7, 1, 0
    about: tuple[Kind, str, dict[str, Any], bool]
    ready = ""

    def setup(self, device: str) -> None:
        if self.ready == device:  # asv sets up again before each sample
            return
        kind, name, settings, has_gpu = self.about
        if device == "gpu" and not (has_gpu and _gpu_works()):
            raise NotImplementedError("no GPU")  # asv's way to skip
        if kind == "denoiser" and not hasattr(dlbench, "denoise"):
            raise NotImplementedError("not in this commit")
        if kind == "coder" and name != "omp" and not hasattr(dlbench, "make_coder"):
            raise NotImplementedError("not in this commit")
        self.xp = import_module("cupy" if device == "gpu" else "numpy")
        self.work, self.estimate, self.truth = _prepare(kind, name, settings, self.xp)
        try:
            self.result = self.run()  # also the warm-up
        except dlbench.InputError as error:
            if str(error).startswith(("Unknown learner", "Unknown algorithm", "Unknown coder")):
                raise NotImplementedError("not in this commit") from None
            raise
        self.ready = device

    def run(self) -> Any:
        result = self.work()
        if self.xp is not np:
            self.xp.cuda.Device().synchronize()
        return result

    def pair(self) -> tuple[Any, Any]:
        return self.truth.astype(float), dlbench.primitives.to_host(
            self.estimate(self.result)
        ).astype(float)


_all: list[type[_Tracked]] = []


def _compile_all(*_: object) -> None:
    """Fill Numba's cache in a separate process, so that compiling does not set the peak memory."""
    for cls in _all:
        with suppress(Exception):  # the benchmark itself will say what is wrong
            cls().setup("cpu")


def _only_on(wanted: str) -> Callable[[str], None]:
    def setup(device: str) -> None:
        if device != wanted:
            raise NotImplementedError(f"measured on the {wanted.upper()} only")

    return setup


def tracked(
    name: str, kind: Kind = "learner", gpu: bool = False, **settings: Any
) -> dict[str, type]:
    """An asv class for one algorithm, by its name: put it in a benchmark module's globals.

    Each algorithm has a class of its own, so adding one leaves the others' history alone.
    """

    def time_run(self: _Tracked, device: str) -> None:
        self.run()

    def peakmem_run(self: _Tracked, device: str) -> None:
        self.run()

    def track_card_bytes(self: _Tracked, device: str) -> int:
        pool = self.xp.get_default_memory_pool()
        pool.free_all_blocks()
        self.run()
        return pool.total_bytes()  # the pool only grows, so this is the peak

    def track_rmse(self: _Tracked, device: str) -> float:
        return float(np.sqrt(metrics.mean_squared_error(*self.pair())))

    def track_one_minus_ssim(self: _Tracked, device: str) -> float:
        options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}
        return 1 - float(metrics.structural_similarity(*self.pair(), **options))

    methods: list[Any] = [time_run, peakmem_run, track_rmse]
    methods[1].setup = _only_on("cpu")  # asv's peak memory is the host's
    if gpu:
        methods.append(track_card_bytes)
        methods[-1].setup = _only_on("gpu")
    if kind == "denoiser":
        methods.append(track_one_minus_ssim)
    for method in methods:
        method.version = hashlib.sha256(
            f"{WORKLOADS[kind]} {sorted(settings.items())}".encode()
        ).hexdigest()
    members = {method.__name__: method for method in methods}
    label = re.sub(r"\W", "_", f"{kind}_{name}")
    _all.append(
        type(
            label,
            (_Tracked,),
            members | {"about": (kind, name, settings, gpu), "setup_cache": _compile_all},
        )
    )
    return {label: _all[-1]}
