"""Signals that stay in their files, behind a handle that is cheap to send to a worker."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array

from . import digests, validation
from .errors import InputError, NotApplicable

BFLOAT16 = "bfloat16"
"""NumPy has no such type. It is the upper half of a float32, and is read as one."""


class Extent(NamedTuple):
    """Rows that follow each other in one file."""

    path: Path
    offset: int
    length: int
    stamp: tuple[int, int]
    """The file's size and time of change, when it was checked."""


def stamp_of(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False, repr=False)
class FileRows:
    """A matrix in one or more files, whose rows are read only when they are indexed.

    `dlbench.open_rows` makes one. It has `shape`, `dtype` and `len`. A slice or an array of row
    numbers gives a NumPy array, and `np.asarray` gives all the rows.
    """

    _extents: tuple[Extent, ...]
    _stored: str
    _n_features: int
    _content: str = ""
    _peak: float = 0.0
    _read_as: str | None = None

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum([extent.length for extent in self._extents], dtype=np.int64)

    @property
    def _on_disk(self) -> np.dtype[Any]:
        return np.dtype("<u2" if self._stored == BFLOAT16 else self._stored)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that rows are read in: the files' own, unless that is bfloat16."""
        own = np.float32 if self._stored == BFLOAT16 else self._on_disk.newbyteorder("=")
        return np.dtype(self._read_as or own)

    @property
    def shape(self) -> tuple[int, int]:
        """(n_signals, n_features)."""
        return len(self), self._n_features

    @property
    def nbytes(self) -> int:
        """How many bytes the rows take in their files."""
        return len(self) * self._n_features * self._on_disk.itemsize

    def __len__(self) -> int:
        return int(self._ends[-1]) if self._extents else 0

    def __repr__(self) -> str:
        return f"FileRows(shape={self.shape}, dtype={self.dtype})"

    def digest(self) -> str:
        """A digest of the values, which does not depend on where they are."""
        return digests.digest([self._content, self.shape, self.dtype.name])

    def astype(self, dtype: Any) -> FileRows:
        """The same rows, to be converted as they are read."""
        validation.check_range(np.array([self._peak]), "signals", np.dtype(dtype))
        return replace(self, _read_as=np.dtype(dtype).name)

    def only(self, *runs: range) -> FileRows:
        """A handle to just these runs of rows."""
        size, extents = self._n_features * self._on_disk.itemsize, []
        for run in runs:
            if run.step != 1 or not 0 <= run.start <= run.stop <= len(self):
                raise IndexError(f"{run} is no run of consecutive rows among {len(self)}.")
            first, last = np.searchsorted(self._ends, [run.start, run.stop - 1], "right")
            for extent, end in zip(self._extents[first : last + 1], self._ends[first:].tolist()):  # noqa: B905
                start = max(run.start, end - extent.length)
                offset = extent.offset + (start - end + extent.length) * size
                extents.append(extent._replace(offset=offset, length=min(run.stop, end) - start))
        content = digests.digest([self._content, [[run.start, run.stop] for run in runs]])
        return replace(self, _extents=tuple(extents), _content=content)

    def __getitem__(self, rows: slice | Array) -> Array:
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.array(rows)
        if wanted.ndim != 1 or wanted.dtype.kind not in "iu":
            raise TypeError("FileRows takes a slice, or a vector of row numbers.")
        if len(wanted) and not 0 <= wanted.min() <= wanted.max() < len(self):
            raise IndexError(f"Row numbers must lie from 0 to {len(self) - 1}.")
        found = np.empty((len(wanted), self._n_features), self._on_disk)
        self._read(wanted.astype(np.int64), found)
        if self._stored == BFLOAT16:
            found = (found.astype(np.uint32) << 16).view(np.float32)
        return found.astype(self.dtype, copy=False)

    def _read(self, wanted: Array, out: Array) -> None:
        """Read each run of consecutive rows at once. No file is mapped, as `ulimit -v` forbids."""
        owners, size = np.searchsorted(self._ends, wanted, "right"), out.strides[0]
        starts = np.flatnonzero(
            (np.diff(wanted, prepend=-2) != 1) | (np.diff(owners, prepend=-1) != 0)
        )
        runs = sorted(pairwise([*starts.tolist(), len(wanted)]), key=lambda run: wanted[run[0]])
        for owner, own_runs in groupby(runs, lambda run: owners[run[0]]):
            extent = self._extents[owner]
            with _opened(extent) as file:
                for start, stop in own_runs:
                    skipped = int(wanted[start] - self._ends[owner]) + extent.length
                    file.seek(extent.offset + skipped * size)
                    if file.readinto(out[start:stop]) < (stop - start) * size:
                        raise InputError(f"{extent.path} was cut short while it was being read.")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """All the rows: mapped if they lie in one piece and need no conversion, or else loaded."""
        if len(self._extents) == 1 and self.dtype == self._on_disk and not copy:
            with _opened(self._extents[0]) as file:
                mapped = np.memmap(file, self.dtype, "r", self._extents[0].offset, self.shape)
            return np.asarray(mapped, dtype)
        if len(self) * self._n_features > validation.MAX_WORKING_VALUES:
            raise NotApplicable(
                f"signals of shape {self.shape} would have to be loaded whole, and the limit is "
                f"{validation.MAX_WORKING_VALUES:.2g} numbers. mini-batch streams them."
            )
        return np.asarray(self[:], dtype)


def _opened(extent: Extent) -> Any:
    try:
        if stamp_of(extent.path.stat()) != extent.stamp:
            raise InputError(f"{extent.path} has changed since it was opened; start again.")
        return extent.path.open("rb")
    except OSError as error:
        raise InputError(f"{extent.path} cannot be read: {error.strerror}.") from None
