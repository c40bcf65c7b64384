"""Finding one array among those of a .npz or .mat file."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.lib import format as npy

from dlbench.core.errors import InputError, unknown
from dlbench.kernels.arrays import Array

MAX_LOADED_BYTES = 8 << 30
SHORTEST_RECORDING = 256
"""In a file with no matrix, a vector this long counts as the data."""


def read(path: Path, variable: str | None) -> tuple[str, Array]:
    """The name and values of `variable`, or else of the file's only matrix or recording."""
    return (_read_npz if path.suffix.lower() == ".npz" else _read_mat)(path, variable)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it holds over {limit >> 30} GiB, the limit for this format; use .npy.")


def _choose(shapes: Mapping[str, Any], variable: str | None) -> str:
    """Return the name of the array to read."""
    if variable is not None and variable not in shapes:
        raise unknown("variable", variable, shapes)
    matrices = [name for name, shape in shapes.items() if sum(side > 1 for side in shape) > 1]
    matrices = matrices or [x for x in shapes if math.prod(shapes[x]) >= SHORTEST_RECORDING]
    if variable is None and len(matrices) != 1:
        listing = ", ".join(f"{name} {tuple(shape)}" for name, shape in shapes.items())
        problem = "say with --variable which holds the signals" if matrices else "it has no matrix"
        raise InputError(f"{problem}. Its arrays are: {listing or 'none'}.")
    return variable or matrices[0]


def _read_npz(path: Path, variable: str | None) -> tuple[str, Array]:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for name in archive.namelist():  # headers only, so no other array is unpacked or unpickled
            old = npy.read_magic(member := archive.open(name)) == (1, 0)
            header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shapes[name.removesuffix(".npy")] = header(member)[0]
        name = f"{_choose(shapes, variable)}.npy"
        check_size(archive.getinfo(name).file_size, MAX_LOADED_BYTES)
        return name.removesuffix(".npy"), npy.read_array(archive.open(name), allow_pickle=False)


def _read_mat(path: Path, variable: str | None) -> tuple[str, Array]:
    if scipy.io.matlab.matfile_version(str(path))[0] == 2:
        raise InputError("it is a version 7.3 file; in MATLAB, save it with -v7.")
    shapes = {name: shape for name, shape, _ in scipy.io.whosmat(path)}
    wanted = [name for name in shapes if name == str(variable).split(".")[0]] or list(shapes)
    check_size(8 * sum(math.prod(shapes[name]) for name in wanted), MAX_LOADED_BYTES)
    loaded = scipy.io.loadmat(path, variable_names=wanted, squeeze_me=True, struct_as_record=False)
    arrays = dict(field for name in wanted for field in _fields(name, loaded.get(name)))
    chosen = _choose({name: np.shape(x) for name, x in arrays.items()}, variable)
    array = arrays[chosen]
    check_size(8 * math.prod(np.shape(array)), MAX_LOADED_BYTES)
    return chosen, array.toarray() if hasattr(array, "toarray") else np.asarray(array)


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield every value nested in MATLAB structs and cells, named like `trials.2.signals`."""
    if isinstance(value, scipy.io.matlab.mat_struct):
        for key in value._fieldnames:
            yield from _fields(f"{name}.{key}", getattr(value, key))
    elif isinstance(value, np.ndarray) and value.dtype == object:
        if value.ndim == 1 and all(isinstance(item, str) for item in value):  # a cell of labels
            yield name, value.astype(str)
            return
        for place, item in enumerate(value.ravel("F"), 1):
            yield from _fields(f"{name}.{place}", item)
    else:
        yield name, value
