"""What the user wants a report to show, and under which names. No case runs again for it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from msgspec.structs import replace

from dlbench.core.errors import InputError, unknown
from dlbench.core.measures import Measure
from dlbench.store.catalogue import Catalogue

from .labels import GROUP

COLUMN_WIDTH = 3.15
"""In inches. That fits a column of LaTeX's two-column article, the narrowest in common use."""
NAMING = "label", "baseline", "against"
"""The columns that name a rival."""


@dataclass(frozen=True)
class View:
    algorithms: Sequence[str] = ()
    """Only these, by name or by label."""
    columns: Sequence[str] = ()
    """Only these measures."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What to call algorithms, labels, measures and settings."""
    width: float = COLUMN_WIDTH
    """The width of figures, in inches."""

    def check(self, table: pd.DataFrame, catalogue: Catalogue) -> None:
        """Refuse a name that is not in the `labelled` table."""
        rivals = {*table["algorithm"], *table["label"]}
        for name in set(self.algorithms) - rivals:
            raise unknown("algorithm of this run", name, rivals)
        tasks = table["task"].unique()
        measures = {name for task in tasks for name in catalogue.measures(task, table)}
        for name in set(self.columns) - measures:
            raise unknown("column", name, measures)
        settings = {name for text in table["settings"].unique() for name in json.loads(text)}
        for name in self.names.keys() - rivals - measures - settings:
            raise unknown("algorithm, column or setting", name, rivals | measures | settings)

    def of_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """The chosen rows of a `labelled` table, under their display names."""
        if self.algorithms:
            wanted = [*self.algorithms, *table["against"].unique()]
            table = table[table["algorithm"].isin(wanted) | table["label"].isin(wanted)]
        pairs = table[["label", "algorithm"]].drop_duplicates().itertuples(index=False)
        shown = {
            label: self.names.get(label) or self.names.get(name, name) + label.removeprefix(name)
            for label, name in pairs
        }
        renamed = table.assign(**{x: table[x].replace(shown) for x in NAMING})
        merged = table.groupby([*GROUP, renamed["label"]])["label"].nunique()
        for *_, name in merged.index[merged > 1]:
            raise InputError(f"Two rivals would both be called {name!r}.")
        return renamed

    def of_catalogue(self, catalogue: Catalogue) -> Catalogue:
        """The catalogue, with the display names of measures and settings."""

        def renamed(measure: Measure) -> Measure:
            return replace(measure, label=self.names.get(measure.name, measure.label))

        tasks = {
            name: replace(
                layout,
                measures=tuple(map(renamed, layout.measures)),
                setting_labels=layout.setting_labels | dict(self.names),
            )
            for name, layout in catalogue.tasks.items()
        }
        metrics = {name: renamed(measure) for name, measure in catalogue.metrics.items()}
        return replace(catalogue, tasks=tasks, metrics=metrics)
