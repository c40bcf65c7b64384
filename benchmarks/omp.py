"""`dlbench.encode` beside SPAMS and the bare matrix products, as Markdown tables.

Run `python benchmarks/omp.py [fixed | drawn | tolerance | loop | huge]...` in a clone with the
`peers` extra. SEED and COUNT in the environment draw other sizes.
"""

import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import spams
from common import main, patches, product_seconds, reference, timed

import dlbench
from dlbench.kernels.threads import thread_count

Workload = tuple[Any, Any, int]
RANGES = (1, 10**6), (9, 768), (20, 16384), (1, 64)


def gaussian(m: int, p: int, n: int, s: int, dtype: Any = np.float32) -> Workload:
    rng = np.random.default_rng(0)
    return rng.standard_normal((m, p), dtype), reference.unit(rng.standard_normal((n, p), dtype)), s


def on_patches(s: int, dtype: Any = np.float32, side: int = 8, n: int = 256) -> Workload:
    signals, others = patches(32768 * 64 // side**2, side, dtype)
    return signals, reference.unit(others[others.any(axis=1)][:n]), s


def least_products(signals: Any, atoms: Any, steps: float) -> float:
    """The cheaper of one product a step, or the first one and half the Gram matrix."""
    first = product_seconds(signals, atoms)
    if steps <= 1 or len(signals) * steps < len(atoms) / 8:
        return first * max(steps, 1)
    return min(steps * first, first + product_seconds(atoms, atoms) / 2)


def compare(signals: Any, atoms: Any, s: int, tolerance: float | None) -> tuple[float, bool]:
    """Print one row. Returns the ratio, and whether SPAMS took over a tenth of a millisecond."""
    options = {"L": s, "eps": (tolerance or 0.0) ** 2, "lambda1": 0.0, "numThreads": thread_count()}
    ours = theirs = np.inf
    for _ in range(3):  # each side's best turn counts, so a slow spell of the machine helps neither
        codes, mine = timed(lambda: dlbench.encode(signals, atoms, s, tolerance), 101, 0.3)
        peer, other = timed(lambda: spams.omp(signals.T, atoms.T, **options), 101, 0.3)
        ours, theirs = min(ours, mine), min(theirs, other)
    share = least_products(signals, atoms, codes.counts.mean()) / ours
    errors = [reference.rmse(signals, x @ atoms) for x in (codes.to_scipy(), peer.T)]
    steps = s if tolerance is None else f"{codes.counts.mean():.1f}"
    cells = [*signals.shape, len(atoms), steps, 8 * signals.itemsize, f"{ours * 1e3:.4g}"]
    cells += [f"{theirs / ours:.2f}", f"{share:.0%}", f"{errors[0] / errors[1]:.3f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return theirs / ours, theirs > 1e-4


def table(workloads: Iterable[Workload], share: float | None = None) -> None:
    """With `share`, coding stops at that share of the signals' mean norm."""
    print("\n| m | p | n | s | bits | ms | SPAMS / ours | products / ours | RMSE / SPAMS's |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    found = [
        compare(y, atoms, s, share and share * float(np.linalg.norm(y, axis=1).mean()))
        for y, atoms, s in workloads
    ]
    ratios = [ratio for ratio, counts in found if counts]
    mean = statistics.geometric_mean(ratios)
    print(f"\n{len(ratios)} sizes above 0.1 ms: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def fixed() -> None:
    """Patches first, then Gaussian signals."""
    sizes = (
        (100_000, 64, 200, 10),
        (5120, 256, 1024, 32),
        (2048, 512, 2048, 64),
        (4096, 768, 4096, 20),
    )
    table([*map(on_patches, (4, 8, 16)), on_patches(8, np.float64), *(gaussian(*x) for x in sizes)])


def drawn() -> None:
    """Log-uniform sizes, in alternating precisions, with m cut to a few seconds of SPAMS."""

    def workloads() -> Iterator[Workload]:
        rng, count = np.random.default_rng(int(os.environ.get("SEED", "2027"))), 0
        while count < int(os.environ.get("COUNT", "20")):
            m, p, n, s = (round(np.exp(rng.uniform(*np.log(ends)))) for ends in RANGES)
            if s <= min(p / 2, n):
                most = int(2e10 / (n * (p + s * s + 20 * s) + 100 * p + 2000 * s))
                yield gaussian(min(m, most), p, n, s, (np.float32, np.float64)[count % 2])
                count += 1

    table(workloads())


def tolerance() -> None:
    """To a residual of 30% of the mean norm. The s column is the mean number of atoms."""
    smooth = on_patches(32), on_patches(32, np.float64), on_patches(64, side=15, n=1501)
    table([*smooth, gaussian(9001, 45, 301, 22), gaussian(3001, 131, 5003, 64)], 0.3)


def loop() -> None:
    """Small batches against one `Dense`, against its bare atoms, and as one call."""
    print("\n| batch | p | n | s | ms with a `Dense` | with its atoms | in one call |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for size, p, n, s in (
        (1, 64, 256, 8),
        (32, 64, 256, 8),
        (16, 256, 1024, 16),
        (64, 512, 4096, 20),
    ):
        signals, atoms, _ = gaussian(200 * size, p, n, s)

        def coded(dictionary: Any, count: int, signals: Any = signals, s: int = s) -> None:
            for batch in np.split(signals, count):
                dlbench.encode(batch, dictionary, s)

        calls = (  # a new Dense each time, so that the loop pays for its preparation
            lambda atoms=atoms: coded(dlbench.Dense(atoms), 200),
            lambda atoms=atoms: coded(atoms, 200),
            lambda atoms=atoms: coded(atoms, 1),
        )
        times = (f"{1e3 * timed(call, 5, 0.5)[1]:.4g}" for call in calls)
        print("|", " | ".join(map(str, (size, p, n, s, *times))), "|", flush=True)


def huge() -> None:
    """65,536 atoms, in a process of their own so that its peak memory is theirs."""
    script = """
import time, numpy as np, dlbench
rng = np.random.default_rng(0)
signals, atoms = (rng.standard_normal((rows, 128), "{}") for rows in (4096, 65536))
dlbench.encode(signals[:99], atoms, 16)
start = time.perf_counter()
codes = dlbench.encode(signals, atoms, 16)
seconds = time.perf_counter() - start
left = np.linalg.norm(signals - codes.to_scipy() @ atoms) / np.linalg.norm(signals)
print(f"{{signals.dtype}}: {{seconds:.2f}} s for 4096 signals, leaving {{left:.3f}} of their norm")
"""
    for dtype in ("float32", "float64"):
        subprocess.run([sys.executable, "-c", script.format(dtype)], check=True)
        print(f"peak memory {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    main(huge, fixed, drawn, tolerance, loop)
