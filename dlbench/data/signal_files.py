"""Signals in .npy, .npz, .mat and .csv files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from dlbench.core import validation
from dlbench.core.errors import InputError, unknown
from dlbench.core.file_rows import FileRows
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

from . import archives, shard_headers
from .csv_signals import Sheet, read_csv

TEXT = (".csv", ".tsv", ".txt")
SUFFIXES = (".npy", ".npz", ".mat", *TEXT)
MAX_TEXT_BYTES = 1 << 30
LOPSIDED = 16
"""An array this many times longer than wide has its signals along the long side, in any format."""


class SignalTable(NamedTuple):
    """What a file holds."""

    rows: Array | FileRows
    patch_shape: Shape | None
    labels: Array | None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A context in which any failure to read is an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # each reader has errors of its own
        raise InputError(
            f"{path} cannot be read as a {path.suffix.lower()} file: {error}"
        ) from None


class Loaded(NamedTuple):
    """A file's array, before it is known what that is."""

    array: Array
    name: str = "data"
    sheet: Sheet | None = None


def load(path: Path, variable: str | None, **table_options: Any) -> Loaded:
    """The array in a file. A .npy file is mapped, and not loaded."""
    with naming(path):
        if path.suffix.lower() in TEXT:
            archives.check_size(path.stat().st_size, MAX_TEXT_BYTES)
            sheet = read_csv(path, **table_options)
            return Loaded(sheet.values, sheet=sheet)
        if path.suffix.lower() == ".npy":
            shard_headers.read(path)  # which says so if the file is torn
            return Loaded(npy.open_memmap(path, mode="r"))
        name, array = archives.read(path, variable)
        return Loaded(array, name)


def label_column(labels: str | None) -> str | None:
    """The column or array that `labels` names, unless it is a .npy file."""
    return None if labels is None or labels.lower().endswith(".npy") else labels


def as_signals(
    path: Path, loaded: Loaded, signals_in: str | None, labels: str | None = None
) -> SignalTable:
    """The signals of a file that was loaded, as rows.

    `labels` is a .npy file, or the name of a column or of an array in this file.
    """
    suffix, (array, _, sheet), classes = path.suffix.lower(), loaded, None
    if signals_in not in (None, "rows", "columns"):
        raise unknown("orientation", str(signals_in), ["rows", "columns"])
    with naming(path):
        if labels is not None and not label_column(labels):
            classes = _read_label_file(Path(labels).expanduser())
        elif labels is not None and suffix == ".npy":
            raise InputError(f"it has no array named {labels!r}; put the labels in a .npy file.")
        elif labels is not None:
            classes = sheet.classes if sheet else archives.read(path, labels)[1]
        if sheet and (sheet.named or sheet.classes is not None):
            signals_in = signals_in or "rows"
        if array.ndim not in (2, 3) or not array.size:
            raise InputError(
                f"it has shape {array.shape}: neither a matrix nor a stack of them. For a volume "
                "with channels, pass --channel-axis."
            )
        if (signals_in or _orientation(array.shape, suffix)) == "columns":
            array = np.moveaxis(array, -1, 0)
        shape = array.shape[1:] if array.ndim == 3 else None
        rows = validation.matrix(array.reshape(len(array), -1), "signals")
        return SignalTable(
            rows, shape, None if classes is None else _checked_labels(classes, len(rows))
        )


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


def _orientation(shape: tuple[int, ...], suffix: str) -> str:
    """Guess whether signals are "rows" or "columns", or raise `InputError` if it is unclear."""
    longer = "rows" if shape[0] > shape[-1] else "columns"
    count, *sides = shape if longer == "rows" else shape[::-1]
    customary = longer == ("columns" if suffix == ".mat" else "rows") and count > max(sides)
    lopsided = count >= LOPSIDED * max(sides)
    if len(shape) == 2 and not (customary or lopsided):
        raise InputError(
            f"it has shape {shape}, which could be {shape[0]} signals or {shape[1]}. Say which "
            "with --signals-in rows or --signals-in columns. For an image pass --channel-axis "
            "none, and for a recording the axis of its channels."
        )
    small = max(sides) <= 16 and count >= 8 * max(sides)
    if len(shape) == 3 and not (small or (lopsided and sides[0] == sides[1])):
        raise InputError(
            f"its shape, {shape}, is ambiguous: it could be a stack of patches, an image with "
            "bands, or a volume. Pass --signals-in rows if the first axis counts patches, or "
            "--signals-in columns if the last does. Pass --channel-axis none for a volume, or "
            "--channel-axis -1 or 0 if the last or the first axis holds bands."
        )
    return longer
