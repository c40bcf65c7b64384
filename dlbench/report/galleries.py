"""Figures that show what was learned, and not numbers."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dlbench.api.loading import load_dictionary
from dlbench.core.figures import AtomGallery, PictureGallery
from dlbench.data.mosaics import MAX_SHOWN, mosaic
from dlbench.kernels.arrays import Array
from dlbench.store.reading import Store

from . import captions
from .comparisons import Comparison, signal_shape
from .style import FONT_SIZE, Chart


def gallery(images: dict[str, Array], limits: tuple[float, float], width: float) -> Figure:
    columns = min(len(images), math.ceil(math.sqrt(len(images) * width / 4.5)))
    rows, side = math.ceil(len(images) / columns), width / columns
    tight = ConstrainedLayoutEngine(h_pad=0.02, w_pad=0.02, hspace=0, wspace=0)
    figure = Figure((width, (min(side, 2.4) + 0.2) * rows), layout=tight)
    for i, (title, image) in enumerate(images.items()):
        ax = figure.add_subplot(rows, columns, i + 1)
        aspect: Any = "equal" if 0.2 < image.shape[0] / image.shape[1] < 5 else "auto"
        ax.imshow(
            image, cmap="gray", vmin=limits[0], vmax=limits[1], interpolation="none", aspect=aspect
        )
        lines = (textwrap.fill(line, int(22 * side)) for line in title.splitlines())
        ax.set_title("\n".join(lines), fontsize=FONT_SIZE - 2, pad=1.5)
        ax.set(xticks=[], yticks=[])  # the frame stays, since constant atoms are plain white
    return figure


def _first_case(
    comparison: Comparison, stores: list[Store], path_of: Any
) -> Iterator[tuple[Any, Path]]:
    """Each rival's row and stored file for one and the same seed and image, best rival first."""
    first = comparison.rows.iloc[0]
    rows = comparison.rows
    rows = rows[(rows["seed"] == first["seed"]) & (rows["image"] == first["image"])]
    rows = rows.drop_duplicates("label").set_index("label", drop=False)
    for label in comparison.ranking:
        paths = [
            path_of(store, rows.at[label, "record"]) for store in stores if label in rows.index
        ]
        for path in [path for path in paths if path.is_file()][:1]:
            yield rows.loc[label], path


def atoms(
    wanted: AtomGallery, comparison: Comparison, stores: list[Store], width: float
) -> Iterator[Chart]:
    images = {}
    for row, path in _first_case(comparison, stores, Store.dictionary_path):
        dictionary = load_dictionary(path, atoms_only=True)
        shape = signal_shape(row)
        shape = shape if math.prod(shape) == dictionary.shape[1] else dictionary.shape[1:]
        whole = mosaic(dictionary, shape)
        images[f"{row['label']}\n{dictionary.shape[0]} atoms"] = whole
    if images:
        most = MAX_SHOWN[len(shape)]
        caption = f"The dictionaries of the first seed, with at most {most} atoms of each."
        caption += " An atom is a row of its slices." if len(shape) == 3 else ""
        caption = f"{caption} {captions.setup([comparison])}"
        yield Chart(wanted.name, caption, gallery(images, (-1, 1), width))


def pictures(
    wanted: PictureGallery, comparison: Comparison, stores: list[Store], width: float
) -> Iterator[Chart]:
    images: dict[str, Array] = {}
    measure = comparison.measure
    for row, path in _first_case(comparison, stores, Store.pictures_path):
        with np.load(path) as stored:
            images = images or {name: stored[name] for name in stored if name != wanted.result}
            if wanted.result in stored:
                score = f"{measure.heading} {measure.text(row[measure.name])}"
                images[f"{row['label']}\n{score}"] = stored[wanted.result]
    if images:
        image = f"The image is {name}." if (name := comparison.value("image")) else ""
        caption = " ".join(filter(None, [wanted.caption, image, captions.setup([comparison])]))
        yield Chart(wanted.name, caption, gallery(images, (0, 255), width))
