"""Short digests of data. They depend on content alone, and are the same on every machine."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array


def digest(value: Any) -> str:
    """A digest of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def of_array(array: Array) -> str:
    """A digest of an array's shape, type and values."""
    content = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
    return digest([array.shape, str(array.dtype), content])
