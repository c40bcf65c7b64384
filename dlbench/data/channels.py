"""Telling a recording, an image and a volume apart, and putting their channels last."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np

from dlbench.core.errors import InputError
from dlbench.core.validation import MAX_CHANNELS, MAX_PIXELS, MAX_VALUES
from dlbench.kernels.arrays import Array

ChannelAxis: TypeAlias = int | Literal["auto"] | None
"""The axis of an array's channels or bands. None if it has none, and "auto" if it is not said."""

COLOURS, FEW_BANDS = 4, 16
KINDS = {1: "recording", 2: "image", 3: "volume"}


def evident_axis(shape: tuple[int, ...], patch_sides: int = 0) -> ChannelAxis:
    """The channel axis that this shape leaves no doubt of, or else "auto".

    `patch_sides` is the number of sides of a patch that the user gave.
    """
    if len(shape) <= 2 or patch_sides == len(shape):
        return None
    is_thin = shape[-1] <= max(COLOURS, min(FEW_BANDS, min(shape[:2]) // 4))
    return -1 if len(shape) == 3 and is_thin else "auto"


def settled(shape: tuple[int, ...], axis: ChannelAxis, patch_sides: int = 0) -> int | None:
    """The channel axis, from 0, after checking that the array can be worked on."""
    if not 1 <= len(shape) <= 4 or 0 in shape:
        raise InputError(f"An array of shape {shape} is no recording, image or volume.")
    if axis == "auto":
        axis = evident_axis(shape, patch_sides)
    if axis == "auto":
        volume = ", or channel_axis=None for a volume" if len(shape) == 3 else ""
        raise InputError(
            f"An array of shape {shape} is ambiguous. Pass channel_axis=-1 if its last axis holds "
            f"bands, channel_axis=0 if its first does{volume}."
        )
    if axis is None:
        sides, channels = shape, 1
    elif isinstance(axis, Integral) and -len(shape) <= axis < len(shape):
        axis = int(axis) % len(shape)
        sides, channels = shape[:axis] + shape[axis + 1 :], shape[axis]
    else:
        raise InputError(f"The channel axis, {axis!r}, is no axis of an array of shape {shape}.")
    _check_size(sides, channels)
    return axis


def _check_size(sides: tuple[int, ...], channels: int) -> None:
    if len(sides) not in KINDS:
        raise InputError(f"Besides its channels, an array needs 1 to 3 axes, and not {len(sides)}.")
    limits = [
        (channels, MAX_CHANNELS, "channels"),
        (math.prod(sides) * channels, MAX_VALUES, "values"),
    ]
    if len(sides) == 2:
        limits.append((math.prod(sides), MAX_PIXELS, "pixels"))
    for count, limit, what in limits:
        if count > limit:
            raise InputError(
                f"The {KINDS[len(sides)]} has {count:,} {what}, and the limit is {limit:,}."
            )


def last(array: Array, axis: int | None) -> Array:
    """A view of shape (*sides, channels)."""
    return array[..., None] if axis is None else np.moveaxis(array, axis, -1)
