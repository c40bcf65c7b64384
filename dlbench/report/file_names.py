"""The names of the files that a report writes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dlbench.core.digests import digest
from dlbench.core.layout import Layout
from dlbench.store.folder import Folder

FIGURES, LATEX = "figures/", "latex/"


def figure_stem(figure: str, task: str) -> str:
    """A figure's path without its suffix. Names are users' text, so they are made safe."""
    wanted = f"{figure}-{task}"
    safe = re.sub(r"[^\w-]", "_", wanted, flags=re.ASCII)[:80]
    return FIGURES + (safe if safe == wanted else f"{safe}-{digest(wanted)[:6]}")


def figure_files(tasks: Mapping[str, Layout]) -> list[str]:
    """The files of the figures that these tasks declare."""
    stems = [
        figure_stem(name, task)
        for task, layout in tasks.items()
        for name in ["overview", *(figure.name for figure in layout.figures)]
    ]
    return [f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf", "csv")]


def report_files(tasks: Mapping[str, Layout], folder: Folder) -> list[str]:
    """The files that a report on these tasks may write.

    Sweeps and single tables are named from the results, so those of earlier reports stand for them.
    """
    earlier = [*folder.written(f"{FIGURES}sweep-"), *folder.written(LATEX)]
    return ["report.html", "tables.md", "tables.tex", *figure_files(tasks), *earlier]


class Slugs:
    """Makes distinct names that are safe in a path, a LaTeX label and a link."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, text: str) -> str:
        name = stem = "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:80] or "table"
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}-{number}"
        self._taken.add(name)
        return name
