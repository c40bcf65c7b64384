"""Recordings, volumes and cubes in files, with what it takes to write a restored copy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from dlbench.core import validation
from dlbench.core.atomic_files import replacing
from dlbench.core.errors import InputError
from dlbench.kernels.arrays import Array

from . import channels, image_files, image_writer, signal_files, wav_files
from .channels import ChannelAxis
from .signal_files import LOPSIDED, TEXT, Loaded

WAV = ".wav"
SUFFIXES = (*signal_files.SUFFIXES, WAV)
OF_ANY_ARRAY = (".npy", ".npz", ".mat")


@dataclass(frozen=True)
class ArrayFile:
    values: Array
    """In the file's own type and shape."""
    channel_axis: int | None
    name: str = "data"
    """What the array is called in a .npz or .mat file."""
    limits: tuple[int, int] | None = None
    """The range of whole numbers, where the file allows less than their type does."""
    suffixes: tuple[str, ...] = ()
    """The formats that `writer` writes, with all that the file held."""
    writer: Callable[[Array, Path], None] | None = None

    @property
    def bands(self) -> Array:
        """A view of shape (*sides, channels)."""
        return channels.last(self.values, self.channel_axis)

    @property
    def description(self) -> str:
        *sides, count = self.bands.shape
        size = "x".join(f"{side:,}" for side in sides)
        whole = (f"a recording of {size} samples", f"an image of {size}", f"a volume of {size}")
        more = f", with {count} {'bands' if sides[1:] else 'channels'}" if count > 1 else ""
        return whole[len(sides) - 1] + more

    def in_memory(self) -> ArrayFile:
        """The same, with values that can be overwritten. Those of a .npy file were only mapped."""
        if not isinstance(self.values, np.memmap):
            return self
        return replace(self, values=np.load(str(self.values.filename)).reshape(self.values.shape))

    def cast(self, floats: Array) -> Array:
        """Results as the file can hold them. Whole numbers are rounded and clipped."""
        if self.values.dtype.kind == "f":
            return floats
        if self.values.dtype == bool:
            return floats > 0.5
        limits = self.limits or (np.iinfo(self.values.dtype).min, np.iinfo(self.values.dtype).max)
        return np.rint(floats).clip(*limits)

    def check_target(self, path: Path) -> None:
        if path.suffix.lower() not in (*self.suffixes, *OF_ANY_ARRAY):
            formats = ", ".join((*self.suffixes[:1], *OF_ANY_ARRAY))
            raise InputError(f"{path}: this result can be written only as one of {formats}.")

    def write(self, path: Path) -> None:
        suffix = path.suffix.lower()
        named: dict[str, Any] = {self.name.replace(".", "_"): self.values}
        with replacing(path) as scratch:
            if self.writer and suffix in self.suffixes:
                self.writer(self.values, scratch)
                return
            with scratch.open("wb") as file:
                if suffix == ".npy":
                    np.save(file, self.values)
                elif suffix == ".npz":
                    np.savez(file, **named)
                else:
                    scipy.io.savemat(file, named)


def is_stack(path: Path, axis: ChannelAxis, patch_sides: int) -> bool:
    """Whether the user wants the pages of a TIFF file as one array, and not as separate images."""
    return path.suffix.lower() in image_files.TIFF and (axis != "auto" or patch_sides == 3)


def is_vector(array: Array) -> bool:
    return sum(side > 1 for side in array.shape) == 1


def read(
    path: Path,
    axis: ChannelAxis,
    patch_sides: int = 0,
    variable: str | None = None,
    gaps: bool = False,
    **table_options: Any,
) -> ArrayFile:
    """The array in a file. With `gaps` it may hold NaN. `patch_sides` can settle the axis."""
    if path.suffix.lower() in image_files.TIFF:
        return _stack(path, axis, patch_sides, gaps)
    if path.suffix.lower() != WAV:
        loaded = signal_files.load(path, variable, gaps=gaps, **table_options)
        return interpreted(path, loaded, axis, patch_sides, gaps)
    with signal_files.naming(path):
        sound = wav_files.read(path)
        validation.real_array(sound.samples, "sample", values=not gaps)
    return ArrayFile(sound.samples, 1, limits=sound.limits, suffixes=(WAV,), writer=sound.write)


def interpreted(
    path: Path, loaded: Loaded, axis: ChannelAxis, patch_sides: int, gaps: bool = False
) -> ArrayFile:
    """A file's array as a recording, an image or a volume. What it is is never guessed."""
    array, name, sheet = loaded
    with signal_files.naming(path):
        validation.real_array(array, "array", values=not gaps)
        if array.ndim == 2 and is_vector(array):
            axis = int(np.argmin(array.shape))
        elif axis == "auto":
            axis = _evident_axis(array.shape, patch_sides, is_table=sheet is not None)
        found = ArrayFile(array, channels.settled(array.shape, axis), name)
    return replace(found, suffixes=TEXT, writer=sheet.write) if sheet else found


def _evident_axis(shape: tuple[int, ...], patch_sides: int, is_table: bool) -> int | None:
    if len(shape) == 2:
        is_lopsided, shorter = max(shape) >= LOPSIDED * min(shape), int(np.argmin(shape))
        is_narrow = patch_sides == 2 and min(shape) <= channels.COLOURS  # as 64x2 is, for stereo
        if is_lopsided and (patch_sides == 1 or is_narrow):
            return shorter
        if patch_sides != 2 and (is_lopsided or is_table or patch_sides):
            raise InputError(
                f"its shape, {shape}, is ambiguous. Pass --channel-axis {shorter} if it is a "
                f"recording with {min(shape)} channels, or --channel-axis none if it is an image."
            )
    if (axis := channels.evident_axis(shape, patch_sides)) == "auto":
        volume = ", or --channel-axis none for a volume" if len(shape) == 3 else ""
        raise InputError(
            f"its shape, {shape}, is ambiguous. Pass --channel-axis -1 if its last axis holds "
            f"bands, --channel-axis 0 if its first does{volume}."
        )
    return axis


def _stack(path: Path, axis: ChannelAxis, patch_sides: int, gaps: bool) -> ArrayFile:
    """The pages of a TIFF file along the first axis, and any colours or bands along the last."""
    pages = image_files.read(path, finite=not gaps)
    with signal_files.naming(path):
        if len({(x.pixels.shape, x.pixels.dtype, x.space) for x in pages}) > 1:
            raise InputError("its pages differ in size or type, so they are not one array.")
        values = np.stack([page.pixels for page in pages])
        whole = values.shape
        values = values.squeeze(tuple(place for place in (0, 3) if whole[place] == 1))
        if values.ndim == 4 and axis is None:  # a volume in colour
            axis = -1
        settled = channels.settled(values.shape, axis, patch_sides)
    pages = [replace(page, pixels=x) for page, x in zip(pages, values.reshape(whole), strict=True)]

    def write(array: Array, target: Path) -> None:
        pairs = zip(pages, array.reshape(whole), strict=True)
        image_writer.write([replace(page, pixels=pixels) for page, pixels in pairs], target)

    limits = (0, pages[0].white) if pages[0].white else None
    return ArrayFile(values, settled, limits=limits, suffixes=image_files.TIFF, writer=write)
