from __future__ import annotations

from dataclasses import astuple, fields
from pathlib import Path

import click


@click.command()
@click.argument("old", type=click.Path(exists=True, path_type=Path))
@click.argument("new", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--slower",
    type=click.FloatRange(1, min_open=True),
    default=1.5,
    show_default=True,
    help="The ratio of times that counts as a change.",
)
@click.option(
    "--worse",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    show_default=True,
    help="The change in RMSE that counts, in percent.",
)
def compare(old: Path, new: Path, slower: float, worse: float) -> None:
    """Show what changed from run OLD to run NEW. Exit with 1 if anything got slower or worse."""
    from dlbench.report import changes, tables
    from dlbench.store.reading import Store

    from . import terminal

    found, shared = changes.compare(Store(old).load(), Store(new).load(), slower, worse / 100)
    if found:
        rows = [list(map(tables.Cell, astuple(change))) for change in found]
        terminal.show(
            tables.Table("Changes", [field.name for field in fields(changes.Change)], rows)
        )
    regressions = sum(change.is_regression for change in found)
    click.echo(f"{shared} results in common; regressions: {regressions}.")
    raise SystemExit(int(regressions > 0))
