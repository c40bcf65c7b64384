"""Tables, statistics, figures and the page, from stored results."""

from __future__ import annotations

import base64
from collections.abc import Callable
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from dlbench.core.errors import InputError
from dlbench.store.columns import FAILURES
from dlbench.store.folder import Folder
from dlbench.store.reading import Run

from . import comparisons, exports, file_names, labels, overview, paper_grids, tables
from .verdicts import verdict


def combine(runs: list[Run]) -> Run:
    """Several runs as one."""
    table = pd.concat([run.table for run in runs], ignore_index=True)
    cases = table.groupby([*labels.GROUP, "seed", "image"])
    extras = (
        table["data_extras"].where(table["data_extras"] != "").groupby(cases.ngroup()).nunique()
    )
    spread = cases["data_rms"].agg(["min", "max"])
    for key in spread.index[(spread["max"] > 1.00001 * spread["min"]) | (extras.to_numpy() > 1)][
        :1
    ]:
        raise InputError(
            f"The runs had different data under one name, {key[2]!r}, so they cannot be compared."
        )
    curves = pd.concat([run.curves for run in runs]).drop_duplicates(["record", "iteration"])
    machines = [machine for run in runs for machine in run.machines]
    return Run(
        "; ".join(dict.fromkeys(run.title for run in runs)),
        table,
        curves,
        [machine for i, machine in enumerate(machines) if machine not in machines[:i]],
        [store for run in runs for store in run.stores],
        reduce(or_, (run.catalogue for run in runs)),
        sum(run.missing for run in runs),
    )


def _provenance(machine: dict[str, Any]) -> tables.Table:
    facts = {
        name: ", ".join(f"{k} {v}" for k, v in value.items() if v)
        if isinstance(value, dict)
        else value
        for name, value in machine.items()
    }
    rows = [[tables.Cell(name), tables.Cell(str(value))] for name, value in facts.items() if value]
    return tables.Table(machine["cpu"], ["", ""], rows, sortable=False)


def write_report(run: Run, folder: Folder, notify: Callable[[str], None] = print) -> None:
    """Write report.html, tables.md, tables.tex and the figures. `notify` hears of any left out."""
    from .figure_files import save_charts, undrawable

    tasks = {task: run.catalogue.layout(task) for task in run.table["task"].unique()}
    folder.reserve(file_names.report_files(tasks))
    # A figure of an earlier run would pass for one of this run.
    earlier = [*file_names.figure_files(run.catalogue.tasks), *folder.written(file_names.FIGURES)]
    kept = undrawable(tasks) if [store.folder for store in run.stores] == [folder.path] else []
    for name in folder.owned(dict.fromkeys(x for x in earlier if x.rpartition(".")[0] not in kept)):
        folder.remove(name)
    table = labels.labelled(run.table)
    found = comparisons.comparisons(table, run.catalogue)
    shown = [
        *(each.table() for each in overview.overviews(table, run.catalogue)),
        *paper_grids.grids(table, run.catalogue),
        *(tables.ranking(comparison, full=True) for comparison in found),
    ]
    heading = f"# {exports.escape_markdown(run.title)}\n"
    folder.write("tables.md", "\n".join([heading, *map(exports.markdown, shown)]))
    folder.write("tables.tex", "\n".join(map(exports.latex, shown)))
    saved, undrawn = save_charts(run, table, found, folder)
    for note in undrawn:
        notify(note)
    figures = [
        (path.stem, caption, base64.b64encode(path.read_bytes()).decode())
        for path, caption in saved
    ]
    blas = "; ".join(sorted({x for text in table["blas"].unique() for x in text.split("; ") if x}))
    source = Path(__file__).with_name("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        title=run.title,
        counts=", ".join(f"{n} {status}" for status, n in table["status"].value_counts().items()),
        failed=int(table["status"].isin(FAILURES).sum()),
        verdicts=[(", ".join(filter(None, [x.task, x.short_title])), verdict(x)) for x in found],
        tables=shown,
        glossary=tables.glossary(found),
        figures=figures,
        undrawn=undrawn,
        problems=tables.plain("Cases without a result", comparisons.problems(table)),
        provenance=[_provenance(machine | {"blas loaded": blas}) for machine in run.machines],
    )
    folder.write("report.html", page.lstrip())
