"""All that a report says, task by task. The terminal, the page and the exports show this."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from dlbench.store.catalogue import Catalogue

from . import captions, labels, paper_grids, rankings, tables
from .choices import choices
from .comparisons import Comparison, comparisons, problems
from .differences import Differences, differences
from .reproduction import reproduction
from .robustness import Robustness, robustness
from .sizes import sizes_as_settings
from .standings import standings
from .sweeps import Sweep, sweeps
from .tables import Table
from .verdicts import verdicts
from .view import View


@dataclass(frozen=True)
class Section:
    """What there is to say of one task."""

    task: str
    comparisons: list[Comparison]
    sweeps: list[Sweep]
    grids: list[Table]
    """Its tables in a paper's layout."""
    in_grid: list[Comparison]
    """The comparisons that those cover."""
    robustness: list[Robustness]
    differences: list[Differences]
    tuning: Table | None
    notes: list[str]

    @cached_property
    def summaries(self) -> list[Table]:
        """The tables that span several comparisons."""
        swept = [each.table() for each in self.sweeps if each.steps[0] not in self.in_grid]
        return [*(each.table() for each in self.robustness), *self.grids, *swept]


class Contents:
    def __init__(self, table: pd.DataFrame, catalogue: Catalogue, view: View | None = None) -> None:
        self.view = view = view or View()
        self.catalogue = view.of_catalogue(catalogue)
        self._table, whole = table, labels.labelled(sizes_as_settings(table))
        view.check(whole, catalogue)
        self.rows = view.of_rows(whole)
        """The rows that are shown, with their labels."""
        self.left_out = sorted(set(whole["label"].drop(self.rows.index)[whole["status"] == "ok"]))
        self.comparisons = comparisons(self.rows, self.catalogue)
        self.verdicts = verdicts(self.comparisons)
        self.reproduction = reproduction(self.rows, self.catalogue)
        self.standings = standings(self.comparisons)
        tasks = dict.fromkeys(each.task for each in self.comparisons)
        self.sections = [self._section(task) for task in tasks]

    def _section(self, task: str) -> Section:
        group = [each for each in self.comparisons if each.task == task]
        rows, furthest = (
            self.rows[self.rows["task"] == task],
            getattr(self.reproduction, "furthest", {}),
        )
        tests, notes = differences(group)
        return Section(
            task=task,
            comparisons=group,
            sweeps=sweeps(group),
            grids=list(paper_grids.grids(rows, self.catalogue, furthest)),
            in_grid=[x for x in group if paper_grids.in_grid(x.rows, self.catalogue).any()],
            robustness=list(robustness(rows, self.catalogue)),
            differences=tests,
            tuning=choices(group),
            notes=notes,
        )

    @cached_property
    def drawn(self) -> list[Comparison]:
        """The comparisons for figures. Sizes that only one algorithm has stay in one panel."""
        table = sizes_as_settings(self._table, least=2)
        return comparisons(self.view.of_rows(labels.labelled(table)), self.catalogue)

    @cached_property
    def problems(self) -> Table:
        once = self.rows.drop_duplicates(["record", "table", "label", "seed", "image"])
        return tables.plain("Cases without a result", problems(once))

    @property
    def omissions(self) -> str:
        if not self.left_out:
            return ""
        return f"The run also had {captions.listing(self.left_out)}, left out here."

    def ranking(self, comparison: Comparison, full: bool) -> Table:
        return rankings.ranking(comparison, full, self.view.columns)

    def tables(self, full: bool) -> Iterator[Table]:
        """Every table of results."""
        if self.standings:
            yield self.standings
        for section in self.sections:
            yield from section.summaries
            yield from (self.ranking(each, full) for each in section.comparisons)
            yield from (each.table() for each in section.differences)
            if section.tuning:
                yield section.tuning
