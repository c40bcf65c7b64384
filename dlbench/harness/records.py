"""Writing a run to its folder: each case as it ends, the plan, and at last the tables."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

import numpy as np

from dlbench.core import archive
from dlbench.core.digests import digest
from dlbench.plugin.fingerprint import version
from dlbench.store import formats
from dlbench.store.catalogue import Catalogue
from dlbench.store.folder import Folder
from dlbench.store.formats import Content, case_files
from dlbench.store.reading import Run
from dlbench.store.safe_csv import write_csv

from .case import Case, Result
from .provenance import environment_id
from .suite import Suite

RUN_FILES = ("run.json", "results.csv", "curves.csv", "provenance.json")
TRIALS = "trials.csv"


def record_name(case_id: str, case: Case, environment: dict[str, Any]) -> str:
    """The name that a case's files have when it runs in this environment."""
    return f"{case_id}-{environment_id(environment, case.device)}"


def write_case(
    folder: Folder, name: str, case: Case, result: Result, environment: dict[str, Any]
) -> None:
    """Store a case's files. The record goes last, so it never names one that is missing."""
    measured, files, kinds = result.measured, case_files(name), []
    if measured and measured.dictionary:
        kinds.append("dictionaries")
        with folder.writing(files["dictionaries"]) as scratch:
            archive.write(scratch, measured.dictionary)
    if measured and measured.pictures:
        kinds.append("pictures")
        with folder.writing(files["pictures"]) as scratch:
            np.savez(scratch, allow_pickle=False, **measured.pictures)
    libraries = case.algorithm.requires.values() if case.algorithm else ()
    row = case.columns() | (measured.numbers if measured else {})
    code = [case.source, environment["core_source"], environment["versions"]]
    row |= {"source": digest(code)[:8], "data_rms": case.data_rms, "data_extras": case.data_extras}
    plugin = getattr(type(case.dataset), "name", None)  # a user's folder may share its name
    row["tuned_on_data"] = plugin in getattr(case.algorithm, "tuned_on", ())
    record = {
        "row": row | {"status": result.status, "reason": result.reason},
        "filled": [column for column, value in row.items() if value is not None],
        "curve": measured.curve if measured else [],
        "files": kinds,
        "inputs": result.inputs,
        "log": result.log,
        "provenance": environment | {"libraries": {name: version(name) for name in libraries}},
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    folder.write(files["records"], formats.dumps(record))


def write_plan(
    folder: Folder,
    suite: Suite,
    command: str,
    catalogue: Catalogue,
    cases: list[Content],
    pending: list[str],
) -> None:
    """Write run.json. `cases` holds each row's record and labels; `pending` has yet to run."""
    plan = {"suite": suite.name, "title": suite.title, "cases": cases, "pending": pending}
    plan |= {"commands": [command], "catalogue": catalogue.to_stored()}
    folder.write("run.json", formats.dumps(plan))


def write_trials(folder: Folder, rows: list[Content]) -> None:
    """Write the validation scores of a run's trials. With none, an earlier run's are removed."""
    import pandas as pd

    if rows:
        with folder.writing(TRIALS) as scratch:
            write_csv(pd.DataFrame(rows).assign(format_version=formats.FORMAT_VERSION), scratch)
    elif folder.owned([TRIALS]):
        folder.remove(TRIALS)


def write_tables(folder: Folder, run: Run) -> None:
    for name, table in (("results.csv", run.table), ("curves.csv", run.curves)):
        with folder.writing(name) as scratch:
            write_csv(table, scratch)
    about = {"title": run.title, "machines": run.machines, "catalogue": run.catalogue.to_stored()}
    folder.write("provenance.json", formats.dumps(about | {"commands": list(run.commands)}))
