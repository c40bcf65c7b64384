"""report.html: one file that needs no other, and no network."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from dlbench.store.columns import FAILURES
from dlbench.store.reading import Run
from dlbench.store.recognition import mark_of

from . import captions, explanations, exports, paper
from .contents import Contents, Section
from .figure_files import Rendered
from .file_names import Slugs
from .style import Looks
from .tables import Table

MOST_OPEN = 3
"""With more comparisons than this, a task's tables are folded under their verdicts."""


def page(
    run: Run,
    contents: Contents,
    figures: Sequence[Rendered],
    looks: Looks,
    notes: Sequence[str],
    files: Mapping[str, bytes],
) -> str:
    """The page. It lists digests of the other `files`, by which they are later known as ours."""
    slugs, links = Slugs(), dict[tuple[str, str], str]()
    short = {table.title: table for table in contents.tables(full=False)}

    def anchor(kind: str, name: str) -> str:
        if (kind, name) not in links:
            links[kind, name] = slugs.new(f"{kind} {name}")
        return links[kind, name]

    def as_latex(table: Table) -> str:
        return "\n".join(
            paper.floats(short.get(table.title, table), Slugs().new(table.name), contents)
        )

    def series(section: Section) -> list[tuple[str, int, str]]:
        """The label, number and colour of each rival in the task's figures."""
        drawn = "".join(each.svg for each in figures if each.task == section.task)
        present = set(map(int, re.findall(r'<g data-key="(\d+)"', drawn)))
        return [(x, n, looks[x]["color"]) for x, n in looks.numbers.items() if n in present]

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    jinja = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    jinja.globals |= {
        "anchor": anchor,
        "as_latex": as_latex,
        "for_spreadsheet": exports.for_spreadsheet,
        "series": series,
        "short_title": captions.short_title,
        "slug": lambda text: Slugs().new(text),
        "task_and_data": lambda section: explanations.task_and_data(section, contents.catalogue),
    }
    statuses = run.table["status"]
    return jinja.get_template("page.html").render(
        run=run,
        contents=contents,
        figures=figures,
        notes=[*notes, *filter(None, [contents.omissions])],
        most_open=MOST_OPEN,
        counts=", ".join(f"{n} {status}" for status, n in statuses.value_counts().items()),
        failed=int(statuses.isin(FAILURES).sum()),
        algorithms=explanations.algorithms(
            contents.rows, contents.catalogue, dict(contents.view.names)
        ),
        machines=explanations.machines(run.machines, run.table["blas"]),
        marks=" ".join(map(mark_of, files.values())),
    )
