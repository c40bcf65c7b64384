"""Drawing the figures that a run's tasks declare, in each format."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl

from dlbench.core import figures
from dlbench.core.errors import InputError, describe
from dlbench.core.layout import Layout
from dlbench.core.task import Task
from dlbench.plugin import registry
from dlbench.store.reading import Run
from dlbench.store.safe_csv import csv_text

from . import galleries, plots
from .comparisons import Comparison
from .contents import Contents, Section
from .file_names import figure_stem
from .style import STYLE, Chart, Looks

WATERMARK: dict[str, Any] = {
    "size": 24,
    "alpha": 0.25,
    "rotation": 30,
    "ha": "center",
    "va": "center",
}


@dataclass(frozen=True)
class Rendered:
    """A figure in every form that is saved or shown."""

    task: str
    stem: str
    """Its path without a suffix."""
    caption: str
    files: dict[str, bytes]
    """Its PNG, its PDF and any CSV, by their paths."""
    svg: str

    @classmethod
    def of(cls, chart: Chart, task: str, stem: str) -> Rendered:
        files = {} if chart.numbers is None else {f"{stem}.csv": csv_text(chart.numbers).encode()}
        # With no dates and a fixed salt for the SVG's names, the same results give the same files.
        metadata = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
        for suffix, facts in metadata.items():
            with mpl.rc_context({"svg.hashsalt": stem}), io.BytesIO() as buffer:
                background = "none" if suffix == "svg" else "white"
                chart.figure.savefig(
                    buffer, format=suffix, dpi=300, metadata=facts, facecolor=background
                )
                files[f"{stem}.{suffix}"] = buffer.getvalue()
            chart.figure.set_layout_engine("none")  # it is laid out now, and that is the slow part
        return cls(task, stem, chart.caption, files, _inline(files.pop(f"{stem}.svg").decode()))


def _inline(svg: str) -> str:
    """The SVG for a page that holds several: Matplotlib's names for groups would be repeated."""
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.S)
    svg = re.sub(r'<g id="(series|key)-(\d+)"', r'<g data-\1="\2"', svg)
    return re.sub(r'<g id="[^"]*"', "<g", re.sub(r"\n\s*", " ", svg))


def render_all(run: Run, contents: Contents, looks: Looks) -> tuple[list[Rendered], list[str]]:
    """Every figure of the report, and a note for each that could not be drawn."""
    notes: list[str] = []
    rendered = []
    with mpl.rc_context(STYLE):
        for section in contents.sections:
            for chart in _charts(run, contents, section, looks, notes):
                if (run.table["suite"] == "quick").any():
                    chart.figure.text(0.5, 0.5, "SMOKE RUN", in_layout=False, **WATERMARK)
                stem = figure_stem(chart.name, section.task)
                rendered.append(Rendered.of(chart, section.task, stem))
    return rendered, notes


def _charts(
    run: Run, contents: Contents, section: Section, looks: Looks, notes: list[str]
) -> Iterator[Chart]:
    if section.robustness:
        yield plots.heat_maps(section.robustness, looks.width)
    for setting in dict.fromkeys(each.setting for each in section.sweeps):
        yield plots.sweep([each for each in section.sweeps if each.setting == setting], looks)
    group = [each for each in contents.drawn if each.task == section.task]
    untrained = {
        label
        for each in group
        for label, name in each.rows[["label", "algorithm"]].drop_duplicates().to_numpy()
        if run.catalogue.description(name).untrained
    }
    for wanted in group[0].layout.figures if group else []:
        match wanted:
            case figures.Frontier():
                yield from plots.frontier(wanted, group, looks, untrained)
            case figures.Convergence():
                yield from plots.convergence(wanted, group, run.curves, looks, untrained)
            case figures.AtomGallery():
                yield from galleries.atoms(wanted, group[0], run.stores, looks.width)
            case figures.PictureGallery():
                middle = group[len(group) // 2]
                yield from galleries.pictures(wanted, middle, run.stores, looks.width)
            case figures.CustomFigure():
                yield from _custom(wanted, group, looks, notes)


def _custom(
    stored: figures.CustomFigure, group: list[Comparison], looks: Looks, notes: list[str]
) -> Iterator[Chart]:
    try:
        if not (drawable := _with_code(stored, group[0].task)):
            raise InputError("it needs the task's code. Install that, or pass --plugin.")
        yield plots.custom(drawable, group, looks)
    except Exception as error:  # the task's own code must not cost the report
        notes.append(f"{stored.name}, of {group[0].task}, is not drawn: {describe(error)}")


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
