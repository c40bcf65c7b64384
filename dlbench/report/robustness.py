"""Algorithms against datasets, for runs on several: which data breaks which algorithm."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from dlbench.core.measures import Measure
from dlbench.store.catalogue import Catalogue

from .comparisons import rounding_floor
from .labels import varying
from .tables import Cell, Table

LEAST_DATASETS = 3
BROKEN = 1.5
"""An error this many times the best on the same data is marked."""
IMPRECISE = 1.1
"""So is an error that is this many times higher in float32 than in float64."""


@dataclass(frozen=True)
class Robustness:
    task: str
    title: str
    ratios: pd.DataFrame
    """Algorithms by datasets. A cell is NaN where some case gave no result."""
    gaps: pd.DataFrame
    """The status that says why."""
    limit: float
    caption: str

    def text(self, label: str, dataset: str) -> str:
        ratio = self.ratios.at[label, dataset]
        if math.isnan(ratio):
            return self.gaps.at[label, dataset]
        digits = f"{ratio:.2f}" if ratio < 100 else f"{ratio:.3g}"
        return f"{digits} !" if ratio > self.limit else digits

    def table(self) -> Table:
        rows = [
            [Cell(str(label)), *(Cell(self.text(str(label), x), line[x]) for x in line.index)]
            for label, line in self.ratios.iterrows()
        ]
        return Table(
            self.title, ["algorithm", *self.ratios.columns], rows, self.caption, name=self.title
        )


def robustness(table: pd.DataFrame, catalogue: Catalogue) -> Iterator[Robustness]:
    """For each set of `labelled` rows that are ranked by error and differ in their dataset."""
    for task, members in table.groupby("task", sort=False):
        error = catalogue.measures(str(task))[catalogue.layout(str(task)).ranks_by]
        if error.kind != "error":
            continue
        members = _with_columns(members)
        differences = varying(members["terms"].unique())
        for (name, terms), rows in members.groupby(["table", "terms"], sort=False):
            if rows[rows["status"] == "ok"]["data"].nunique() >= LEAST_DATASETS:
                parts = [name, *(f"{k}={v}" for k, v in differences[terms].items())]
                title = ", ".join([str(task), *filter(None, parts)])
                yield from _of_rows(str(task), title, rows, error)


def _with_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Split the settings into the task's `terms`, and a name for the `data`."""
    terms, names = {}, {}
    for dataset, texts in rows.groupby("dataset")["settings"].unique().items():
        own = f"{dataset}."
        for text, differs in varying(texts).items():
            settings = json.loads(text).items()
            terms[dataset, text] = json.dumps({k: v for k, v in settings if not k.startswith(own)})
            grid = [f"{k.removeprefix(own)}={v}" for k, v in differs.items() if k.startswith(own)]
            names[dataset, text] = " ".join([str(dataset), *grid])
    keys = list(zip(rows["dataset"], rows["settings"], strict=True))
    return rows.assign(terms=[terms[key] for key in keys], data=[names[key] for key in keys])


def _of_rows(task: str, title: str, rows: pd.DataFrame, error: Measure) -> Iterator[Robustness]:
    ran = rows[rows["label"].isin(rows[rows["status"] == "ok"]["label"])]
    found = {
        str(name): _errors(cases, error.name)
        for name, cases in ran.groupby("precision", sort=False)
    }
    for precision, (errors, gaps) in found.items():
        ratios = errors / errors.min()
        ratios = ratios.loc[ratios.fillna(math.inf).max(axis=1).sort_values(kind="stable").index]
        caption = (
            f"Mean {error.heading} over the lowest on the same data, with the least fragile "
            f"algorithm first. ! marks more than {BROKEN:g}."
        )
        yield Robustness(
            task, f"{title}: error over the best, {precision}", ratios, gaps, BROKEN, caption
        )
    if len(found) == 2:
        # An algorithm with one precision has another label in the other, and so drops out.
        ratios = (found["float32"][0] / found["float64"][0]).dropna(how="all")
        ratios = ratios.reindex(columns=ran["data"].unique())
        gaps = pd.DataFrame("", ratios.index, ratios.columns)
        caption = (
            f"Mean {error.heading} in float32 over that in float64. "
            f"! marks more than {IMPRECISE:g}."
        )
        if len(ratios):
            yield Robustness(
                task, f"{title}: float32 over float64", ratios, gaps, IMPRECISE, caption
            )


def _errors(rows: pd.DataFrame, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mean errors by algorithm and dataset, where every case has one; and otherwise why not."""
    cells, datasets = ["label", "data"], rows["data"].unique()
    rows = rows.assign(error=rows[column].clip(lower=rounding_floor(rows)))
    good = rows[rows["status"] == "ok"].drop_duplicates([*cells, "seed"]).groupby(cells)["error"]
    counts = good.size().unstack()
    errors = good.mean().unstack().where(counts == counts.max()).reindex(columns=datasets)
    gaps = rows[rows["status"] != "ok"].groupby(cells)["status"].first().unstack()
    return errors, gaps.reindex_like(errors).astype(object).fillna("missing")
