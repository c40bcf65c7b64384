from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from . import options as shared


def _settings(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]]:
    found = shared.assignments(context, option, texts)
    return {name: [value.strip() for value in values.split(",")] for name, values in found.items()}


def _seeds(_: click.Context, __: click.Parameter, text: str | None) -> int | list[int] | None:
    try:
        if text is None or "," not in text:
            return None if text is None else int(text)
        return [int(seed) for seed in text.split(",") if seed]
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a count (5) nor a list (3,4,9).") from None


@click.command()
@click.argument("suite", required=False)
@click.option(
    "--all", "everything", is_flag=True, help="Every algorithm on every task that fits it."
)
@click.option("--quick", is_flag=True, help="A smoke run of --all, at sizes that mean nothing.")
@click.option(
    "--algorithm", "algorithms", multiple=True, metavar="NAME", help="Only these. Repeatable."
)
@shared.plugins
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only these. Repeatable.")
@click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME", help="Replace the suite's. Repeatable."
)
@click.option(
    "--data",
    multiple=True,
    type=click.Path(),
    help="Your own images, signals, recordings or volume: a file or a folder. Repeatable.",
)
@shared.reading
@shared.table
@click.option(
    "--labels",
    metavar="NAME|FILE",
    help="The class of each signal in --data: a CSV column, an array of that file, or a .npy file.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_settings,
    metavar="[OWNER.]NAME=V,...",
    help="Values for a parameter of any plugin, as in ak-svd.n_atoms=128,256.",
)
@click.option(
    "--tune",
    multiple=True,
    callback=_settings,
    metavar="[OWNER.]NAME=V,...",
    help="Values to choose among on validation data. Only the choice meets the test data.",
)
@click.option("--seeds", callback=_seeds, metavar="N|A,B,...", help="How many seeds, or which.")
@click.option(
    "--dtype", type=click.Choice(["float32", "float64"]), help="Replace the suite's precision."
)
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "gpu"]),
    default="auto",
    help="auto, the default, runs each algorithm on every device that it has.",
)
@click.option(
    "--threads",
    type=int,
    help="Threads for each case.  [default: the cores, shared among the jobs]",
)
@click.option(
    "--jobs",
    type=int,
    help="Cases at once. They disturb each other's timings.  [default: 1, or up to 4 with --quick]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Spread the cases over a Dask cluster.")
@click.option("--budget", metavar="TIME", help="Give every learner this much time, such as 10s.")
@click.option("--timeout", metavar="TIME", help="The deadline of one case, such as 90s or 5m.")
@shared.rank_by
@shared.against
@click.option("--fresh", is_flag=True, help="Run every case again, reusing none.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: results/runs/SUITE]"
)
def run(suite: str | None, everything: bool, quick: bool, out: Path | None, **options: Any) -> None:
    """Run SUITE, a built-in name or a TOML file, or --all.

    Finished cases are kept, so the same command resumes a run that was stopped.
    """
    if suite and (everything or quick):
        raise click.UsageError("Give a SUITE, or --all or --quick, but not both.")
    if not (
        suite
        or everything
        or quick
        or any(options[name] for name in ("algorithms", "tasks", "plugins", "data"))
    ):
        raise click.UsageError("Say what to run: --all, --quick, or a SUITE from `dlbench list`.")

    from dlbench.harness import run as running
    from dlbench.harness.case_loop import Progress
    from dlbench.kernels.threads import thread_count
    from dlbench.store.columns import FAILURES
    from dlbench.store.reading import Store

    from . import terminal

    suite = suite or ("quick" if quick else "all")
    if options["jobs"] is None:  # a smoke run's timings mean nothing, so it need not protect them
        shares_cores = suite == "quick" and not (options["scheduler"] or options["threads"])
        options["jobs"] = min(thread_count(), 4) if shares_cores else 1
    out = out or running.default_folder(suite, options["data"])
    bar, reused = terminal.progress_bar(), 0
    line = bar.add_task("")

    def advance(progress: Progress) -> None:
        nonlocal reused
        reused = progress.reused
        bar.update(
            line, total=progress.total, completed=progress.done, description=progress.current
        )
        bar.start()

    try:
        results = running.run(suite, out, progress=advance, notify=shared.notify, **options)
    except KeyboardInterrupt:
        click.echo(
            f"\nStopped. Finished cases are in {out}; run again, without --fresh, to resume.",
            err=True,
        )
        raise SystemExit(130) from None
    finally:
        if bar.live.is_started:
            bar.stop()
    terminal.show_results(results, Store(out).catalogue())
    counts = ", ".join(f"{n} {status}" for status, n in results["status"].value_counts().items())
    click.echo(f"\n{counts}; {reused} reused. The report is {out / 'report.html'}")
    if suite == "quick":
        click.echo("SMOKE RUN: these numbers show only that things work. Do not quote them.")
    if results["status"].isin(FAILURES).any():
        raise SystemExit(1)
