"""Least squares, the lasso, positive and masked codes beside SPAMS, as Markdown tables.

Run `python benchmarks/coders.py [on_patches | drawn]...` in a clone with the `peers` extra. SEED
and COUNT in the environment draw other sizes, and KINDS picks some of the coders.
"""

import os
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
import spams
from common import main, patches, reference, timed

import dlbench
from dlbench.kernels.threads import thread_count

RANGES = (1, 10**6), (9, 768), (20, 16384), (1, 64)
KINDS = os.environ.get("KINDS", "ols,lasso,positive,masked,masked-ridge,masked-lasso").split(",")
PURSUITS = "ols", "masked", "masked-ridge"


def calls(kind: str, signals: Any, atoms: Any, amount: float) -> tuple[Any, Any, Any]:
    """Our call, SPAMS's, and the error of codes. `amount` is the sparsity or the penalty."""
    y, d, threads = signals.T, atoms.T, {"numThreads": thread_count()}
    known = np.random.default_rng(1).random(signals.shape) < 0.5
    seen, exact = signals * known, {"L": int(amount), "eps": 0.0, "lambda1": 0.0} | threads

    def objective(codes: Any, counted: Any = 1) -> float:
        residual = (signals - codes.astype(float) @ atoms) * counted
        return (np.square(residual).sum() / 2 + amount * abs(codes).sum()) / len(signals)

    if kind == "ols":
        return (
            lambda: dlbench.encode(signals, atoms, int(amount), coder="ols"),
            lambda: spams.omp(y, d, **exact),
            lambda codes: reference.rmse(signals, codes @ atoms),
        )
    if kind in ("masked", "masked-ridge"):
        coder = None if kind == "masked" else dlbench.make_coder("ols", ridge=0.05)
        return (
            lambda: dlbench.encode(seen, atoms, int(amount), mask=known, coder=coder),
            lambda: spams.ompMask(seen.T, d, known.T, **exact),
            lambda codes: reference.rmse(signals[~known], (codes @ atoms)[~known]),
        )
    if kind == "masked-lasso":  # SPAMS scales the penalty by the share that is known
        return (
            lambda: dlbench.encode(seen, atoms, penalty=amount, mask=known),
            lambda: spams.lassoMask(seen.T, d, known.T, lambda1=2 * amount, mode=2, **threads),
            lambda codes: objective(codes, known),
        )
    positive = kind == "positive"
    return (
        lambda: dlbench.encode(signals, atoms, penalty=amount, positive=positive),
        lambda: spams.lasso(y, d, lambda1=amount, mode=2, pos=positive, **threads),
        objective,
    )


def table(workloads: Iterator[tuple[str, Any, Any, float]]) -> None:
    print("\n| coder | m | p | n | atoms | bits | ms | vs SPAMS | error |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {}
    for kind, signals, atoms, amount in workloads:
        ours, theirs, error = calls(kind, signals, atoms, amount)
        mine = other = np.inf
        for _ in range(2):  # each side's best turn counts, so a slow spell helps neither
            (codes, first), (peer, second) = timed(ours, 101, 0.15), timed(theirs, 101, 0.15)
            mine, other = min(mine, first), min(other, second)
        ratios.setdefault(kind, []).append(other / mine)
        cells = [kind, *signals.shape, len(atoms), f"{codes.counts.mean():.1f}", 8 * atoms.itemsize]
        cells += [f"{mine * 1e3:.3g}", f"{other / mine:.1f}"]
        cells += [f"{error(codes.to_scipy()) / error(peer.T):.4f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    for kind, found in ratios.items():
        print(
            f"{kind}: geometric mean {statistics.geometric_mean(found):.1f}, least {min(found):.2f}"
        )


def on_patches() -> None:
    """32,768 patches on a learned dictionary. For the lasso they have unit norm."""
    train, _ = patches(70_000)
    train = train[np.ptp(train, axis=1) > 1e-6]
    atoms, signals = dlbench.learn(train[32768:]).atoms, train[:32768]
    unit = reference.unit(signals)
    amounts = {"ols": (4, 8, 16), "masked": (4, 8), "masked-ridge": (4, 8), "masked-lasso": (0.1,)}
    table(
        (kind, signals if kind in PURSUITS else unit, atoms, amount)
        for kind in KINDS
        for amount in amounts.get(kind, (0.3, 0.15, 0.05))
    )


def drawn() -> None:
    """Log-uniform sizes in alternating precisions, with m cut to about a second of SPAMS.

    Signals are sums of s Gaussian atoms, with noise. The penalty leaves the lasso about s atoms.
    """

    def workloads(kind: str) -> Iterator[tuple[str, Any, Any, float]]:
        rng, count = np.random.default_rng(int(os.environ.get("SEED", "2027"))), 0
        while count < int(os.environ.get("COUNT", "20")):
            m, p, n, s = (round(np.exp(rng.uniform(*np.log(ends)))) for ends in RANGES)
            if s > min(p / 4, n):
                continue
            each = (
                n * (p * (8 + s if "masked" in kind else 1) + s * s + 20 * s) + 100 * p + 2000 * s
            )
            m, dtype, data = (
                max(min(m, int(4e9 / each)), 1),
                f"f{4 + 4 * (count % 2)}",
                np.random.default_rng(count),
            )
            atoms = reference.unit(data.standard_normal((n, p)))
            mixed = sum(
                data.standard_normal((m, 1)) * atoms[data.integers(n, size=m)] for _ in range(s)
            )
            signals = reference.unit(mixed + 0.3 * np.sqrt(s / p) * data.standard_normal((m, p)))
            amount = s
            if kind not in PURSUITS:
                few = signals[:50]
                left = few - dlbench.encode(few, atoms, s, coder="lasso").to_scipy() @ atoms
                amount = np.median(abs(left @ atoms.T).max(axis=1)) / (2 if "masked" in kind else 1)
            yield kind, signals.astype(dtype), atoms.astype(dtype), float(amount)
            count += 1

    for kind in ("ols", "lasso", "positive", "masked"):
        if kind in KINDS:
            table(workloads(kind))


if __name__ == "__main__":
    main(on_patches, drawn)
