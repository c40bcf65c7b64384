"""Signals in .npy, .npz, .mat and .csv files."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
from numpy.lib import format as npy

from dlbench.core import validation
from dlbench.core.errors import InputError, unknown
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

from .csv_signals import read_csv

TEXT = (".csv", ".tsv", ".txt")
SUFFIXES = (".npy", ".npz", ".mat", *TEXT)
MAX_TEXT_BYTES = 1 << 30
MAX_LOADED_BYTES = 8 << 30
LOPSIDED = 16
"""An array this many times longer than wide has its signals along the long side, in any format."""


class SignalTable(NamedTuple):
    """What a file holds."""

    rows: Array
    patch_shape: Shape | None
    labels: Array | None


def read(
    path: Path,
    variable: str | None,
    signals_in: str | None,
    labels: str | None = None,
    **table_options: Any,
) -> SignalTable:
    """The signals in a file, as rows. A .npy file is mapped, and not loaded.

    `labels` is a .npy file, or the name of a column or of an array in this file.
    """
    suffix, classes = path.suffix.lower(), None
    if signals_in not in (None, "rows", "columns"):
        raise unknown("orientation", str(signals_in), ["rows", "columns"])
    try:
        if labels is not None and labels.lower().endswith(".npy"):
            classes, labels = _read_label_file(Path(labels).expanduser()), None
        if suffix in TEXT:
            _limit(path.stat().st_size, MAX_TEXT_BYTES)
            array, named, column = read_csv(path, label_column=labels, **table_options)
            classes = classes if column is None else column
            signals_in = signals_in or ("rows" if named or column is not None else None)
        elif suffix == ".npy":
            if labels is not None:
                raise InputError(
                    f"it has no array named {labels!r}; put the labels in a .npy file."
                )
            array = npy.open_memmap(path, mode="r")
        else:
            read_array = _read_npz if suffix == ".npz" else _read_mat
            array = read_array(path, variable)
            classes = classes if labels is None else read_array(path, labels)
        if array.ndim not in (2, 3) or not array.size:
            raise InputError(f"it has shape {array.shape}: neither a matrix nor a stack of them.")
        if (signals_in or _orientation(array.shape, suffix)) == "columns":
            array = np.moveaxis(array, -1, 0)
        shape = (array.shape[1], array.shape[2]) if array.ndim == 3 else None
        rows = validation.matrix(array.reshape(len(array), -1), "signals")
        return SignalTable(
            rows, shape, None if classes is None else _checked_labels(classes, len(rows))
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # each reader has errors of its own
        raise InputError(f"{path} cannot be read as a {suffix} file: {error}") from None


def _read_label_file(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            return npy.read_array(file, allow_pickle=False)
    except (OSError, ValueError) as error:
        raise InputError(f"its labels cannot be read from {path}: {error}") from None


def _checked_labels(labels: Array, n_signals: int) -> Array:
    """The labels as a vector, if there is one for each signal and each can name a class."""
    if labels.size != n_signals or n_signals not in labels.shape:
        raise InputError(
            f"it has {n_signals:,} signals, so it needs a vector of as many labels, but those "
            f"have shape {labels.shape}."
        )
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.round(labels))).all():
        raise InputError("its labels must name classes, but some are missing or not whole numbers.")
    return labels.ravel()


def _limit(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it holds over {limit >> 30} GiB, the limit for this format; use .npy.")


def _orientation(shape: tuple[int, ...], suffix: str) -> str:
    """Guess whether signals are "rows" or "columns", or raise `InputError` if it is unclear."""
    longer = "rows" if shape[0] > shape[-1] else "columns"
    count, *sides = shape if longer == "rows" else shape[::-1]
    customary = longer == ("columns" if suffix == ".mat" else "rows") and count > max(sides)
    lopsided = count >= LOPSIDED * max(sides)
    if len(shape) == 2 and not (customary or lopsided):
        raise InputError(
            f"it has shape {shape}, which could be {shape[0]} signals or {shape[1]}. Say which "
            "with --signals-in rows or --signals-in columns."
        )
    small = max(sides) <= 16 and count >= 8 * max(sides)
    if len(shape) == 3 and not (small or (lopsided and sides[0] == sides[1])):
        raise InputError(
            f"its shape, {shape}, is ambiguous: it could be a stack of patches, an image with "
            "bands, or a volume. Pass --signals-in rows if the first axis counts patches, or "
            "--signals-in columns if the last does. For spectra, reshape it to (pixels, bands)."
        )
    return longer


def _choose(shapes: Mapping[str, Any], variable: str | None) -> str:
    """Return the name of the array to read: `variable`, or else the file's only matrix."""
    if variable is not None and variable not in shapes:
        raise unknown("variable", variable, shapes)
    matrices = [name for name, shape in shapes.items() if len(shape) in (2, 3) and min(shape) > 1]
    if variable is None and len(matrices) != 1:
        listing = ", ".join(f"{name} {tuple(shape)}" for name, shape in shapes.items())
        problem = "say with --variable which holds the signals" if matrices else "it has no matrix"
        raise InputError(f"{problem}. Its arrays are: {listing or 'none'}.")
    return variable or matrices[0]


def _read_npz(path: Path, variable: str | None) -> Array:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for name in archive.namelist():  # headers only, so no other array is unpacked or unpickled
            old = npy.read_magic(member := archive.open(name)) == (1, 0)
            header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shapes[name.removesuffix(".npy")] = header(member)[0]
        name = f"{_choose(shapes, variable)}.npy"
        _limit(archive.getinfo(name).file_size, MAX_LOADED_BYTES)
        return npy.read_array(archive.open(name), allow_pickle=False)


def _read_mat(path: Path, variable: str | None) -> Array:
    if scipy.io.matlab.matfile_version(str(path))[0] == 2:
        raise InputError("it is a version 7.3 file; in MATLAB, save it with -v7.")
    shapes = {name: shape for name, shape, _ in scipy.io.whosmat(path)}
    wanted = [name for name in shapes if name == str(variable).split(".")[0]] or list(shapes)
    _limit(8 * sum(math.prod(shapes[name]) for name in wanted), MAX_LOADED_BYTES)
    loaded = scipy.io.loadmat(path, variable_names=wanted, squeeze_me=True, struct_as_record=False)
    arrays = dict(field for name in wanted for field in _fields(name, loaded.get(name)))
    array = arrays[_choose({name: np.shape(x) for name, x in arrays.items()}, variable)]
    _limit(8 * math.prod(np.shape(array)), MAX_LOADED_BYTES)
    return array.toarray() if hasattr(array, "toarray") else np.asarray(array)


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
