"""Reading a run's folder: one JSON record for each case, and `run.json` to list the latest."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlbench.core.errors import InputError

from . import columns, formats
from .catalogue import Catalogue
from .formats import FORMAT_VERSION, Content, case_files
from .safe_csv import read_csv

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Run:
    """Results, as they are read back."""

    title: str
    table: pd.DataFrame
    curves: pd.DataFrame
    machines: list[dict[str, Any]]
    stores: list[Store]
    catalogue: Catalogue
    missing: int = 0
    """How many planned cases have no result, as when the run was cut short."""
    commands: tuple[str, ...] = ()
    """The commands that made it, where they were stored."""


class Store:
    """Reads a run's folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)

    def record(self, name: str) -> Content | None:
        """The record of this name, or None if it is missing or damaged."""
        return formats.read_record(self.folder / case_files(name)["records"])

    def catalogue(self) -> Catalogue:
        """What the tasks and metrics of the latest run declared."""
        plan = formats.read_plan(self.folder / "run.json") or {}
        return Catalogue.from_stored(plan.get("catalogue"))

    def dictionary_path(self, name: str) -> Path:
        """Return the path of a case's dictionary, or `os.devnull` if it is missing or damaged."""
        return self._arrays(case_files(name)["dictionaries"])

    def pictures_path(self, name: str) -> Path:
        """Return the path of a case's pictures, or `os.devnull` if they are missing or damaged."""
        return self._arrays(case_files(name)["pictures"])

    def _arrays(self, file: str) -> Path:
        return self.folder / file if formats.arrays_load(self.folder / file) else Path(os.devnull)

    def load(self) -> Run:
        """The latest run. A case whose record is lost is taken from the tables, if it is there."""
        import pandas as pd

        plan = formats.read_plan(self.folder / "run.json")
        if plan is None:
            return self._load_tables()
        records = {name: self.record(name) for name in {case["record"] for case in plan["cases"]}}
        lost = {name for name, record in records.items() if record is None}
        pending = set(plan.get("pending", []))  # the tables can only hold older results of these
        tables, spare = None, {}
        with suppress(InputError):
            tables = self._load_tables() if lost else None
        if tables:
            found = tables.table[tables.table["record"].isin(lost - pending)]
            spare = {row["record"]: row for row in found.to_dict("records")}
        missing = len(lost - spare.keys())
        if tables and not spare and not (self.folder / "records").is_dir():
            return replace(tables, missing=missing)
        rows, curves = [], []
        machines: dict[tuple[str, str], dict[str, Any]] = {}
        for labels in plan["cases"]:
            if record := records[labels["record"]]:
                origin = record["provenance"]
                rows.append(_row(record, plan["suite"]) | labels)
                machine = machines.setdefault((labels["record"][-10:], origin["commit"]), origin)
                machine["libraries"] |= origin["libraries"]
                day = str(record.get("finished", ""))[:10]
                machine["dates"] = sorted({*machine.get("dates", []), day} - {""})
            elif labels["record"] in spare:
                rows.append(spare[labels["record"]] | labels)
        for name, record in sorted(records.items()):
            curves += [{"record": name} | point for point in (record["curve"] if record else [])]
        used = list(machines.values())
        if tables and spare:
            curves += tables.curves[tables.curves["record"].isin(spare)].to_dict("records")
            used = tables.machines or used
        catalogue, points = Catalogue.from_stored(plan.get("catalogue")), pd.DataFrame(curves)
        points = points.reindex(columns=catalogue.curve_columns(points))
        table = _tidy(pd.DataFrame(rows), catalogue)
        commands = tuple(plan.get("commands", []))
        return Run(plan["title"], table, points, used, [self], catalogue, missing, commands)

    def _load_tables(self) -> Run:
        """Load a run from its CSV files, as for a folder that was shared without its records."""
        path = self.folder if self.folder.is_file() else self.folder / "results.csv"
        if not path.is_file():
            raise InputError(f"{self.folder} holds no results: it has no run.json or results.csv.")
        table = read_csv(path, columns.TEXT)
        if lacking := {"format_version", "task", "algorithm", "status", "settings"} - set(table):
            raise InputError(
                f"{path} is not as dlbench wrote it: it lacks {', '.join(sorted(lacking))}."
            )
        whole = table["format_version"].notna()  # a row that was cut off lacks this column
        about = formats.read_provenance(path.with_name("provenance.json"))
        catalogue = Catalogue.from_stored(about and about.get("catalogue"))
        try:
            table = _tidy(table[whole], catalogue)
        except ValueError as error:
            raise InputError(f"{path} is not as dlbench wrote it: {error}") from None
        formats.check_version(int(max(table["format_version"], default=0)), path)
        return Run(
            about["title"] if about else self.folder.name,
            table,
            _load_curves(path.with_name("curves.csv"), catalogue),
            about["machines"] if about else [],
            [self],
            catalogue,
            int((~whole).sum()),
            tuple(about.get("commands", [])) if about else (),
        )


def _load_curves(path: Path, catalogue: Catalogue) -> pd.DataFrame:
    import pandas as pd

    with suppress(OSError, KeyError, ValueError):
        curves = read_csv(path, ["record"]).dropna(subset=columns.CURVE)
        curves = curves.reindex(columns=catalogue.curve_columns(curves))
        return curves.astype(dict.fromkeys(curves.columns[2:], float) | {"iteration": int})
    return pd.DataFrame(columns=catalogue.curve_columns())


def _row(record: Content, suite: str) -> dict[str, Any]:
    origin, row = record["provenance"], record["row"]
    about = {name: origin[name] for name in ("threads", "jobs", "commit")}
    hardware = origin["gpu"] if row["device"] == "gpu" else origin["cpu"]
    return row | about | {"hardware": hardware, "suite": suite, "format_version": FORMAT_VERSION}


def _tidy(table: pd.DataFrame, catalogue: Catalogue) -> pd.DataFrame:
    """Return the table with its columns in the standard order, each converted to its type."""
    declared = catalogue.result_columns()
    table = table.reindex(columns=catalogue.result_columns(x for x in table if x not in declared))
    for name in table:
        if columns.TYPES.get(name) is str:
            table[name] = table[name].astype(object).where(table[name].notna(), "").astype(str)
        elif columns.TYPES.get(name) is bool:
            table[name] = table[name].eq(True)
        elif table[name].dtype == object or (name in declared and table[name].dtype == "str"):
            table[name] = table[name].astype(float)
    return table


def load_results(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The latest run in `folder`, one row a case. A stopped run gives the cases it finished."""
    return Store(folder).load().table
