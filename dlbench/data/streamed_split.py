"""Holding signals out of files that are too large to load."""

from __future__ import annotations

import numpy as np

from dlbench.core.errors import NotApplicable
from dlbench.core.file_rows import FileRows
from dlbench.kernels.arrays import Array, like

from .shards import blocks

LONGEST_RUN, LEAST_RUNS = 1024, 8
"""Rows are held out in runs, since neighbours are often alike, as the tokens of one text are."""
MAX_SHARE = 0.25
NEAR, PROJECTIONS = 2e-3, 8
"""Rows are near-copies if, along this many random axes, they differ by this share of the spread."""


def split(
    rows: FileRows, n_train: int | None, n_test: int, rng: np.random.Generator
) -> tuple[FileRows, Array]:
    """The training rows, and held-out ones of which none has a near-copy among those."""
    n_test = min(n_test, int(MAX_SHARE * len(rows)))
    length = min(max(n_test // LEAST_RUNS, 1), LONGEST_RUN)
    starts = np.sort(rng.choice(len(rows) // length, n_test // length, replace=False)) * length
    test = rows[(starts[:, None] + np.arange(length)).ravel()]
    edges = zip([0, *(starts + length).tolist()], [*starts.tolist(), len(rows)], strict=True)
    train = rows.only(*(range(start, stop) for start, stop in edges if start < stop))
    if n_train is not None and n_train < len(train):
        train = _sample(train, n_train, rng)
    if not len(test) or not (is_new := _lack_copies(test, train)).any():
        raise NotApplicable("there are too few different signals to hold any out")
    return train, test[is_new]


def _sample(rows: FileRows, count: int, rng: np.random.Generator) -> FileRows:
    """This many rows, in some hundreds of runs from all over the files."""
    length = count // 512 + 1
    runs = -(-len(rows) // length)
    starts = (length * rng.choice(runs, min(count // length + 2, runs), replace=False)).tolist()
    return rows.only(*(range(x, min(x + length, len(rows))) for x in starts)).only(range(count))


def _lack_copies(test: Array, train: FileRows) -> Array:
    """Which held-out rows are near no training row. It takes one pass over those."""
    from scipy.spatial import KDTree

    centre = np.median(like(test, test), axis=0)
    axes = like(np.random.default_rng(0).standard_normal((test.shape[1], PROJECTIONS)), test)
    points = (test - centre) @ axes
    lengths = np.linalg.norm(points.astype(np.float64), axis=1)
    reach = NEAR * np.median(lengths) + 1e-150
    points, owners = np.unique(points, axis=0, return_inverse=True)
    tree, is_near = KDTree(points), np.zeros(len(points) + 1, bool)  # the last stands for none
    for _, block in blocks(train):
        is_near[tree.query((block - centre) @ axes, distance_upper_bound=reach)[1]] = True
    # Only the nearest was marked, so those beside it are too.
    marked = KDTree(points[is_near[:-1]])
    return np.isinf(marked.query(points, distance_upper_bound=2 * reach)[0])[owners]
