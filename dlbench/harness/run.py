"""`dlbench.run`: plan a suite, run it, and report on it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlbench.core import validation
from dlbench.core.errors import InputError, unknown
from dlbench.core.interfaces import Algorithm, Plugin
from dlbench.core.task import Task
from dlbench.kernels.threads import MAX_THREADS, thread_count
from dlbench.plugin import unpackaged
from dlbench.store import reading
from dlbench.store.folder import Folder

from . import case_loop, executors, records, tuning
from . import suite as suites
from .cluster import Cluster
from .command_line import command_line
from .grids import listed
from .plan import Choices, Planner, catalogue_for

if TYPE_CHECKING:
    import pandas as pd

    from dlbench.data.channels import ChannelAxis


def default_folder(suite: str | os.PathLike[str], data: Any) -> Path:
    return Path(
        "results", "runs", "-".join(Path(x).resolve().stem for x in (suite, *listed(data or ())))
    )


def seconds(value: float | str, name: str) -> float:
    """A duration, from a number of seconds or from text such as `500ms`, `10s` or `2m`."""
    units = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}
    found = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)\s*(ms|s|min|m|h|)\s*", str(value))
    if not found or not 0 < (duration := float(found[1]) * units[found[2]]) <= 1e6:
        raise InputError(
            f"{name} must be a time such as 10s, 500ms or 2m (up to 10^6 s), not {value!r}."
        )
    return duration


def run(
    suite: str | os.PathLike[str] | type[Plugin] = "all",
    out: str | os.PathLike[str] | None = None,
    *,
    algorithms: Any = (),
    plugins: Any = (),
    tasks: Any = (),
    datasets: Any = (),
    data: Any = (),
    variable: str | None = None,
    signals_in: str | None = None,
    channel_axis: ChannelAxis = "auto",
    patch: str | int | None = None,
    header: bool | None = None,
    ignore_columns: str | Sequence[str] = (),
    keep_columns: bool = False,
    labels: str | None = None,
    settings: Mapping[str, Any] | None = None,
    tune: Mapping[str, Any] | None = None,
    seeds: int | Iterable[int] | None = None,
    dtype: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    budget: float | str | None = None,
    timeout: float | str | None = None,
    rank_by: str | None = None,
    against: str | type[Plugin] | None = None,
    fresh: bool = False,
    progress: Callable[[case_loop.Progress], None] | None = None,
    notify: Callable[[str], None] = print,
) -> pd.DataFrame:
    """Run a suite, write its report, and return a table with one row a case.

    Cases that are already stored in `out` are reused. A file there that dlbench did not write is
    never overwritten: if one is in the way, the run is refused before it starts.

    Args:
        suite: A built-in suite's name, or a TOML file. A plugin's class stands for "all" with it.
        out: The folder to write to. By default it is results/runs/SUITE.
        algorithms: Run only these, given by name or as classes.
        plugins: Classes or files whose plugins join the installed ones.
        tasks: Run only these, given by name or as classes.
        datasets: Names or classes that replace the suite's datasets.
        data: A file or folder of images, signals or recordings, a volume, or a list of them.
        variable: Which array of a .npz or .mat file holds the signals.
        signals_in: "rows" or "columns", where the file leaves that unclear.
        channel_axis: Says that `data` is one recording, image or volume, with its channels or
            bands along this axis. None says that it has none.
        patch: The setting of that name for every task, such as 64, "8x8" or "4x4x4".
        header: Whether a CSV file's first row of numbers names its columns.
        ignore_columns: CSV columns to leave out, by name or by place from 1.
        keep_columns: Whether the other CSV columns are features, even if they look like labels.
        labels: The class of each signal in `data`: a CSV column, an array of the same file, or a
            .npy file.
        settings: Values, or lists of values, under names such as "ak-svd.n_atoms".
        tune: Lists of values under such names. Each case chooses among them on validation data,
            and only its choice is scored on the test data.
        seeds: How many seeds, or the seeds themselves.
        dtype: "float32" or "float64", in place of the suite's precision.
        device: "cpu" or "gpu". "auto" runs each algorithm on every device that it has.
        threads: The threads of each case. By default the cores are shared among the jobs.
        jobs: How many cases run at once on this machine.
        scheduler: The address of a Dask scheduler, to spread the cases over its workers.
        budget: The same time for every learner, as seconds or as text such as "10s".
        timeout: The deadline of one case.
        rank_by: A measure or metric that decides who wins, in the tasks that have it.
        against: An algorithm that the report tests every other against.
        fresh: Run every case again, and reuse none.
        progress: Called with the counts of cases whenever one ends.
        notify: Called with each notice, such as how a file was read.
    """
    arguments = dict(locals())
    from dlbench.report import write_report  # pandas is slow to import
    from dlbench.report.file_names import report_files

    if isinstance(suite, type):
        suite, plugins = "all", [suite, *listed(plugins)]
    loaded = suites.load(suite)
    if dtype not in (None, "float32", "float64"):
        raise unknown("dtype", str(dtype), ["float32", "float64"])
    allowed = None if budget is None else seconds(budget, "budget")
    deadline = (
        loaded.timeout + 3 * (allowed or 0) if timeout is None else seconds(timeout, "timeout")
    )
    if labels is not None and not data:
        raise InputError("Labels belong to a file of signals, so give that too, with --data.")
    if data:
        from dlbench.data.user_data import open_data

        opened = [
            open_data(
                path,
                variable,
                signals_in,
                notify,
                header=header,
                ignore_columns=ignore_columns,
                keep_columns=keep_columns,
                labels=labels,
                channel_axis=channel_axis,
                patch_sides=0 if patch is None else len(str(patch).split("x")),
            )
            for path in listed(data)
        ]
        if len({dataset.name for dataset in opened}) < len(opened):
            raise InputError("Results show data by its file or folder name, so those must differ.")
        datasets = [*listed(datasets), *opened]
    folder = Folder(default_folder(suite, data) if out is None else out)
    with folder, unpackaged.session() as known:
        added = [cls for guest in listed(plugins) for cls in unpackaged.admit(guest, known)]

        def named(choice: Any) -> Any:
            if isinstance(choice, Algorithm | Task):
                raise InputError(
                    f"Pass the class {type(choice).__name__}, with its parameters in settings=."
                )
            return unpackaged.admit(choice, known)[0].name if isinstance(choice, type) else choice

        choices = Choices(
            algorithms=[named(choice) for choice in listed(algorithms)],
            guests=[cls.name for cls in added if issubclass(cls, Algorithm)],
            budget=allowed,
            tasks=[named(choice) for choice in listed(tasks)],
            guest_tasks=[cls.name for cls in added if issubclass(cls, Task)],
            datasets=[named(choice) for choice in listed(datasets)],
            overrides=({} if patch is None else {"patch": patch}) | dict(settings or {}),
            tune=tune or {},
            seeds=_seeds(seeds),
            dtype=dtype,
            device=device,
            rank_by=rank_by or "",
            against=named(against or ""),
        )
        command = command_line(arguments | {"seeds": choices.seeds})
        with closing(_executor(threads, jobs, scheduler, device != "cpu", notify)) as executor:
            cases = Planner(loaded, choices, known, executor.gpu_problem).cases()
            catalogue = catalogue_for(cases)
            if rank_by:
                catalogue.check_ranking(rank_by)
            later = report_files(catalogue.tasks, folder)
            later += [records.TRIALS] if any(case.trials for case in cases) else []
            report = progress or (lambda _: None)
            loop = case_loop.Loop(known, folder, later, executor, deadline, fresh, report)
            cases, trials = tuning.tune(cases, catalogue, loop)
            loop.run(cases, partial(records.write_plan, folder, loaded, command, catalogue))
        records.write_trials(folder, trials)
        results = reading.Store(folder.path).load()
        records.write_tables(folder, results)
        write_report(results, folder, notify)
    return results.table


def _executor(
    threads: int | None, jobs: int, scheduler: str | None, gpu: bool, notify: Callable[[str], None]
) -> executors.Executor:
    jobs = validation.count(jobs, "jobs", high=MAX_THREADS)
    threads = None if threads is None else validation.count(threads, "threads", high=MAX_THREADS)
    if scheduler is None:
        return executors.Local(threads or max(thread_count() // jobs, 1), jobs, gpu)
    if jobs > 1:
        raise InputError("Give jobs or a scheduler, but not both: each Dask thread runs one case.")
    return Cluster(scheduler, threads, gpu, notify)


def _seeds(seeds: int | Iterable[int] | None) -> list[int] | None:
    if seeds is None:
        return None
    if not isinstance(seeds, Iterable):
        return list(range(validation.count(seeds, "seeds", high=10_000)))
    if not (
        chosen := [validation.count(seed, "Each seed", low=0, high=2**32 - 1) for seed in seeds]
    ):
        raise InputError("seeds is empty.")
    return chosen
