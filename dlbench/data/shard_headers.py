"""Where the array lies in a .npy or .safetensors file, which is all that streaming it needs."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.lib import format as npy

from dlbench.core.errors import InputError, unknown
from dlbench.core.file_rows import BFLOAT16

SAFETENSORS = ".safetensors"
FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": BFLOAT16}
MAX_HEADER_BYTES = 100_000_000
"""The limit that the safetensors format sets."""


class Header(NamedTuple):
    shape: tuple[int, ...]
    stored: str
    """The type of the values, as NumPy writes it, or "bfloat16"."""
    offset: int
    by_columns: bool = False

    @property
    def n_bytes(self) -> int:
        itemsize = 2 if self.stored == BFLOAT16 else np.dtype(self.stored).itemsize
        return math.prod(self.shape) * itemsize


class _Tensor(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def read(path: Path, variable: str | None = None) -> Header:
    """The header of a file that is whole."""
    header = _of_tensors(path, variable) if path.suffix.lower() == SAFETENSORS else _of_npy(path)
    _require(path, header.offset + header.n_bytes)
    return header


def _require(path: Path, size: int) -> None:
    if (found := path.stat().st_size) < size:
        raise InputError(
            f"it is cut short: it has {found:,} bytes, and needs at least {size:,}. Write or copy "
            "it again."
        )


def _of_npy(path: Path) -> Header:
    _require(path, npy.MAGIC_LEN)
    with path.open("rb") as file:
        is_first = npy.read_magic(file) == (1, 0)
        length = int.from_bytes(file.read(2 if is_first else 4), "little")
        _require(path, max(file.tell(), npy.MAGIC_LEN + 2) + length)
        file.seek(npy.MAGIC_LEN)
        reader = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, by_columns, dtype = reader(file)
        if dtype.hasobject:
            raise ValueError("it holds pickled Python objects, which are never loaded")
        return Header(shape, dtype.str, file.tell(), by_columns)


def _of_tensors(path: Path, variable: str | None) -> Header:
    """The tensor that is named, or else the only one of floats. Leading axes all count signals."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > MAX_HEADER_BYTES:
            raise InputError("it does not begin as a safetensors file does.")
        _require(path, 8 + length)
        entries = msgspec.json.decode(file.read(length), type=dict[str, msgspec.Raw])
    entries.pop("__metadata__", None)
    tensors = {name: msgspec.json.decode(raw, type=_Tensor) for name, raw in entries.items()}
    _require(path, 8 + length + max((x.data_offsets[1] for x in tensors.values()), default=0))
    names = [name for name, x in tensors.items() if x.dtype in FLOATS and len(x.shape) > 1]
    if not names:
        raise InputError(f"it holds no matrix of floats ({', '.join(FLOATS)}).")
    if variable is None and len(names) > 1:
        raise InputError(f"it holds {', '.join(sorted(names))}; choose one with --variable.")
    if variable is not None and variable not in names:
        raise unknown("matrix", variable, names)
    tensor = tensors[variable or names[0]]
    (start, end), shape = tensor.data_offsets, (math.prod(tensor.shape[:-1]), tensor.shape[-1])
    header = Header(shape, FLOATS[tensor.dtype], 8 + length + start)
    if min(start, *tensor.shape) < 0 or end - start != header.n_bytes:
        raise InputError("its header gives a shape and a size that disagree.")
    return header
