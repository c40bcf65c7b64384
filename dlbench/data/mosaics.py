"""A dictionary's atoms as one picture."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dlbench.core.atomic_files import replacing
from dlbench.core.dictionary import Dictionary
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array, to_host

MAX_SHOWN = {1: 50, 2: 256, 3: 64}
"""How many atoms are shown, by the number of their dimensions."""
CURVE = 48, 96
"""The height and width of a curve's tile, in pixels."""
SMOOTHING = 3
"""Curves are drawn this many times as large, and then shrunk."""


def mosaic(dictionary: Dictionary, shape: Shape | None) -> Array:
    """Return a picture, from -1 to 1, of atoms picked at even steps through the dictionary.

    A vector is a curve, a patch is a tile, and a patch of a volume is a row of its slices. The gaps
    between them are NaN.
    """
    atoms, shape = to_host(dictionary.atoms), shape or dictionary.shape[1:]
    count = min(len(atoms), MAX_SHOWN[len(shape)])
    atoms = atoms[np.linspace(0, len(atoms) - 1, count).astype(int)]
    atoms = atoms / np.maximum(np.abs(atoms).max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    if len(shape) == 1:
        return _side_by_side(np.stack(list(map(_curve, atoms))), 1)
    tiles = atoms.reshape(-1, *shape)
    if len(shape) == 2:
        return _side_by_side(tiles, 1)
    slices = np.moveaxis(tiles, 1 + int(np.argmin(shape)), 1)
    return _side_by_side(np.stack([_side_by_side(x, 1, len(x)) for x in slices]), 2)


def _curve(atom: Array) -> Array:
    """A dark line on white, over a faint one at zero."""
    height, width = (SMOOTHING * side for side in CURVE)
    picture = Image.new("L", (width, height), 255)
    pen, across = ImageDraw.Draw(picture), np.linspace(0.04, 0.96, max(len(atom), 2)) * width
    pen.line([(across[0], height / 2), (across[-1], height / 2)], 200, SMOOTHING)
    down = np.resize(0.5 - 0.45 * atom, len(across)) * height
    pen.line(np.column_stack([across, down]).ravel().tolist(), 0, 2 * SMOOTHING, "curve")
    return np.asarray(picture.reduce(SMOOTHING)) / 127.5 - 1


def _side_by_side(tiles: Array, gap: int, across: int = 0) -> Array:
    """The tiles in rows of `across`, or else in a grid that is about square."""
    count, height, width = tiles.shape
    across = across or min(math.ceil(math.sqrt(count * (height + gap) / (width + gap))), count)
    grid = np.full((math.ceil(count / across) * across, height + gap, width + gap), np.nan)
    grid[:count, :height, :width] = tiles
    return (
        grid.reshape(-1, across, *grid.shape[1:]).swapaxes(1, 2).reshape(-1, across * (width + gap))
    )


def save_mosaic(dictionary: Dictionary, shape: Shape | None, path: Path) -> None:
    picture = np.nan_to_num(mosaic(dictionary, shape), nan=1)
    zoom = max(800 // max(picture.shape), 1)
    with replacing(path) as scratch:
        pixels = np.rint(127.5 * (picture + 1)).astype(np.uint8)
        Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(scratch)
