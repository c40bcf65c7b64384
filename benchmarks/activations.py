"""The default learner at the scale of sparse autoencoders.

Run `python benchmarks/activations.py [sooner | step | atoms | large_file]...` in a clone, on Linux.
The first two need the `activations` extra, and `sooner` the results of `dlbench run activations`.
"""

import bisect
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import main, product_seconds

import dlbench
from dlbench_datasets.activations import Activations

SETTINGS = {"n_atoms": 4096, "sparsity": 20, "positive": True, "bias": True}
RESULTS = Path(os.environ.get("RESULTS", "results/runs/activations"))
LIMIT = 3 << 29
"""The address space that `large_file` allows each process."""


def run(train: Any, seed: int, iterations: int) -> list[tuple[float, Any]]:
    """The time and the dictionary after each of a long run's first iterations."""
    learner = dlbench.make_learner("mini-batch", iterations=10**6, **SETTINGS)
    start = time.perf_counter()
    steps = learner.learn(train, dlbench.Context(np.random.default_rng(seed)))
    return [(time.perf_counter() - start, x) for x in itertools.islice(steps, iterations)]


def sooner() -> None:
    """When it first has the FVU of each autoencoder, on the suite's data and by its coder."""
    table = dlbench.load_results(RESULTS).query("task == 'reconstruction' and seed == 0")
    data = Activations().stream(None, 8192, (), dlbench.data_rng(0))
    spreads = np.square(data.test - data.test.mean(axis=0)).sum(axis=1, dtype=float)

    def fvu(found: Any) -> float:
        estimate = found.decode(dlbench.encode(data.test, found, 20, positive=True))
        return float(np.mean(np.square(data.test - estimate).sum(axis=1) / spreads))

    run(data.train, 0, 9)
    for seed in range(3):
        steps = run(data.train, seed, 24)
        for rival in table[table["algorithm"].str.startswith("sae")].itertuples():
            first = bisect.bisect(steps, False, key=lambda x, bar=rival.fvu: fvu(x[1]) <= bar)
            seconds = steps[first][0] if first < len(steps) else np.nan
            cells = f"{rival.fvu:.4f} | {seconds:.2f} s | {rival.learn_seconds / seconds:.1f}"
            print(f"| {seed} | {rival.algorithm} | {cells} |")


def step() -> None:
    """All that 131,072 signals cost, from the start, over their bare product with the atoms."""
    train = Activations().stream(None, 8192, (), dlbench.data_rng(0)).train
    run(train, 0, 9)
    for _ in range(3):
        steps = run(train, 0, 16)
        bare = product_seconds(train[:131_072], steps[-1][1].atoms)
        time.sleep(0.3)
        inner = 16 * np.median(np.diff([seconds for seconds, _ in steps]))
        cells = f"{steps[-1][0]:.2f} s | {steps[-1][0] / bare:.2f} | a step: {inner / bare:.2f}"
        print(f"| bare {bare:.2f} s | {cells} |")


def write_signals(path: Path, count: int) -> None:
    """Sparse sums of 512 features, in float16, written a part at a time."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((2000, 512), np.float32)
    with path.open("wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": (count, 512)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(count // 1024):
            file.write(features[rng.integers(2000, size=(3, 1024))].sum(axis=0).astype("<f2").data)


def command(*line: Any, limit: int = resource.RLIM_INFINITY) -> None:
    def restrict() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "dlbench", *map(str, line)], preexec_fn=restrict
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"dlbench {line[0]} failed"
    peak = usage.ru_maxrss * 1024 / 1e9
    print(f"| {line[0]} | {time.perf_counter() - start:.0f} s | {peak:.2f} GB |")


def options(**settings: Any) -> list[str]:
    return [f"--set={name}={value}" for name, value in settings.items()]


def atoms() -> None:
    """The whole process's peak memory for 65,536 atoms, through one exchange of atoms."""
    with tempfile.TemporaryDirectory() as scratch:
        write_signals(path := Path(scratch, "signals.npy"), 1 << 18)
        settings = SETTINGS | {"n_atoms": 65_536, "iterations": 10, "batches": 1}
        command("learn", path, "-o", Path(scratch, "atoms.npz"), *options(**settings))


def large_file() -> None:
    """Both commands on a file four times the size of the memory that they may have."""
    with tempfile.TemporaryDirectory() as scratch:
        write_signals(path := Path(scratch, "signals.npy"), 4 * LIMIT // 1024)
        settings = options(n_atoms=2048, sparsity=4, iterations=20)
        command("learn", path, "-o", Path(scratch, "atoms.npz"), *settings, limit=LIMIT)
        chosen = "--task=reconstruction", "--algorithm=mini-batch", "--device=cpu", *settings
        command(
            "run",
            "activations",
            "--data",
            path,
            "--out",
            Path(scratch, "run"),
            *chosen,
            limit=LIMIT,
        )


if __name__ == "__main__":
    main(atoms, large_file, sooner, step)  # a child's peak memory starts at its parent's
