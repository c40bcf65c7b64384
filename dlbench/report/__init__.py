"""Tables, statistics, figures and the page, from stored results."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_

import pandas as pd

from dlbench.core.errors import InputError
from dlbench.store.folder import Folder
from dlbench.store.reading import Run

from . import exports, file_names, labels
from .contents import Contents
from .view import View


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
        tuple(dict.fromkeys(command for run in runs for command in run.commands)),
    )


def write_report(
    run: Run,
    folder: Folder,
    notify: Callable[[str], None] = print,
    view: View | None = None,
    pdf: bool = False,
) -> None:
    """Write the page, the tables and the figures. `notify` hears of anything that is left out."""
    from . import figure_files, page, paper, style  # Matplotlib is slow to import

    tasks = {task: run.catalogue.layout(task) for task in run.table["task"].unique()}
    contents = Contents(run.table, run.catalogue, view)
    if pdf:
        paper.check_compiler()
    folder.reserve(
        [*file_names.report_files(tasks, folder), *([paper.SOURCE, paper.PDF] if pdf else [])]
    )
    shown = [
        label for each in [*contents.comparisons, *contents.drawn] for label in sorted(each.ranking)
    ]
    looks = style.Looks(shown, contents.view.width)
    figures, notes = figure_files.render_all(run, contents, looks)
    notes += [note for section in contents.sections for note in section.notes]
    for note in notes:
        notify(note)

    parts, heading = paper.Parts.of(contents), f"# {exports.escape_markdown(run.title)}\n"
    texts = parts.files()
    texts["tables.md"] = "\n".join([heading, *map(exports.markdown, contents.tables(full=True))])
    if pdf:
        texts[paper.SOURCE] = paper.document(run.title, contents, parts, figures)
    files = {name: text.encode() for name, text in texts.items()}
    files |= {name: content for figure in figures for name, content in figure.files.items()}
    files["report.html"] = page.page(run, contents, figures, looks, notes, files).encode()
    folder.reserve(files)

    # A file of an earlier report would pass for one of this.
    earlier = [*file_names.figure_files(run.catalogue.tasks), paper.SOURCE, paper.PDF]
    earlier += [*folder.written(file_names.FIGURES), *folder.written(file_names.LATEX)]
    in_place = [store.folder for store in run.stores] == [folder.path]
    kept = figure_files.undrawable(tasks) if in_place else []
    stale = [
        x for x in dict.fromkeys(earlier) if x not in files and x.rpartition(".")[0] not in kept
    ]
    for name in folder.owned(stale):
        folder.remove(name)
        if name == paper.PDF:
            notify(
                f"{name} was of the last report, and is removed. `dlbench report --pdf` makes it."
            )
    for name, content in files.items():
        folder.write(name, content)
    if pdf:
        paper.compile_pdf(folder)
