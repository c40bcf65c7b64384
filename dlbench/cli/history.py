from __future__ import annotations

from pathlib import Path

import click

FILES = ("history.png", "history.pdf", "history.csv")


@click.command()
@click.argument("commits", default="HEAD^!")
@click.option(
    "--bench", "patterns", multiple=True, metavar="REGEX", help="Only the benchmarks that match."
)
@click.option("--no-run", is_flag=True, help="Only judge and draw what is stored.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results/runs/history",
    show_default=True,
)
def history(commits: str, patterns: tuple[str, ...], no_run: bool, out: Path) -> None:
    """Benchmark COMMITS with asv, say what each made slower or worse, and draw the history.

    COMMITS is a git range such as main~5..main, and the latest commit by default. Run this in a
    clone of dlbench, or in a plugin that `dlbench new-plugin` wrote. The exit code is 1 if one of
    the commits is flagged.
    """
    from dlbench.harness import asv_runs
    from dlbench.report import asv_results, regressions, timeline
    from dlbench.store.folder import Folder

    if not no_run:
        asv_runs.check_setup()
    known = asv_runs.known_commits()
    with Folder(out) as folder:
        if no_run:
            results, failed = asv_results.read_results().assign(fresh=True), 0
        else:
            folder.reserve(FILES)
            results, failed = asv_runs.benchmark(commits, patterns, known)
        steps = regressions.steps(results, known)
        judged = [step for step in steps if step.new.fresh]
        click.echo("\n".join(["", *regressions.verdict(judged, known), ""]))
        if results["value"].isna().all():
            raise click.ClickException("results/asv holds no result of the current benchmarks.")
        folder.reserve(FILES)
        flagged = [step.new.Index for step in steps if step.is_worse]
        for name, content in timeline.draw(results, list(known), flagged).files.items():
            folder.write(name, content)
    if not no_run and asv_runs.has_uncommitted_changes():
        click.echo("There are uncommitted changes, which were not measured.")
    click.echo(f"The history is drawn in {out / FILES[0]}")
    is_flagged = not no_run and any(step.is_worse or step.new.failed for step in judged)
    raise SystemExit(int(bool(failed) or is_flagged))
