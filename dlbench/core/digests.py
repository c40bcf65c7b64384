"""Short digests of data. They depend on content alone, and are the same on every machine."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, to_host

BLOCK_ITEMS = 1 << 20
"""An array is read about this many items at a time, so that none is copied whole."""


def digest(value: Any) -> str:
    """A digest of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def of_array(array: Array) -> str:
    """A digest of an array's shape, type and values."""
    rows, content = array if array.ndim else array[None], hashlib.sha256()
    step = max(BLOCK_ITEMS * len(rows) // max(rows.size, 1), 1)
    for start in range(0, len(rows), step):
        content.update(np.ascontiguousarray(to_host(rows[start : start + step])).data)
    return digest([array.shape, str(array.dtype), content.hexdigest()])
