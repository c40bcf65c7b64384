"""Holding signals out of files that are too large to load."""

from __future__ import annotations

import numpy as np

from dlbench.core.errors import NotApplicable
from dlbench.core.file_rows import FileRows
from dlbench.kernels.arrays import Array

from .shards import blocks

LONGEST_RUN, LEAST_RUNS = 1024, 8
"""Rows are held out in runs, since neighbours are often alike, as the tokens of one text are."""
MAX_SHARE = 0.25


def split(
    rows: FileRows, n_train: int | None, n_test: int, rng: np.random.Generator
) -> tuple[FileRows, Array]:
    """The training rows, and held-out ones of which none has an exact copy among those."""
    n_test = min(n_test, int(MAX_SHARE * len(rows)))
    length = min(max(n_test // LEAST_RUNS, 1), LONGEST_RUN)
    starts = np.sort(rng.choice(len(rows) // length, n_test // length, replace=False)) * length
    test = rows[(starts[:, None] + np.arange(length)).ravel()]
    edges = zip([0, *(starts + length).tolist()], [*starts.tolist(), len(rows)], strict=True)
    train = rows.only(*(range(start, stop) for start, stop in edges if start < stop))
    train = train.only(range(min(n_train or len(train), len(train))))
    prints, is_new = _fingerprints(test), np.ones(len(test), bool)
    known = np.sort(prints)
    for _, block in blocks(train) if len(test) else ():
        found = _fingerprints(block)
        found = found[known[np.searchsorted(known, found) % len(known)] == found]
        if len(found):
            is_new &= ~np.isin(prints, found)
    if not is_new.any():
        raise NotApplicable("there are too few different signals to hold any out")
    return train, test[is_new]


def _fingerprints(rows: Array) -> Array:
    """For each row, 64 bits that other rows are very unlikely to share."""
    words = rows.view(f"u{min(rows.itemsize, 4)}")
    weights = np.random.default_rng(0).integers(1 << 64, size=words.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", words, weights)
