"""Sorting rows into fair comparisons, and ranking the rivals in each."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dlbench.core.layout import Layout
from dlbench.core.measures import Measure
from dlbench.core.parameters import show
from dlbench.store.catalogue import Catalogue

from .labels import GROUP, varying
from .statistics import Estimate, estimate, paired

ROUNDING = 1e-6
"""A relative difference below this is rounding, however consistent it is."""
SIGN_TEST = 6
"""So many differences of one sign show a real one at the 95% level, whatever their sizes."""


def rounding_floor(rows: pd.DataFrame) -> pd.Series:
    """For each row, the RMSE below which an error is only the rounding of its data."""
    epsilon = np.where(rows["dtype"] == "float64", np.finfo(float).eps, np.finfo(np.float32).eps)
    return (4 * epsilon * rows["data_rms"]).fillna(0).clip(lower=1e-300)


@dataclass(frozen=True)
class Comparison:
    """Rivals on one problem."""

    task: str
    title: str
    short_title: str
    """Only what sets it apart from the task's other comparisons."""
    rows: pd.DataFrame
    """Its `ok` rows."""
    layout: Layout
    measures: dict[str, Measure]
    """The measures that any of its rows has, in the order of its table."""

    @cached_property
    def measure(self) -> Measure:
        """The measure that ranks: the one that the run asked for, or else the task's own."""
        own = next(x for x in self.layout.measures if x.name == self.layout.ranks_by)
        return self.measures.get(self.rows["rank_by"].max(), own)

    @cached_property
    def quality(self) -> Measure:
        """The measure that ranks or, if that is a time, the first one that judges the result."""
        candidates = [self.measure, *self.measures.values()]
        judges = (x for x in candidates if x.better and x.kind != "seconds")
        return next(judges, self.measure)

    @cached_property
    def _cases(self) -> dict[str, pd.DataFrame]:
        """For each rival, its numbers by seed and image. Repeats of one case count once."""
        numbers = self.rows.groupby(["label", "seed", "image"]).mean(numeric_only=True)
        return {label: numbers.loc[label] for label in self.rows["label"].unique()}

    def estimate(self, label: str, column: str) -> Estimate:
        """A rival's mean in a column, with its interval."""
        return estimate(self._cases[label][column])

    def difference(self, label: str, other: str) -> Estimate:
        """The paired difference between two rivals, in the measure that ranks."""
        name = self.measure.name
        return paired(self._cases[label][name], self._cases[other][name])

    @cached_property
    def n_cases(self) -> int:
        return len(self.rows[["seed", "image"]].drop_duplicates())

    @cached_property
    def floor(self) -> float:
        """Errors below this are only the rounding of the data."""
        return rounding_floor(self.rows).max()

    def is_complete(self, label: str) -> bool:
        """Whether the rival has the measure that ranks in every case."""
        return self._cases[label][self.measure.name].count() == self.n_cases

    @cached_property
    def ranking(self) -> list[str]:
        """Best first. A rival that lacks some cases goes last, since its mean is not comparable."""

        def place(label: str) -> tuple[bool, float]:
            cost = self.measure.sign * self.estimate(label, self.measure.name).mean
            return not self.is_complete(label), math.inf if math.isnan(cost) else cost

        return sorted(self._cases, key=place)

    def beats(self, label: str, other: str) -> bool:
        """Whether `label` is better than `other` by more than the noise."""
        measure = self.measure
        if measure.kind == "seconds":  # timing noise is a factor, and not a sum
            gap = paired(*(np.log(self._cases[x][measure.name]) for x in (label, other)))
            return gap.sign == -measure.sign
        if measure.kind == "error" and self.estimate(other, measure.name).mean < self.floor:
            return False
        gap = self.difference(label, other)
        if (
            measure.kind == "score"
            and gap.count < SIGN_TEST
            and gap.margin < ROUNDING * abs(gap.mean)
        ):
            # Scores that count things can differ by the same amount a few times by chance.
            return not self.estimate(label, measure.name).margin and gap.sign == -measure.sign
        is_real = abs(gap.mean) > ROUNDING * abs(self.estimate(label, measure.name).mean)
        return is_real and gap.sign == -measure.sign

    @cached_property
    def contenders(self) -> list[str]:
        """The ranking, without the rivals that the measure does not apply to at all."""
        return [x for x in self.ranking if self.estimate(x, self.measure.name).count]

    @cached_property
    def leaders(self) -> list[str]:
        """The best rival, and all that it does not clearly beat."""
        best, *rest = self.contenders
        return [best, *(label for label in rest if not self.beats(best, label))]


def _as_run(settings: dict[str, Any], rows: pd.DataFrame, layout: Layout) -> dict[str, Any]:
    """The settings, with the sizes that the data really had, which can be smaller."""
    found = {
        name: int(rows[column].min())
        for name, column in layout.sizes.items()
        if name in settings and column in rows and rows[column].notna().any()
    }
    shape = signal_shape(rows.iloc[-1])
    if len(shape) == 2:
        return settings | found | {"patch": "x".join(map(str, shape))}
    settings = {name: value for name, value in settings.items() if name != "patch"}
    return {"n_features": shape[0]} | settings | found


def signal_shape(row: pd.Series) -> tuple[int, ...]:
    """(height, width) for patches, or (length,) for plain vectors."""
    if row["signal_shape"]:
        return tuple(map(int, row["signal_shape"].split("x")))
    # The column is empty in stored rows of version 0.1.0, where only the sizes can tell.
    patch = tuple(map(int, json.loads(row["settings"])["patch"].split("x")))
    other = row["n_features"] > 0 and row["n_features"] != math.prod(patch)
    return (int(row["n_features"]),) if other else patch


def comparisons(table: pd.DataFrame, catalogue: Catalogue) -> list[Comparison]:
    """The comparisons in a `labelled` table, in the order that they ran."""
    found = []
    for task, rows in table[table["status"] == "ok"].groupby("task", sort=False):
        layout, measures = catalogue.layout(str(task)), catalogue.measures(str(task), table)
        differences = varying(rows["settings"].unique())
        several = {name for name in ("table", "dataset", "precision") if rows[name].nunique() > 1}
        for (_, name, dataset, settings, precision), members in rows.groupby(GROUP, sort=False):
            parts = {"table": name, "dataset": dataset, "precision": precision}
            # A dataset's own parameters tell it apart only from itself with others.
            own = varying(rows[rows["dataset"] == dataset]["settings"].unique())[settings]
            apart = {
                key: value
                for key, value in differences[settings].items()
                if key in own or not key.startswith(f"{dataset}.")
            }
            short = [*(text for part, text in parts.items() if part in several), show(apart)]
            full = [name, dataset, precision, show(_as_run(json.loads(settings), members, layout))]
            title = f"{task}: {', '.join(filter(None, full))}"
            present = {
                x: measures[x] for x in measures if x in members and members[x].notna().any()
            }
            short_title = ", ".join(filter(None, short))
            found.append(Comparison(str(task), title, short_title, members, layout, present))
    return found


def problems(table: pd.DataFrame) -> pd.DataFrame:
    """The cases that did not end well, counted by cause, with failures first."""
    rows = table[table["status"] != "ok"]
    counted = rows.groupby(["status", "reason"], as_index=False).agg(
        algorithms=("label", lambda labels: ", ".join(dict.fromkeys(labels))),
        cases=("label", "size"),
    )
    counted = counted.sort_values("status", key=lambda status: status == "skipped", kind="stable")
    return counted[["status", "algorithms", "cases", "reason"]]
