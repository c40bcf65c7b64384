"""Progress bars and tables in the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich import box, progress
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

if TYPE_CHECKING:
    import pandas as pd

    from dlbench.report.tables import Table
    from dlbench.report.view import View
    from dlbench.store.catalogue import Catalogue


def console(stderr: bool = False) -> Console:
    """Names are users' text, so nothing is read as markup. A pipe gets long, unbroken lines."""
    plain = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not plain.is_terminal:
        plain.width = max(plain.width, 160)
    return plain


def progress_bar(counts: bool = True) -> progress.Progress:
    """A bar that `counts` its steps, or else gives a percentage."""
    return progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn() if counts else progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console(stderr=True),
    )


def show(table: Table) -> None:
    columns = [
        Column(name, justify="right" if is_number else "left", overflow="fold")
        for name, is_number in zip(table.header, table.numeric(), strict=True)
    ]
    grid = RichTable(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in table.rows:
        grid.add_row(*(cell.text for cell in row))
    out = console()
    out.print(f"\n{table.title}", style="bold")
    out.print(grid)
    if table.caption:
        out.print(table.caption, style="dim")


def show_results(results: pd.DataFrame, catalogue: Catalogue, view: View | None = None) -> None:
    from dlbench.report.contents import Contents

    contents, out = Contents(results, catalogue, view), console()
    for section in contents.sections:
        for each in section.comparisons:
            if each not in section.in_grid:
                show(contents.ranking(each, full=False))
                out.print(contents.verdicts[each])
        for table in [*section.summaries, *filter(None, [section.tuning])]:
            show(table)
        for tests in section.differences:
            show(tests.table())
            out.print(tests.claim())
    if contents.standings:
        show(contents.standings)
    if contents.problems.rows:
        show(contents.problems)
    if contents.reproduction:
        out.print(f"\n{contents.reproduction.text}")
