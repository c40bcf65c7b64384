"""The figures and tables that a task can ask for. They are plain data, which the report draws.

A run stores them beside its results, so its report can be drawn where the task is not installed.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import msgspec


class Frontier(msgspec.Struct, frozen=True, tag=True):
    """Quality against time, with one point an algorithm."""

    measure: str = ""
    """The measure on the y axis. By default it is the one that ranks, unless that is a time."""
    name: str = "frontier"
    """How the figure's files begin. The task's name follows."""


class Convergence(msgspec.Struct, frozen=True, tag=True):
    """A measure as learning goes on, from the points in `Outcome.curve`."""

    name: str
    """How the figure's files begin."""
    measure: str
    """The key of each point that goes on the y axis."""
    against: str = "seconds"
    """What goes on the x axis: "seconds" or "iteration"."""
    caption: str = ""
    """A sentence to show below the figure."""


class Sweep(msgspec.Struct, frozen=True, tag=True):
    """How to draw a grid over one of the task's settings.

    Any grid is drawn without this too, with the measure that ranks, in files that begin `sweep-`.
    """

    name: str
    """How the figure's files begin."""
    setting: str
    """The setting on the x axis."""
    measure: str
    """The measure on the y axis."""
    label: str = ""
    """The label of the x axis. By default it comes from the task's `setting_labels`."""


class AtomGallery(msgspec.Struct, frozen=True, tag=True):
    """The atoms that each algorithm learned with the first seed, from `Outcome.dictionary`."""

    name: str = "atoms"
    """How the figure's files begin."""


class PictureGallery(msgspec.Struct, frozen=True, tag=True):
    """The grey pictures in `Outcome.pictures`, from 0 to 255, for the first seed and image."""

    name: str
    """How the figure's files begin."""
    result: str
    """The picture that each algorithm makes. The others are the same for all, and shown once."""
    caption: str = ""
    """A sentence to show below the figure."""


class CustomFigure(msgspec.Struct, frozen=True, tag=True):
    """A figure that the task draws itself. It is left out where the task's code is not at hand."""

    name: str
    """How the figure's files begin."""
    draw: Any = None
    """A function of a DataFrame and Matplotlib axes, which is called once for each comparison.

    The DataFrame holds that comparison's rows of results.csv. Its column `label` names each rival.
    """
    caption: str = ""
    """A sentence to show below the figure."""


Figure: TypeAlias = Frontier | Convergence | Sweep | AtomGallery | PictureGallery | CustomFigure


class Grid(msgspec.Struct, frozen=True):
    """A table as papers lay it out, beside any published values.

    It is made for each experiment that has a `table` heading. Rows and columns are settings of the
    task, or "algorithm", or "image".
    """

    rows: tuple[str, ...]
    """What changes from row to row."""
    columns: str
    """What changes from column to column."""
    measures: dict[str, str]
    """The measures that each get a table, with the format of their values."""
