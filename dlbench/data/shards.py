"""`dlbench.open_rows`: files of signals that may be larger than memory, checked in one pass."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dlbench.core import digests, validation
from dlbench.core.errors import InputError
from dlbench.core.file_rows import BFLOAT16, Extent, FileRows, stamp_of
from dlbench.kernels import ranges
from dlbench.kernels.arrays import Array, like, precision

from . import shard_headers
from .folders import files_under
from .signal_files import naming

SUFFIXES = (".npy", shard_headers.SAFETENSORS)
BLOCK_VALUES = 1 << 19


def open_rows(path: str | os.PathLike[str], variable: str | None = None) -> FileRows:
    """The signals of a file or of a folder of shards, as a handle that `learn` can stream.

    Every value is read once now, and checked.

    Args:
        path: A .npy or .safetensors file with a signal in each row, or a folder of them.
        variable: Which tensor holds the signals, where a .safetensors file has several.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files = files_under(path, SUFFIXES) if path.is_dir() else [path]
    if not files or files[0].suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is neither a {' or '.join(SUFFIXES)} file nor a folder of them.")
    shards = [_shard(file, variable) for file in files]  # every header, before the long pass
    first = shards[0]
    for file, shard in zip(files, shards, strict=True):
        if (shard.shape[1], shard._stored) != (first.shape[1], first._stored):
            raise InputError(
                f"Shards must be alike, but {file} has {_kind(shard)} and {files[0]} has "
                f"{_kind(first)}."
            )
    content, peak = hashlib.sha256(), 0.0
    for file, shard in zip(files, shards, strict=True):
        with naming(file):
            for start, block in blocks(shard):
                content.update(block.data)
                peak = max(peak, _peak(block, start))
    rows = replace(first, _extents=tuple(x._extents[0] for x in shards if len(x)))
    with naming(path):
        if not peak:
            raise InputError("every value is zero." if len(rows) else "it has no signals.")
        validation.check_range(np.array([peak]), "signals", precision(first[:0]))
    return replace(rows, _content=digests.digest(content.hexdigest()), _peak=peak)


def blocks(rows: FileRows) -> Iterator[tuple[int, Array]]:
    """All the rows, a few at a time, each with the number of its first."""
    step = max(BLOCK_VALUES // rows.shape[1], 1)
    return ((start, rows[start : start + step]) for start in range(0, len(rows), step))


def _shard(path: Path, variable: str | None) -> FileRows:
    with naming(path):
        stamp, header = stamp_of(path.stat()), shard_headers.read(path, variable)
        if len(header.shape) != 2:
            raise InputError(f"a shard must be a matrix, but this has shape {header.shape}.")
        if header.by_columns:
            raise InputError("it is stored by columns. Save np.ascontiguousarray of it.")
        dtype = np.float32 if header.stored == BFLOAT16 else header.stored
        validation.matrix(np.broadcast_to(np.zeros((), dtype), header.shape), "signals", False)
    extent = Extent(path.absolute(), header.offset, header.shape[0], stamp)
    return FileRows((extent,), header.stored, header.shape[1])


def _kind(shard: FileRows) -> str:
    name = BFLOAT16 if shard._stored == BFLOAT16 else np.dtype(shard._stored)
    return f"{shard.shape[1]} features in {name}"


def _peak(block: Array, start: int) -> float:
    wide = like(block, block)
    if not math.isfinite(peak := max(float(wide.max()), -float(wide.min()))):
        place = ranges.first_place(~np.isfinite(wide), start)
        raise InputError(f"signals[{place}] is NaN or infinite; every value must be finite.")
    return peak
