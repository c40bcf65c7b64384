"""Tables as cells of text, which the terminal, the page and the exports all draw from."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from dlbench.core.measures import TIME, Measure

from .comparisons import Comparison
from .statistics import Estimate


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None
    """The number to sort by."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    caption: str = ""
    sortable: bool = True

    def texts(self) -> list[list[str]]:
        return [self.header, *([cell.text for cell in row] for row in self.rows)]

    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [any(row[i].order is not None for row in self.rows) for i in range(len(self.header))]


def ranking(comparison: Comparison, full: bool) -> Table:
    """One row a rival. The `full` form has every measure and interval, and paired differences."""
    rows, main = comparison.rows, comparison.measure
    shown = [
        measure
        for measure in comparison.measures.values()
        if measure == main or (measure != TIME and (full or measure.in_terminal))
    ]
    header, body = ["algorithm", *(measure.heading for measure in shown)], []
    best, baseline = comparison.ranking[0], rows["baseline"].max()
    times = [measure.name for measure in shown if measure.kind == "seconds"]
    if has_baseline := bool(times) and baseline in comparison.ranking:
        header.append(f"time / {baseline}")
    if full:
        header.append(f"{main.heading} - best")
    flagged = {
        "*": set(rows[rows["stopped_by_budget"]]["label"]),
        "†": {label for label in comparison.ranking if not comparison.is_complete(label)},
        "‡": set(rows[rows["tuned_on_data"]]["label"]),
    }
    for label in comparison.ranking:
        marks = "".join(mark for mark, labels in flagged.items() if label in labels)
        cells = [Cell(f"{label} {marks}".strip())]
        for measure in shown:
            found = comparison.estimate(label, measure.name)
            with_interval = measure == main or (full and measure.kind != "size")
            cells.append(_cell(found, measure, found.mean, with_interval))
        if has_baseline:
            own, other = (comparison.estimate(x, times[0]).mean for x in (label, baseline))
            cells.append(Cell(f"{own / other:.1f}", own / other))
        if full:
            gap, level = comparison.difference(label, best), comparison.estimate(best, main.name)
            cells.append(Cell("", gap.mean) if label == best else _cell(gap, main, level.mean))
        body.append(cells)
    notes = []
    if comparison.n_cases > 1:
        notes.append(f"Means of {comparison.n_cases} cases; ± is half a 95% interval.")
    meanings = {
        "*": _stops(rows),
        "†": "Lacks some cases, so its means are not comparable.",
        "‡": "Its defaults were tuned on this data, or on some of it.",
    }
    notes += [f"{mark} {meanings[mark]}" for mark, labels in flagged.items() if labels]
    return Table(comparison.title, header, body, " ".join(notes))


def _cell(found: Estimate, measure: Measure, level: float, with_interval: bool = True) -> Cell:
    """A mean and its interval, written with the digits of a value at `level`."""
    text = measure.text(found.mean, beside=level)
    if with_interval and found.margin >= 0:
        text += f" ± {measure.text(found.margin, beside=level)}"
    return Cell(text, found.mean)


def _stops(rows: pd.DataFrame) -> str:
    """What the time budget stopped, for whom, and in how many cases."""
    stopped: dict[str, list[str]] = {}
    for label, cases in rows.groupby("label", sort=False):
        budget, external = cases["budget"].max(), cases["stopped"].str.contains("external")
        own = cases["stopped_by_budget"] & (cases["stopped"] != "external")
        for what, count in (
            (f"The time budget of {budget:g} s stopped", own.sum()),
            (f"Half of the budget, {budget / 2:g} s, stopped the external half of", external.sum()),
        ):
            if count:
                stopped.setdefault(what, []).append(f"{label} in {count} of {len(cases)} cases")
    return " ".join(f"{what} {', '.join(whom)}." for what, whom in stopped.items())


def plain(title: str, frame: pd.DataFrame) -> Table:
    rows = [[Cell(str(value)) for value in row] for row in frame.itertuples(index=False)]
    return Table(title, list(frame.columns), rows)


def glossary(comparisons: list[Comparison]) -> Table:
    """What each measure in these comparisons means."""
    measures = {x: None for each in comparisons for x in each.measures.values() if x.meaning}
    rows = [[Cell(x.heading), Cell(x.meaning), Cell(x.better or "")] for x in measures]
    return Table("What the columns mean", ["column", "meaning", "better"], rows, sortable=False)
