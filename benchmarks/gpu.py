"""The GPU beside its peers and beside the CPU, as Markdown tables.

Run `python benchmarks/gpu.py [omp | drawn | learners]...` in a clone with a `cuda` extra, PyTorch
and `orthogonal-matching-pursuit-gpu`. Times are warm and synchronised, with the data on the card.
"""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
import torch
from common import error, main, patches, reference
from orthogonal_matching_pursuit_gpu import run_omp

import dlbench

Workload = tuple[Any, Any, int]
SBO = {"initial_bases": 5, "rounds": 6, "bases_per_step": 1}
LEARNERS = [
    ("pak-svd", {"n_atoms": 256, "iterations": 100}),
    ("p-sbo", {"n_bases": 16, **SBO}),
    ("p-sbo", {"n_bases": 64, **SBO}),
    ("mini-batch", {"n_atoms": 256}),
]


def timed(call: Callable[[], Any], within: float = 0.3) -> tuple[Any, float]:
    """The result of a first call, and the median time of three more, or of as many as fit."""
    result, times = call(), []
    while len(times) < 3 or sum(times) < within:
        cp.cuda.Device().synchronize()
        start = time.perf_counter()
        call()
        cp.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)


def row(*cells: Any) -> None:
    print("|", " | ".join(f"{x:.4g}" if isinstance(x, float) else str(x) for x in cells), "|")


def gaussian(m: int, p: int, n: int, s: int) -> Workload:
    rng = cp.random.default_rng(0)
    atoms = rng.standard_normal((n, p), np.float32)
    atoms /= cp.linalg.norm(atoms, axis=1, keepdims=True)
    return rng.standard_normal((m, p), np.float32), atoms, s


def compare(signals: Any, atoms: Any, s: int) -> float:
    """Print one row, and return the ratio. Errors are over the signals that the peer could code."""
    columns, rows = torch.from_dlpack(atoms).T, torch.from_dlpack(signals)
    codes, ours = timed(lambda: dlbench.encode(signals, atoms, s))
    dense, theirs = timed(lambda: run_omp(columns, rows, s, normalize=False, fit_intercept=False))
    estimates = dlbench.Dense(atoms).decode(codes), cp.from_dlpack(dense) @ atoms
    mine, peer = (((signals - x) ** 2).sum(axis=1, dtype=float) for x in estimates)
    coded = peer <= (signals**2).sum(axis=1)
    share = float(mine[coded].sum() / peer[coded].sum()) ** 0.5
    row(*signals.shape, len(atoms), s, 1e3 * ours, 1e3 * theirs, theirs / ours, f"{share:.4f}")
    torch.cuda.empty_cache()
    return theirs / ours


def omp() -> None:
    row("m", "p", "n", "s", "ms", "peer's ms", "ratio", "error / peer's")
    for count in (32768, 1 << 20):
        signals, others = patches(count)
        atoms = reference.unit(others[others.any(axis=1)][:256])
        for s in (8, 16):
            compare(cp.asarray(signals), cp.asarray(atoms), s)
    for sizes in (5000, 256, 1024, 32), (5000, 512, 2048, 64), (1200, 8064, 1207, 30):
        compare(*gaussian(*sizes))


def drawn() -> None:
    """Sizes that nothing was tuned to. SEED in the environment draws others."""
    rng, ratios = np.random.default_rng(int(os.environ.get("SEED", 0))), []
    while len(ratios) < 12:
        m, p, n, s = np.exp(rng.uniform(*np.log([(30, 9, 20, 1), (1e6, 768, 16384, 64)]))).astype(
            int
        )
        if s <= min(p, n) / 2 and m * (s + 4) * n < 4e9:
            ratios.append(compare(*gaussian(*map(int, (m, p, n, s)))))
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")


def learners() -> None:
    row("learner", "settings", "ms", "coding ms", "CPU's ms", "RMSE / CPU's")
    host = patches(32768)[0]
    signals = cp.asarray(host)
    for name, settings in LEARNERS:
        found, seconds = timed(lambda: dlbench.learn(signals, name, **settings))  # noqa: B023
        coding = timed(lambda: dlbench.encode(signals, found, 8))[1]  # noqa: B023
        theirs, cpu = timed(lambda: dlbench.learn(host, name, **settings))  # noqa: B023
        ours = reference.rmse(host, found.decode(dlbench.encode(signals, found, 8)).get())
        share = f"{ours / error(host, theirs, 8):.4f}"
        row(name, settings, 1e3 * seconds, 1e3 * coding, 1e3 * cpu, share)


if __name__ == "__main__":
    main(omp, drawn, learners)
