from __future__ import annotations

import importlib.util
import subprocess
import sys
from pathlib import Path

import click

FILES = ("history.png", "history.pdf", "history.csv")


def _asv(*arguments: str) -> int:
    return subprocess.run(
        [sys.executable, "-m", "asv", *arguments], stdin=subprocess.DEVNULL
    ).returncode


def _check_setup() -> None:
    if not Path("asv.conf.json").is_file():
        raise click.ClickException(
            "There is no asv.conf.json here. Run this at the top of a clone or a plugin."
        )
    if not importlib.util.find_spec("asv"):
        raise click.ClickException("asv is not installed: pip install asv virtualenv")
    if subprocess.run(["git", "rev-parse", "--verify", "HEAD"], capture_output=True).returncode:
        raise click.ClickException(
            "asv benchmarks commits, and there is none here. Commit the code first."
        )


@click.command()
@click.argument("commits", default="HEAD^!")
@click.option(
    "--bench", "patterns", multiple=True, metavar="REGEX", help="Only the benchmarks that match."
)
@click.option("--no-run", is_flag=True, help="Only draw what is stored.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results/runs/history",
    show_default=True,
)
def history(commits: str, patterns: tuple[str, ...], no_run: bool, out: Path) -> None:
    """Benchmark COMMITS with asv, and draw the whole history.

    COMMITS is a git range such as main~5..main, and the latest commit by default. Run this in a
    clone of dlbench, or in a plugin that `dlbench new-plugin` wrote.
    """
    from dlbench.store.folder import Folder

    if not no_run:
        _check_setup()
    with Folder(out) as folder:
        failed = 0
        if not no_run:
            folder.reserve(FILES)
            chosen = [f"--bench={pattern}" for pattern in patterns]
            failed = _asv("machine", "--yes") or _asv(
                "run", "--show-stderr", *chosen, "--", commits
            )

        import matplotlib as mpl

        from dlbench.report import figure_files, style
        from dlbench.report.timeline import draw, load_history

        table = load_history()
        if table.empty:
            raise click.ClickException("results/asv holds no result of the current benchmarks.")
        folder.reserve(FILES)
        with mpl.rc_context(style.STYLE):
            path = figure_files.save(draw(table), folder, "history")
    click.echo(f"{len(table)} results of {table['commit'].nunique()} commits are drawn in {path}")
    raise SystemExit(int(bool(failed)))
