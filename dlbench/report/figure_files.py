"""Drawing the figures that a run's tasks declare, and saving them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

import matplotlib as mpl
import pandas as pd

from dlbench.core import figures
from dlbench.core.errors import InputError, describe
from dlbench.core.layout import Layout
from dlbench.core.task import Task
from dlbench.plugin import registry
from dlbench.store.folder import Folder
from dlbench.store.reading import Run
from dlbench.store.safe_csv import write_csv

from . import galleries, overview, plots
from .comparisons import Comparison
from .file_names import figure_stem
from .style import STYLE, Chart, Looks


def save_charts(
    run: Run, table: pd.DataFrame, found: list[Comparison], folder: Folder
) -> tuple[list[tuple[Path, str]], list[str]]:
    """Each figure's PNG file and caption, and a note for each figure that could not be drawn."""
    notes: list[str] = []
    with mpl.rc_context(STYLE):
        saved = [
            (save(chart, folder, figure_stem(chart.name, task)), chart.caption)
            for task, chart in _charts(run, table, found, notes)
        ]
    return saved, notes


def save(chart: Chart, folder: Folder, stem: str) -> Path:
    """Write the figure as PDF and PNG, and its numbers as CSV. Return the PNG's path."""
    if chart.numbers is not None:
        with folder.writing(f"{stem}.csv") as scratch:
            write_csv(chart.numbers, scratch)
    for suffix in ("png", "pdf"):
        with folder.writing(f"{stem}.{suffix}") as scratch:
            chart.figure.savefig(scratch, dpi=110)
        chart.figure.set_layout_engine(None)  # it is laid out now, and that is the slow part
    return folder.path / f"{stem}.png"


def _charts(
    run: Run, table: pd.DataFrame, found: list[Comparison], notes: list[str]
) -> Iterator[tuple[str, Chart]]:
    looks = Looks(table[table["status"] == "ok"])
    prefix = "SMOKE RUN. " if (table["suite"] == "quick").any() else ""
    overviews = list(overview.overviews(table, run.catalogue))

    def draw(wanted: figures.Figure, group: list[Comparison]) -> Iterator[Chart]:
        match wanted:
            case figures.Frontier():
                yield from plots.frontier(wanted, group, looks, prefix)
            case figures.Convergence():
                yield from plots.convergence(wanted, group, run.curves, looks, prefix)
            case figures.Sweep():
                yield from plots.sweep(wanted, group, looks, prefix)
            case figures.AtomGallery():
                yield from galleries.atoms(wanted, group[0], run.stores, prefix)
            case figures.PictureGallery():
                yield from galleries.pictures(wanted, group[len(group) // 2], run.stores, prefix)
            case figures.CustomFigure():
                try:
                    if not (drawable := _with_code(wanted, group[0].task)):
                        raise InputError(
                            "it needs the task's code. Install that, or pass --plugin."
                        )
                    yield from plots.custom(drawable, group, prefix)
                except Exception as error:  # the task's own code must not cost the report
                    notes.append(
                        f"{wanted.name}, of {group[0].task}, is not drawn: {describe(error)}"
                    )

    for task, members in groupby(found, lambda comparison: comparison.task):
        group = list(members)
        if own := [each for each in overviews if each.task == task]:
            yield task, plots.heat_maps(own[: plots.MAX_PANELS], prefix)
        for wanted in group[0].layout.figures:
            yield from ((task, chart) for chart in draw(wanted, group))


def undrawable(tasks: Mapping[str, Layout]) -> list[str]:
    """The stems of the custom figures whose tasks' code is not at hand."""
    return [
        figure_stem(figure.name, task)
        for task, layout in tasks.items()
        for figure in layout.figures
        if isinstance(figure, figures.CustomFigure) and not _with_code(figure, task)
    ]


def _with_code(stored: figures.CustomFigure, task: str) -> figures.CustomFigure | None:
    """The figure as its task declares it now, since a stored one has no function to draw it."""
    try:
        declared = registry.find(Task, task).figures
    except InputError:
        return None
    custom = [figure for figure in declared if isinstance(figure, figures.CustomFigure)]
    return next((figure for figure in custom if figure.name == stored.name), None)
