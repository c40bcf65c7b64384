"""Working on a large array a block at a time, so that the work's memory does not grow with it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array

VALUES = {1: 1 << 21, 2: 1 << 23, 3: 1 << 22}
"""About how many values a block holds, by the number of dimensions."""
MARGINS = {1: 4096, 2: 32, 3: 6}
"""How far a block reaches into each of its neighbours, so that no seam shows."""
THINNEST = 8
"""A block is at least this many margins thick."""


class Block(NamedTuple):
    wide: tuple[slice, ...]
    """The part of the array that is worked on."""
    place: tuple[slice, ...]
    """The part of the array that it gives the result for."""
    inner: tuple[slice, ...]
    """Where that lies in the wide part."""


def blocks(shape: tuple[int, ...]) -> list[Block]:
    """The blocks of an array of shape (*sides, channels), along its longest side."""
    axis, dimensions = int(np.argmax(shape[:-1])), len(shape) - 1
    length, margin, before = shape[axis], MARGINS[dimensions], (slice(None),) * axis
    count = min(math.ceil(math.prod(shape) / VALUES[dimensions]), length // (THINNEST * margin))
    found = []
    for start, stop in pairwise(np.linspace(0, length, max(count, 1) + 1).astype(int).tolist()):
        first = max(start - margin, 0)
        parts = slice(first, stop + margin), slice(start, stop), slice(start - first, stop - first)
        found.append(Block(*((*before, part) for part in parts)))
    return found


def copies(array: Array, dtype: np.dtype[Any]) -> Iterator[tuple[Block, Array]]:
    """Each block with a copy of its wide part. The caller may write its result into `array`."""
    waiting = None
    for block in blocks(array.shape):
        ahead = block, array[block.wide].astype(dtype, order="C")  # before its margin can change
        if waiting:
            yield waiting
        waiting = ahead
    assert waiting is not None
    yield waiting
