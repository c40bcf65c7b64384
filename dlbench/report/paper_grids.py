"""Results laid out as a paper lays them out, beside the published values."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from dlbench.core.figures import Grid
from dlbench.core.measures import Measure
from dlbench.core.parameters import show
from dlbench.store import columns
from dlbench.store.catalogue import Catalogue

from .labels import varying
from .tables import Cell, Table


def in_grid(rows: pd.DataFrame, catalogue: Catalogue) -> pd.Series:
    """Which rows belong to a named table, of a task that declares a grid."""
    tasks = [name for name, layout in catalogue.tasks.items() if layout.grid]
    return rows["task"].isin(tasks) & (rows["table"] != "")


def along(rows: pd.DataFrame, axis: str) -> pd.Series:
    """Each row's value of a setting, or its "algorithm" or its "image"."""
    if axis in ("algorithm", "image"):
        return rows["label" if axis == "algorithm" else axis].rename(axis)
    values = {text: json.loads(text).get(axis, False) for text in rows["settings"].unique()}
    return rows["settings"].map(values).rename(axis)


def sweeps(rows: pd.DataFrame, axes: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Split one task's rows into titled sets whose settings differ only along `axes`."""
    rest = {
        text: json.dumps({k: v for k, v in json.loads(text).items() if k not in axes})
        for text in rows["settings"].unique()
    }
    differences = varying(rest.values())
    keys = ["table", "dataset", "precision", rows["settings"].map(rest)]
    for (name, dataset, precision, settings), found in rows.groupby(keys, sort=False):
        yield (
            ", ".join(filter(None, [name, dataset, precision, show(differences[settings])])),
            found,
        )


def grids(table: pd.DataFrame, catalogue: Catalogue) -> Iterator[Table]:
    chosen = table[in_grid(table, catalogue) & (table["status"] == "ok")]
    for task, members in chosen.groupby("task", sort=False):
        grid, measures = catalogue.layout(str(task)).grid, catalogue.measures(str(task))
        assert grid is not None
        for title, rows in sweeps(members, [*grid.rows, grid.columns]):
            for name in grid.measures:
                yield _table(title, rows, grid, measures[name])


def _table(title: str, rows: pd.DataFrame, grid: Grid, measure: Measure) -> Table:
    across, published = along(rows, grid.columns), columns.published(measure.name)
    compared, form = rows[published].notna().any(), grid.measures[measure.name]
    body = []
    for key, line in rows.groupby([along(rows, axis) for axis in grid.rows], sort=False):
        means = line.groupby(across)[[measure.name, published]].mean().reindex(across.unique())
        kinds = {"ours": [_value(value, measure, form) for value in means[measure.name]]}
        if means[published].notna().any():
            kinds["paper"] = [_value(value, measure, form) for value in means[published]]
            kinds["diff."] = [_gap(a, b, measure, form) for a, b in means.itertuples(index=False)]
        heads = [Cell(_heading(part)) for part in key]
        for kind, cells in kinds.items():
            body.append([*heads, Cell(kind), *cells] if compared else [*heads, *cells])
            heads = [Cell("")] * len(heads)
    header = [*grid.rows, *([""] if compared else []), *map(_heading, across.unique().tolist())]
    seeds = rows["seed"].nunique()
    caption = f"Means of {seeds} seeds." if seeds > 1 else "One seed."
    return Table(f"{title}: {measure.heading}", header, body, caption, sortable=False)


def _heading(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _value(value: float, measure: Measure, form: str) -> Cell:
    """The value with the paper's digits, unless it is an error of quite another scale."""
    suits = 0.001 <= value < 1 if measure.kind == "error" else not math.isnan(value)
    return Cell(format(value, form) if suits else measure.text(value), value)


def _gap(ours: float, theirs: float, measure: Measure, form: str) -> Cell:
    gap, form = (ours / theirs - 1, ".1%") if measure.kind == "error" else (ours - theirs, form)
    return Cell("" if math.isnan(gap) else format(gap, f"+{form}"), gap)
