from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from dlbench.core.errors import unknown

from . import options


def _names(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """Either side may hold an equals sign, as a label does, but only inside its brackets."""
    found = {}
    for text in texts:
        if not (parts := re.fullmatch(r"((?:[^=(]|\(.*?\))+?)=(.*\S.*)", text)):
            raise click.BadParameter(f"{text!r} should look like ak-svd=AK-SVD.")
        found[parts[1].strip()] = parts[2].strip()
    return found


@click.command()
@click.argument(
    "folders",
    nargs=-1,
    required=True,
    metavar="DIR...",
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="[default: DIR, or results/runs/report for several]",
)
@click.option(
    "--algorithm", "algorithms", multiple=True, metavar="NAME", help="Show only these. Repeatable."
)
@click.option(
    "--column", "columns", multiple=True, metavar="MEASURE", help="Show only these. Repeatable."
)
@click.option(
    "--name",
    "names",
    multiple=True,
    callback=_names,
    metavar="NAME=TEXT",
    help="What to call an algorithm, a column or a setting. Repeatable.",
)
@click.option(
    "--width",
    type=click.FloatRange(2, 12),
    metavar="INCHES",
    help="The width of figures.  [default: 3.15, a column of two]",
)
@click.option("--pdf", is_flag=True, help="Also write report.tex, and compile it with pdflatex.")
@options.rank_by
@options.against
@options.plugins
def report(
    folders: tuple[Path, ...],
    out: Path | None,
    pdf: bool,
    rank_by: str | None,
    against: str | None,
    plugins: tuple[str, ...],
    **shown: Any,
) -> None:
    """Write report.html, the tables and the figures, for one run or for several together."""
    from dlbench.plugin import unpackaged
    from dlbench.report import combine, write_report
    from dlbench.report.view import View
    from dlbench.store.folder import Folder
    from dlbench.store.reading import Store

    from . import terminal

    alone = len(folders) == 1 and folders[0].is_dir()
    out = out or (folders[0] if alone else Path("results", "runs", "report"))
    with Folder(out) as folder, unpackaged.session() as known:
        for file in plugins:
            unpackaged.admit(file, known)
        run = combine([Store(path).load() for path in folders])
        if run.table.empty:
            raise click.ClickException(
                "No case has a stored result, so there is nothing to report."
            )
        if rank_by:
            run.catalogue.check_ranking(rank_by)
            tasks = [x for x in run.catalogue.tasks if rank_by in run.catalogue.measures(x)]
            run.table.loc[run.table["task"].isin(tasks), "rank_by"] = rank_by
        if against:
            labels = set(run.table["algorithm"])
            if against not in labels and against.partition(" (")[0] not in labels:
                raise unknown("algorithm of this run to test against", against, labels)
            run.table["against"] = against
        view = View(**{name: value for name, value in shown.items() if value})
        write_report(run, folder, options.notify, view, pdf)
    terminal.show_results(run.table, run.catalogue, view)
    click.echo(f"\nWrote {out / 'report.html'}" + (f" and {out / 'report.pdf'}" if pdf else ""))
