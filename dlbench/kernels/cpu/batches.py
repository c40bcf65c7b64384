"""Splitting signals into batches for the threads."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.codes import Codes
from dlbench.kernels.simd.blocks import ROWS, readable, round_up
from dlbench.kernels.threads import map_batches, thread_count

BATCH_WORK = 1 << 22, 1 << 26
"""The least and the most multiply-adds in a batch.

Less would not repay the hand-over to a thread, and more would not share out evenly.
"""


def batch_size(n_signals: int, work_per_signal: float) -> int:
    """Signals in one batch, for work whose result does not depend on how it is split."""
    if n_signals * work_per_signal < 2 * BATCH_WORK[0] and n_signals < 4096:
        return n_signals or 1
    least, most = (work / work_per_signal for work in BATCH_WORK)
    # Threads are started one after another, so each needs more work the more there are.
    threads = min(thread_count(), max(int((2 * n_signals / least) ** 0.5), 1))
    batches = round_up(int(n_signals / min(max(most, 96), 4096)) + 1, threads)
    step = max(-(-n_signals // batches), 1)
    return round_up(step, 48 if step > 400 else ROWS if step > 4 * ROWS else 2)


def typical_steps(sparsity: int, tolerance: float | None) -> int:
    """How many atoms a signal is likely to take, for sizing batches."""
    return sparsity if tolerance is None else min(sparsity, 4)


def code_in_batches(
    code: Callable[[Array, Array, Array], None],
    signals: Array,
    n_atoms: int,
    sparsity: int,
    tolerance: float | None,
    work_per_signal: float,
) -> Codes:
    """Run `code(signals, indices, values)` on batches in parallel, and return all the codes.

    Signals are converted to the working precision one batch at a time. Those whose norm is already
    within `tolerance` are not passed to `code`.
    """
    step = batch_size(len(signals), work_per_signal)
    if tolerance is None or not len(signals):
        codes = Codes.empty(signals, sparsity, n_atoms)
        if step == len(signals):  # one batch: skip the overhead of `map_batches`
            code(readable(signals), codes.indices, codes.values)
        else:
            map_batches(
                lambda rows: code(readable(signals[rows]), codes.indices[rows], codes.values[rows]),
                len(signals),
                step,
            )
        return codes

    def to_tolerance(rows: slice) -> Codes:
        # In denoising most patches need no atom, and few need the full width.
        batch = readable(signals[rows])
        loud = np.flatnonzero(np.einsum("ij,ij->i", batch, batch) > np.float64(tolerance) ** 2)
        found = Codes.empty(batch[: len(loud)], sparsity, n_atoms)
        code(readable(batch[loud]), found.indices, found.values)
        found = found.trimmed()
        part = Codes.empty(batch, found.values.shape[1], n_atoms)
        part.indices[loud], part.values[loud] = found.indices, found.values
        return part

    return Codes.stack(map_batches(to_tolerance, len(signals), step))
