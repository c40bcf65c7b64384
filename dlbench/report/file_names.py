"""The names of the files that a report writes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dlbench.core.digests import digest
from dlbench.core.layout import Layout

FIGURES = "figures/"


def figure_stem(figure: str, task: str) -> str:
    """A figure's path without its suffix. Names are users' text, so they are made safe."""
    wanted = f"{figure}-{task}"
    safe = re.sub(r"[^\w-]", "_", wanted)[:80]
    return FIGURES + (safe if safe == wanted else f"{safe}-{digest(wanted)[:6]}")


def figure_files(tasks: Mapping[str, Layout]) -> list[str]:
    stems = [
        figure_stem(name, task)
        for task, layout in tasks.items()
        for name in ["overview", *(figure.name for figure in layout.figures)]
    ]
    return [f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf", "csv")]


def report_files(tasks: Mapping[str, Layout]) -> list[str]:
    """The files that a report on these tasks may write."""
    return ["report.html", "tables.md", "tables.tex", *figure_files(tasks)]
