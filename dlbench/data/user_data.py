"""A user's files as a dataset."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dlbench.core import digests
from dlbench.core.datasets import Dataset, Signals
from dlbench.core.errors import InputError, NotApplicable
from dlbench.core.file_rows import FileRows
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array, precision

from . import (
    array_files,
    channels,
    copies,
    image_files,
    sampling,
    shard_headers,
    shards,
    signal_files,
    streamed_split,
)
from .array_sets import ArraySet
from .channels import ChannelAxis
from .folders import files_under
from .image_sets import ImageSet
from .signal_files import SignalTable

MAX_TOTAL_PIXELS = 10**9
STREAMED_BYTES = 1 << 26
"""Signals of more bytes than this are read a part at a time."""


def _pages(path: Path, notify: Callable[[str], None]) -> Iterator[tuple[str, image_files.Page]]:
    """Each page of a file, or of the files in a folder that can be read, with a name."""
    for file in image_files.files_in(path) if path.is_dir() else [path]:
        try:
            pages = image_files.read(file)
        except InputError as error:
            if not path.is_dir():
                raise
            notify(f"Left out: {error}")
            continue
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        if not path.is_dir() and (hint := image_files.stack_hint(path, pages)):
            notify(hint)
        for number, page in enumerate(pages, 1):
            yield f"{name} page {number}" if len(pages) > 1 else name, page


class ImageFiles(ImageSet):
    """An image file, or a folder of them, as grey images. Copies of an image are left out."""

    def __init__(self, path: Path, notify: Callable[[str], None]) -> None:
        vars(self)["name"] = path.resolve().name
        found, total = {}, 0
        for name, page in _pages(path, notify):
            if image_files.BAND in page.extras:
                notify(
                    f"Left out: the extra bands of {name}. Only its {page.space} is used, unless "
                    "you pass --channel-axis -1."
                )
            found[name] = page.grey()
            total += found[name].size
            if total > MAX_TOTAL_PIXELS:
                raise InputError(
                    f"{path} holds more than the limit of {MAX_TOTAL_PIXELS:,} pixels."
                )
        if not found:
            raise InputError(f"No image in {path} could be read.")
        # A copy would put the same patches in both the training and the held-out set.
        names = list(found)
        for name, original in zip(names, copies.image_originals(list(found.values())), strict=True):
            if names[original] != name:
                notify(f"Left out: {name} is a copy of {names[original]}, or nearly.")
                del found[name]
        self._images = found

    def images(self) -> Mapping[str, Array]:
        return self._images


class SignalFile(Dataset):
    """A file of signals, split so that no held-out signal has a copy in the training set."""

    def __init__(self, path: Path, table: SignalTable, notify: Callable[[str], None]) -> None:
        self._notify, self._told = notify, False
        vars(self)["name"] = path.resolve().name if path.is_dir() else path.name
        self.rows, self.patch_shape, self._labels = table
        vars(self)["dtype"] = precision(self.rows[:0]).name  # narrowing it could lose what it holds

    def signals(
        self, n_train: int, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        count = min(n_train + n_test, len(self.rows))
        picks = np.sort(rng.choice(len(self.rows), count, replace=False))
        order = rng.permutation(count)
        rows = np.asarray(self.rows[picks], np.float64)[order]
        # Copies go to the same side, or a held-out one would have been trained on.
        kinds = copies.row_groups(rows)
        if kinds.max() == 0:
            raise NotApplicable(f"{self.name} has too few different signals to hold any out")
        if kinds.max() + 1 < count and not self._told:
            self._told = True
            self._notify(
                f"{count:,} signals of {self.name} form {kinds.max() + 1:,} groups of copies or "
                "near-copies. Each group stays on one side of the held-out split."
            )
        share = (
            n_test / (n_train + n_test) if count == n_train + n_test else min(n_test / count, 0.25)
        )
        held = rng.permutation(kinds.max() + 1)[kinds] < min(
            max(round(share * (kinds.max() + 1)), 1), kinds.max()
        )
        train, test = np.flatnonzero(~held)[:n_train], np.flatnonzero(held)[:n_test]
        found = Signals(rows[train], rows[test], self.patch_shape)
        if self._labels is None:
            return found
        labels = self._labels[picks[order]]
        return replace(found, train_labels=labels[train], test_labels=labels[test])

    def stream(
        self, n_train: int | None, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        if isinstance(self.rows, FileRows) and self.rows.nbytes > STREAMED_BYTES:
            return Signals(*streamed_split.split(self.rows, n_train, n_test, rng))
        return self.signals(n_train or len(self.rows), n_test, patch_shape, rng)


class ArrayFiles(ArraySet):
    """A recording, a volume or an image with bands, or a folder of recordings."""

    def __init__(self, path: Path, bands: dict[str, Array]) -> None:
        self._bands, first = bands, next(iter(bands.values()))
        vars(self).update(
            name=path.resolve().name,
            has_channels=True,
            dtype=np.result_type(first, np.float32).name,
            usual_patch="x".join(map(str, sampling.usual_shape(first.shape[:-1]))),
        )

    def arrays(self) -> Mapping[str, Array]:
        return self._bands


def _recordings(folder: Path, files: list[Path], notify: Callable[[str], None]) -> ArrayFiles:
    found: dict[str, tuple[str, Array]] = {}
    total = 0
    for file in files:
        try:
            bands = array_files.read(file, "auto").bands
        except InputError as error:
            notify(f"Left out: {error}")
            continue
        name = file.relative_to(folder).as_posix()
        if (original := found.setdefault(digests.of_array(bands), (name, bands))[0]) != name:
            notify(f"Left out: {name} is a copy of {original}.")
        if (total := total + bands.size) > MAX_TOTAL_PIXELS:
            raise InputError(f"{folder} holds more than the limit of {MAX_TOTAL_PIXELS:,} samples.")
    if not found:
        raise InputError(f"No recording in {folder} could be read.")
    return ArrayFiles(folder, dict(found.values()))


def open_data(
    path: str | os.PathLike[str],
    variable: str | None,
    signals_in: str | None,
    notify: Callable[[str], None],
    *,
    header: bool | None = None,
    ignore_columns: str | Sequence[str] = (),
    keep_columns: bool = False,
    labels: str | None = None,
    channel_axis: ChannelAxis = "auto",
    patch_sides: int = 0,
) -> ImageFiles | SignalFile | ArrayFiles:
    """Images, signals, or an array to cut patches from. `notify` is told how it was read.

    `labels` names the classes of a file's signals: see `signal_files.as_signals`. A matrix holds
    signals, unless `channel_axis`, or the number of sides of a patch that the user gave, says not.

    The other keywords are for CSV files. `header` says whether a first row of numbers names the
    columns. `ignore_columns` are names, or places from 1. With `keep_columns`, all the others are
    features, even those that look like labels.
    """
    path = Path(path).expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if ignore_columns and suffix not in signal_files.TEXT:
        raise InputError(f"--ignore-column is only for CSV files, and {path} is not one.")
    if signals_in and channel_axis != "auto":
        raise InputError(
            "Give --signals-in for signals, or --channel-axis for one array; not both."
        )
    array, labels = None, None if labels is None else str(labels)
    is_plain = labels is None and channel_axis == "auto" and signals_in in (None, "rows")
    has_shards = _holds_shards(path, bool(signals_in or variable), notify)
    if has_shards and not is_plain:
        raise InputError(
            f"{path} is read with a signal in each row, so it takes no --labels, --channel-axis "
            "or --signals-in columns."
        )
    if has_shards or (is_plain and not patch_sides and _is_large_matrix(path, signals_in)):
        return _signals(path, SignalTable(shards.open_rows(path, variable), None, None), notify)
    if suffix in signal_files.SUFFIXES:
        ignored = [ignore_columns] if isinstance(ignore_columns, str) else ignore_columns
        columns = {"ignore": ignored, "label_column": signal_files.label_column(labels)}
        loaded = signal_files.load(path, variable, header=header, keep=keep_columns, **columns)
        is_array = channel_axis != "auto" or patch_sides or array_files.is_vector(loaded.array)
        if signals_in or labels is not None or not is_array:
            return _signals(path, signal_files.as_signals(path, loaded, signals_in, labels), notify)
        array = array_files.interpreted(path, loaded, channel_axis, patch_sides)
    if labels is not None:
        raise InputError(f"--labels is only for a file of signals, and {path} is not one.")
    if suffix == array_files.WAV or array_files.is_stack(path, channel_axis, patch_sides):
        array = array_files.read(path, channel_axis, patch_sides)
    if array is not None:
        notify(f"Read {array.description} from {path}.")
        return ArrayFiles(path, {path.name: array.bands})
    if path.is_dir():
        files = image_files.files_in(path, (*image_files.SUFFIXES, array_files.WAV))
        if all(file.suffix.lower() == array_files.WAV for file in files):
            return _recordings(path, files, notify)
    elif suffix not in image_files.SUFFIXES:
        known = ", ".join([*array_files.SUFFIXES, shard_headers.SAFETENSORS, *image_files.SUFFIXES])
        raise InputError(f"{path} is none of the known types: {known}.")
    return ImageFiles(path, notify)


def _holds_shards(path: Path, asked: bool, notify: Callable[[str], None]) -> bool:
    """Whether to read shards. In a folder that also has pictures, the user may have `asked` to."""
    if not path.is_dir():
        return path.suffix.lower() == shard_headers.SAFETENSORS
    media = len(files_under(path, (*image_files.SUFFIXES, array_files.WAV)))
    arrays = len(files_under(path, shards.SUFFIXES))
    if asked or not media or not arrays:
        return arrays > 0
    remedy = "Pass --signals-in rows to read those as shards of signals."
    if arrays > media:
        raise InputError(
            f"{path} holds pictures or recordings, but more .npy or .safetensors files. {remedy}"
        )
    notify(f"Left out: the .npy and .safetensors files of {path}. {remedy}")
    return False


def _is_large_matrix(path: Path, signals_in: str | None) -> bool:
    """Whether this is a large .npy file whose rows are surely signals, and lie in order."""
    if path.is_dir() or path.suffix.lower() != ".npy" or path.stat().st_size <= STREAMED_BYTES:
        return False
    with signal_files.naming(path):
        header = shard_headers.read(path)
    if len(header.shape) != 2 or header.by_columns:
        return False
    return header.shape[1] > 1 and (signals_in == "rows" or header.shape[0] > header.shape[1])


def _signals(path: Path, table: SignalTable, notify: Callable[[str], None]) -> SignalFile:
    count, features = table.rows.shape
    notify(f"Read {count:,} signals of {features:,} features from {path}.")
    if features <= channels.COLOURS:
        notify("If those are the channels of one recording, pass --channel-axis.")
    return SignalFile(path, table, notify)
