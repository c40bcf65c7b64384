"""The versioned .npz file that holds a dictionary's arrays. It is never unpickled."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dlbench.kernels.arrays import Array

from .atomic_files import replacing
from .errors import InputError

FORMAT_VERSION = 2
"""Version 1 had only the four built-in structures, and no bias. It is read by the same code."""
MAX_FILE_BYTES = 8 << 30


def write(path: Path, arrays: Mapping[str, Array]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, allow_pickle=False, **arrays)


def read(path: Path) -> dict[str, Array]:
    """The arrays that `write` was given. A damaged file raises errors of many kinds."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
        assert stored.zip is not None
        if sum(member.file_size for member in stored.zip.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB")
        if (version := int(stored["format_version"])) > FORMAT_VERSION:
            raise InputError(f"it has format version {version}, so upgrade dlbench")
        return {name: stored[name] for name in stored if name != "format_version"}
