"""Whether a run reproduced the values that a paper published."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from dlbench.core.measures import Measure
from dlbench.store import columns
from dlbench.store.catalogue import Catalogue
from dlbench.store.columns import FAILURES

from . import captions

TOLERANCE = 0.05
"""The relative gap that still reproduces a value, where its measure has no `tolerance`."""
CELL = ["task", "table", "dataset", "settings", "label", "image"]


@dataclass(frozen=True)
class Reproduction:
    holds: bool
    text: str
    furthest: dict[str, pd.Index]
    """For each measure, the rows that make up the cell that is furthest from the paper's."""


def reproduction(table: pd.DataFrame, catalogue: Catalogue) -> Reproduction | None:
    """The verdict on a `labelled` table. None if it has no published values."""
    measures = {
        x.name: x for task in table["task"].unique() for x in catalogue.layout(task).measures
    }
    # A GPU case that was skipped for want of a GPU is no missing cell.
    table = table[(table["device"] == "cpu") | table["status"].isin(["ok", *FAILURES])]
    sentences, furthest, holds = [], {}, True
    for name, measure in measures.items():
        published = columns.published(name)
        if published not in table or (rows := table[table[published].notna()]).empty:
            continue
        cells = rows.groupby(CELL, sort=False)
        means = cells[[name, published]].mean()[cells["status"].agg(lambda x: (x == "ok").all())]
        gaps = means[name] - means[published]
        if measure.tolerance is None:
            gaps /= means[published].abs()
        limit = measure.tolerance or TOLERANCE
        close = int((gaps.abs() <= limit).sum())
        holds &= close == cells.ngroups
        share = f"All {close}" if close == cells.ngroups else f"{close} of the {cells.ngroups}"
        within = _size(measure, limit)
        sentences.append(f"{share} published values of {measure.heading} are within {within}.")
        if lacking := cells.ngroups - gaps.count():
            sentences.append(f"{lacking} of them have no result here.")
        if gaps.count():
            key = gaps.abs().idxmax()
            furthest[name] = cells.get_group(key).index
            side = "above" if gaps[key] > 0 else "below"
            where = _place(rows.loc[furthest[name][0]], catalogue)
            sentences.append(f"The furthest, {where}, is {_size(measure, abs(gaps[key]))} {side}.")
    if not sentences:
        return None
    opening = "The paper reproduced." if holds else "The paper did not reproduce."
    return Reproduction(holds, " ".join([opening, *sentences]), furthest)


def _size(measure: Measure, gap: float) -> str:
    return f"{gap:.1%}" if measure.tolerance is None else f"{gap:.2g}"


def _place(row: pd.Series, catalogue: Catalogue) -> str:
    layout = catalogue.layout(row["task"])
    settings = captions.terms(layout, {name: float(row[name]) for name in layout.columns})
    return f"{row['label']} ({', '.join(filter(None, [row['table'], row['image'], settings]))})"
