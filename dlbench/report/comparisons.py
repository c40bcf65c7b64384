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
from dlbench.kernels.arrays import Array
from dlbench.store.catalogue import Catalogue
from dlbench.store.columns import FAILURES

from .labels import GROUP, varying
from .statistics import LEVEL, Estimate, estimate

ROUNDING = 1e-6
"""A relative difference below this is rounding, however consistent it is."""
PARTS = "table", "dataset", "precision"
"""What tells a task's comparisons apart, besides their settings."""


def rounding_floor(rows: pd.DataFrame) -> pd.Series:
    """For each row, the RMSE below which an error is only the rounding of its data."""
    epsilon = np.where(rows["dtype"] == "float64", np.finfo(float).eps, np.finfo(np.float32).eps)
    return (4 * epsilon * rows["data_rms"]).fillna(0).clip(lower=1e-300)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Rivals on one problem."""

    task: str
    apart: dict[str, Any]
    """What sets it apart from the task's other comparisons: its table, data or settings."""
    rows: pd.DataFrame
    """Its `ok` rows."""
    failed: list[str]
    """The rivals with a case that failed."""
    layout: Layout
    measures: dict[str, Measure]
    """The measures that any of its rows has, in the order of its table."""

    def value(self, column: str) -> Any:
        """The value of a column in which all its rows agree."""
        return self.rows[column].iloc[0]

    @cached_property
    def asked(self) -> dict[str, Any]:
        """Its settings, and the parameters of its dataset."""
        return json.loads(self.value("settings"))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The same, with the sizes that the data really had, which can be smaller."""
        found = {
            name: int(self.rows[column].min())
            for name, column in self.layout.sizes.items()
            if name in self.asked and column in self.rows and self.rows[column].notna().any()
        }
        shape = signal_shape(self.rows.iloc[-1])
        if len(shape) > 1 or self.asked.get("patch") == str(shape[0]):
            return self.asked | found | {"patch": "x".join(map(str, shape))}
        settings = {name: value for name, value in self.asked.items() if name != "patch"}
        return {"n_features": shape[0]} | settings | found

    @property
    def title(self) -> str:
        parts = [*map(self.value, PARTS), show(self.settings)]
        return f"{self.task}: {', '.join(filter(None, parts))}"

    def labels_where(self, chosen: pd.Series) -> list[str]:
        """The rivals that have any of the chosen rows."""
        return list(self.rows["label"][chosen].unique())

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
    def _cases(self) -> dict[str, dict[str, Array]]:
        """For each rival and measure, one value a case, or NaN. Repeats of a case count once."""
        names = list(dict.fromkeys([*self.measures, self.measure.name, "n_atoms"]))
        numbers = self.rows.groupby(["label", "seed", "image"])[names].mean()
        labels = sorted(self.rows["label"].unique())
        wide = numbers.unstack("label").to_numpy(float).reshape(-1, len(names), len(labels))
        return {
            label: dict(zip(names, wide[..., labels.index(label)].T, strict=True))
            for label in self.rows["label"].unique()
        }

    def estimate(self, label: str, column: str) -> Estimate:
        """A rival's mean in a column, with its interval."""
        return estimate(self._cases[label].get(column, np.empty(0)))

    def difference(self, label: str, other: str) -> Estimate:
        """The paired difference between two rivals, in the measure that ranks."""
        first, second = (self._cases[x][self.measure.name] for x in (label, other))
        with np.errstate(invalid="ignore"):  # two infinite scores
            return estimate(first - second)

    def tested(self, label: str, other: str) -> Estimate:
        """The difference that is tested. Timing noise is a factor, so for times it is of logs."""
        if self.measure.kind != "seconds":
            return self.difference(label, other)
        first, second = (self._cases[x][self.measure.name].clip(1e-12) for x in (label, other))
        return estimate(np.log(first / second))

    @cached_property
    def n_cases(self) -> int:
        return len(self.rows[["seed", "image"]].drop_duplicates())

    @cached_property
    def floor(self) -> float:
        """Errors below this are only the rounding of the data."""
        return rounding_floor(self.rows).max()

    def is_complete(self, label: str) -> bool:
        """Whether the rival has the measure that ranks in every case."""
        return self.estimate(label, self.measure.name).count == self.n_cases

    @cached_property
    def ranking(self) -> list[str]:
        """Best first. A rival that lacks some cases goes last, since its mean is not comparable."""

        def place(label: str) -> tuple[bool, float]:
            cost = self.measure.sign * self.estimate(label, self.measure.name).mean
            return not self.is_complete(label), math.inf if math.isnan(cost) else cost

        return sorted(self._cases, key=place)

    def p_value(self, label: str, other: str) -> float:
        """The paired, two-sided test that two rivals are equal in the measure that ranks."""
        measure, gap = self.measure, self.tested(label, other)
        if measure.kind == "seconds":
            return gap.p_value
        own, theirs = (self.estimate(x, measure.name) for x in (label, other))
        if measure.kind == "error" and max(own.mean, theirs.mean) < self.floor:
            return 1.0
        if not abs(gap.mean) > ROUNDING * abs(own.mean):
            return 1.0
        is_constant = gap.error < ROUNDING * abs(gap.mean)
        if is_constant and measure.kind == "score" and own.error > ROUNDING * abs(gap.mean):
            # Scores that count things can differ by the same amount a few times by chance.
            return 2.0 ** (1 - gap.count)  # the sign test
        return gap.p_value

    def p_better(self, label: str, other: str) -> float:
        """That p-value if `label` is the better of the two, and otherwise 1."""
        is_better = self.measure.sign * self.tested(label, other).mean < 0
        return self.p_value(label, other) if is_better else 1.0

    @cached_property
    def contenders(self) -> list[str]:
        """The ranking, without the rivals that the measure does not apply to at all."""
        return [x for x in self.ranking if self.estimate(x, self.measure.name).count]

    @cached_property
    def leaders(self) -> list[str]:
        """The best rival, and all that it does not clearly beat."""
        best, *rest = self.contenders
        return [best, *(label for label in rest if self.p_better(best, label) >= LEVEL)]


def signal_shape(row: pd.Series) -> tuple[int, ...]:
    """The sides of a patch, or (length,) for plain vectors."""
    if row["signal_shape"]:
        return tuple(map(int, row["signal_shape"].split("x")))
    # The column is empty in stored rows of version 0.1.0, where only the sizes can tell.
    patch = tuple(map(int, json.loads(row["settings"])["patch"].split("x")))
    other = row["n_features"] > 0 and row["n_features"] != math.prod(patch)
    return (int(row["n_features"]),) if other else patch


def comparisons(table: pd.DataFrame, catalogue: Catalogue) -> list[Comparison]:
    """The comparisons in a `labelled` table, in the order that they ran."""
    found = []
    failures = table[table["status"].isin(FAILURES)].groupby(GROUP)["label"].unique().to_dict()
    for task, rows in table[table["status"] == "ok"].groupby("task", sort=False):
        layout, measures = catalogue.layout(str(task)), catalogue.measures(str(task), table)
        differences = varying(rows["settings"].unique())
        several = [name for name in PARTS if rows[name].nunique() > 1]
        for key, members in rows.groupby(GROUP, sort=False):
            dataset, settings = members["dataset"].iloc[0], members["settings"].iloc[0]
            # A dataset's own parameters tell it apart only from itself with others.
            own = varying(rows[rows["dataset"] == dataset]["settings"].unique())[settings]
            apart = {name: members[name].iloc[0] for name in several} | {
                name: value
                for name, value in differences[settings].items()
                if name in own or not name.startswith(f"{dataset}.")
            }
            present = {
                x: measures[x] for x in measures if x in members and members[x].notna().any()
            }
            failed = list(failures.get(key, []))
            found.append(Comparison(str(task), apart, members, failed, layout, present))
    return _without_repeats(found)


def _without_repeats(found: list[Comparison]) -> list[Comparison]:
    """Sizes past what the data has all give one and the same comparison, which counts once."""
    distinct: dict[str, Comparison] = {}
    for each in found:
        sizes = {name: each.settings.get(name) for name in each.layout.sizes}
        parts = [each.task, *map(each.value, PARTS), each.asked | sizes, each.n_cases]
        key = json.dumps([*parts, sorted(each.ranking), each.failed], sort_keys=True)
        distinct.setdefault(key, each)
    return list(distinct.values())


def problems(table: pd.DataFrame) -> pd.DataFrame:
    """The cases that did not end well, counted by cause, with failures first."""
    rows = table[table["status"] != "ok"]
    counted = rows.groupby(["status", "reason"], as_index=False).agg(
        algorithms=("label", lambda labels: ", ".join(dict.fromkeys(labels))),
        cases=("label", "size"),
    )
    counted = counted.sort_values("status", key=lambda status: status == "skipped", kind="stable")
    return counted[["status", "algorithms", "cases", "reason"]]
