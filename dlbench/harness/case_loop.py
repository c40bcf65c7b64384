"""Running a plan: reuse what is stored, run the rest, and store each case as it ends."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from dlbench.plugin.fingerprint import Sources
from dlbench.plugin.registry import Registry
from dlbench.store.folder import Folder
from dlbench.store.formats import Content, case_files

from . import records
from .case import Case
from .executors import Executor, Job
from .identity import Problems, identify
from .parcel import Packer, Parcel, local_code
from .reuse import Reuse

PlanWriter = Callable[[list[Content], list[str]], None]
"""Is given each row's record and labels, and the records that have yet to be written."""


@dataclass(frozen=True)
class Progress:
    """How many of a run's cases have ended, and the name of the first that has not."""

    total: int
    reused: int
    done: int
    """The cases that have ended, including those that were reused."""
    current: str = ""


@dataclass
class Loop:
    """Runs cases into a folder."""

    known: Registry
    folder: Folder
    later: list[str]
    """The files that will be written after the cases. No case starts unless those can be."""
    executor: Executor
    timeout: float
    fresh: bool
    report: Callable[[Progress], None]
    problems: Problems = field(default_factory=Problems)

    def run(self, cases: list[Case], write_plan: PlanWriter = lambda *_: None) -> list[str]:
        """Run those cases that are not stored yet, and return the name of each case's record."""
        folder, environments, sources = self.folder, self.executor.environments(), Sources()
        packer, reuse = Packer(sources, self.known, self.executor.remote), Reuse(folder)
        named = identify(cases, self.problems, sources, self.known)
        unique = dict(named)  # two tables may show the same case
        stored_as: dict[str, str] = {}
        jobs: dict[str, Job] = {}
        reused = 0

        def job(case: Case) -> Parcel:
            return packer.pack(case, self.problems.get(case))

        def save_plan() -> None:
            rows = {
                (key, str(case.labels)): {"record": stored_as[key]} | case.labels
                for key, case in named
            }
            write_plan(list(rows.values()), [stored_as[key] for key in pending])

        for key, case in unique.items():
            names = [records.record_name(key, case, environment) for environment in environments]
            good = [name for name in names if not self.fresh and reuse.holds(name, case)]
            stored_as[key] = (good or names)[0]
            if good and case.verdict is None:
                reused += 1
            else:
                unique[key] = self.problems.vetted(case)
                jobs[key] = partial(job, unique[key])
                if unique[key].verdict is not None:
                    # Use another name, to keep a record from any run that could do the case.
                    stored_as[key] = f"not-run-{stored_as[key]}"
        # Nothing is written until every case has been vetted.
        files = [file for key in jobs for file in case_files(stored_as[key]).values()]
        folder.reserve([*records.RUN_FILES, *self.later, *files])
        for key, case in unique.items():
            if case.verdict is not None:
                records.write_case(folder, stored_as[key], case, case.verdict, environments[0])
                del jobs[key]
            elif key in jobs and stored_as[key] in reuse.outdated:
                # Remove the outdated record, so that a stopped run does not show it as a result.
                folder.remove(case_files(stored_as[key])["records"])
        # A worker restarts when the user's plugin files change, so sort the cases by those files.
        jobs = {key: jobs[key] for key in sorted(jobs, key=lambda key: local_code(unique[key]))}
        pending = dict.fromkeys(jobs)
        save_plan()

        def progress() -> Progress:
            current = "".join(_title(unique[key]) for key in islice(pending, 1))
            return Progress(len(unique), reused, len(unique) - len(pending), current)

        self.report(progress())
        with closing(self.executor.run(jobs, self.timeout)) as finished:
            for key, result, environment in finished:
                name = records.record_name(key, unique[key], environment)
                records.write_case(folder, name, unique[key], result, environment)
                if name != stored_as[key]:  # it ran on another machine than the plan guessed
                    stored_as[key] = name
                    save_plan()
                del pending[key]
                self.report(progress())
        if jobs:
            save_plan()
        return [stored_as[key] for key, _ in named]


def _title(case: Case) -> str:
    return f"{case.task.name}: {'tuning ' if case.is_trial else ''}{case.name}"
