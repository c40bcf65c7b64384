from __future__ import annotations

from pathlib import Path

import click

from . import options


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
@options.rank_by
@options.plugins
def report(
    folders: tuple[Path, ...], out: Path | None, rank_by: str | None, plugins: tuple[str, ...]
) -> None:
    """Write report.html, the tables and the figures, for one run or for several together."""
    from dlbench.plugin import unpackaged
    from dlbench.report import combine, write_report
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
        write_report(run, folder, options.notify)
    terminal.show_results(run.table, run.catalogue)
    click.echo(f"\nWrote {out / 'report.html'}")
