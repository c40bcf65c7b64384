"""A dictionary's atoms as one picture."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from dlbench.core.atomic_files import replacing
from dlbench.core.dictionary import Dictionary
from dlbench.kernels.arrays import Array, to_host

MAX_SHOWN = 256


def mosaic(dictionary: Dictionary, shape: tuple[int, int] | None) -> Array:
    """Return a picture of up to MAX_SHOWN atoms, picked at even steps through the dictionary.

    Each atom is a tile of this `shape`, scaled to [-1, 1], and the gaps between tiles are NaN.
    """
    atoms = to_host(dictionary.atoms)
    atoms = atoms[np.linspace(0, len(atoms) - 1, min(len(atoms), MAX_SHOWN)).astype(int)]
    atoms = atoms / np.maximum(np.abs(atoms).max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    if shape is None:  # vectors are shown one to a row
        return atoms
    side = math.ceil(math.sqrt(len(atoms)))
    grid = np.full((math.ceil(len(atoms) / side) * side, shape[0] + 1, shape[1] + 1), np.nan)
    grid[: len(atoms), :-1, :-1] = atoms.reshape(-1, *shape)
    return grid.reshape(-1, side, *grid.shape[1:]).swapaxes(1, 2).reshape(-1, side * grid.shape[2])


def save_mosaic(dictionary: Dictionary, shape: tuple[int, int] | None, path: Path) -> None:
    from PIL import Image

    picture = np.nan_to_num(mosaic(dictionary, shape), nan=1)
    zoom = max(800 // max(picture.shape), 1)
    with replacing(path) as scratch:
        pixels = np.rint(127.5 * (picture + 1)).astype(np.uint8)
        Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(scratch)
