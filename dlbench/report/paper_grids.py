"""Results laid out as a paper lays them out, beside the published values."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from dlbench.core.layout import Layout
from dlbench.core.measures import Measure
from dlbench.core.parameters import show
from dlbench.store import columns
from dlbench.store.catalogue import Catalogue

from . import captions
from .labels import varying
from .tables import Cell, Table


def in_grid(rows: pd.DataFrame, catalogue: Catalogue) -> pd.Series:
    """Which rows belong to a named table, of a task that declares a grid."""
    tasks = [name for name, layout in catalogue.tasks.items() if layout.grid]
    return rows["task"].isin(tasks) & (rows["table"] != "")


def _along(rows: pd.DataFrame, axis: str) -> pd.Series:
    """Each row's value of a setting, or its "algorithm" or its "image"."""
    if axis in ("algorithm", "image"):
        return rows["label" if axis == "algorithm" else axis].rename(axis)
    values = {text: json.loads(text).get(axis, False) for text in rows["settings"].unique()}
    return rows["settings"].map(values).rename(axis)


def _alike(rows: pd.DataFrame, axes: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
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


def grids(
    table: pd.DataFrame, catalogue: Catalogue, furthest: Mapping[str, pd.Index] | None = None
) -> Iterator[Table]:
    """The grids of a `labelled` table. The cells that the `furthest` rows make up are marked."""
    chosen = table[in_grid(table, catalogue) & (table["status"] == "ok")]
    for task, members in chosen.groupby("task", sort=False):
        layout, measures = catalogue.layout(str(task)), catalogue.measures(str(task))
        grid = layout.grid
        assert grid is not None
        for title, rows in _alike(members, [*grid.rows, grid.columns]):
            for name in grid.measures:
                marked = rows.index.isin((furthest or {}).get(name, []))
                yield _table(title, rows.assign(is_marked=marked), layout, measures[name])


def _table(title: str, rows: pd.DataFrame, layout: Layout, measure: Measure) -> Table:
    grid = layout.grid
    assert grid is not None
    across, published = _along(rows, grid.columns), columns.published(measure.name)
    compared, form = rows[published].notna().any(), grid.measures[measure.name]
    body, levels = [], [_along(rows, axis) for axis in grid.rows]
    # Rivals are ranked along whichever axis holds them.
    terms = [axis for axis in [*levels, across] if axis.name != "algorithm"]
    costs = measure.sign * rows.groupby([*levels, across])[measure.name].transform("mean")
    is_best = (costs == costs.groupby(terms).transform("min")) & ~rows["on_grid"]
    rows = rows.assign(is_best=is_best & (rows["label"].nunique() > 1) & bool(measure.better))
    for key, line in rows.groupby(levels, sort=False):
        cells = line.groupby(across)[[measure.name, published, "is_best", "is_marked"]].mean()
        means = list(cells.reindex(across.unique()).itertuples(index=False))
        kinds = {"ours": [_value(x, measure, form, best == 1) for x, _, best, _ in means]}
        if cells[published].notna().any():
            kinds["paper"] = [_value(x, measure, form) for _, x, _, _ in means]
            kinds["diff."] = [_gap(x, y, measure, form, mark > 0) for x, y, _, mark in means]
        heads = [Cell(_heading(part)) for part in key]
        for kind, values in kinds.items():
            body.append([*heads, Cell(kind), *values] if compared else [*heads, *values])
            heads = [Cell("")] * len(heads)
    keys = [*(captions.setting_label(layout, x) for x in grid.rows), *([""] if compared else [])]
    seeds = rows["seed"].nunique()
    notes = [f"Means over {seeds} seeds." if seeds > 1 else "One seed."]
    if compared:
        notes.append("Below each of ours are the published value, and how far ours is from it.")
    if rows["is_marked"].any():
        notes.append("! marks the cell that is furthest from the paper.")
    return Table(
        f"{title}: {measure.heading}",
        [*keys, *map(_heading, across.unique().tolist())],
        body,
        " ".join(notes),
        sortable=False,
        about=f"{captions.capitalised(measure.heading)} in {rows['task'].iloc[0]}: {title}.",
        name=f"{title} {measure.name}",
        keys=len(keys),
    )


def _heading(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _value(value: float, measure: Measure, form: str, bold: bool = False) -> Cell:
    """The value with the paper's digits, unless it is an error of quite another scale."""
    suits = 0.001 <= value < 1 if measure.kind == "error" else not math.isnan(value)
    return Cell(format(value, form) if suits else measure.text(value), value, bold)


def _gap(ours: float, theirs: float, measure: Measure, form: str, marked: bool) -> Cell:
    gap, form = (ours / theirs - 1, ".1%") if measure.kind == "error" else (ours - theirs, form)
    text = "" if math.isnan(gap) else format(gap, f"+{form}")
    return Cell(f"! {text}" if marked else text, gap, marked=marked)
