"""The table of one comparison, and the parts of it that other tables of rivals share."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pandas as pd

from dlbench.core.measures import TIME, Measure

from . import captions
from .comparisons import PARTS, Comparison
from .digits import Scale
from .tables import Cell, Table, from_columns

KINDS = ["seconds", "error", "score", "size"]
"""The kinds of measure, in the order that they keep their columns on a narrow page."""
GRID_NOTE = "One of several settings of its algorithm, so it is never named the best."


def ranking(comparison: Comparison, full: bool, chosen: Sequence[str] = ()) -> Table:
    """One row a rival. The `full` form has every measure and interval, and paired differences.

    With `chosen` measures, it has just those.
    """
    main, labels = comparison.measure, comparison.ranking
    shown = [comparison.measures[name] for name in chosen if name in comparison.measures]
    if not chosen:
        shown = [
            measure
            for measure in comparison.measures.values()
            if measure == main or (measure != TIME and (full or measure.in_terminal))
        ]
    names, notes = name_cells([comparison], labels)
    header, columns, meanings = ["algorithm"], [names], {}

    def add(heading: str, meaning: str, cells: list[Cell]) -> None:
        header.append(heading)
        columns.append(cells)
        meanings[heading] = meaning

    for measure in shown or [main]:
        scale = Scale.of(measure, [comparison.estimate(x, measure.name) for x in labels])
        with_intervals = full or bool(chosen) or measure == main
        add(scale.heading(), explained(measure), column(comparison, labels, scale, with_intervals))
    baseline, times = comparison.rows["baseline"].max(), [x for x in shown if x.kind == "seconds"]
    if times and baseline in labels and not chosen:
        timed = times[0] if comparison.estimate(baseline, times[0].name).count else TIME
        unit = comparison.estimate(baseline, timed.name).mean
        ratios = [comparison.estimate(x, timed.name).mean / unit for x in labels]
        cells = [Cell("" if math.isnan(x) else f"{x:.1f}", x) for x in ratios]
        add(f"time / {baseline}", f"{timed.meaning} Here, over that of {baseline}.", cells)
    if full and not chosen and len(labels) > 1:
        gaps = [comparison.difference(label, labels[0]) for label in labels[1:]]
        scale = Scale.of(main, gaps)
        cells = [Cell("", 0), *(Cell(scale.text(x.mean, x.margin), x.mean) for x in gaps)]
        meaning = "The paired difference from the first row. Its interval is for that pair alone."
        add(scale.heading(f"{main.heading} - best"), meaning, cells)
    spare = [(KINDS.index(x.kind), place) for place, x in enumerate(shown, 1) if x != main]
    return Table(
        comparison.title,
        header,
        from_columns(columns),
        f"{captions.means([comparison])} {notes}".strip(),
        about=f"The algorithms, ranked by {main.heading}. {captions.setup([comparison])}",
        name=" ".join([comparison.task, *named(comparison.apart)]),
        meanings=meanings,
        spare=() if chosen else tuple(place for _, place in sorted(spare)),
    )


def named(apart: dict[str, object]) -> list[str]:
    """What sets a comparison apart, as words for the name of a file."""
    return [str(v) if k in PARTS else f"{k} {captions.value_text(v)}" for k, v in apart.items()]


def explained(measure: Measure) -> str:
    better = f"{measure.better.capitalize()} is better." if measure.better else ""
    return f"{measure.meaning} {better}".strip()


def column(
    comparison: Comparison, labels: Sequence[str], scale: Scale, with_intervals: bool = True
) -> list[Cell]:
    """These rivals' means in one measure. The best is bold, unless it was picked from a grid."""
    measure = scale.measure
    found = {x: comparison.estimate(x, measure.name) for x in comparison.ranking}
    costs = {x: measure.sign * y.mean for x, y in found.items() if y.count == comparison.n_cases}
    best = {label for label, cost in costs.items() if cost == min(costs.values())}
    if not measure.better or len(best) == len(costs):
        best = set()
    best -= set(comparison.labels_where(comparison.rows["on_grid"]))
    return [
        Cell(scale.text(x.mean, x.margin if with_intervals else math.nan), x.mean, label in best)
        if (x := found.get(label))
        else Cell("", math.nan)
        for label in labels
    ]


def name_cells(group: Sequence[Comparison], labels: Sequence[str]) -> tuple[list[Cell], str]:
    """The rivals' names with their marks, and the notes that explain those."""
    rows = pd.concat([each.rows for each in group])
    lacking = [x for each in group for x in each.ranking if not each.is_complete(x)]
    marks = {
        "*": (rows["stopped_by_budget"], captions.stops(rows)),
        "†": (rows["label"].isin(lacking), "Lacks some cases, so its means are not comparable."),
        "‡": (rows["tuned_on_data"], "Its defaults were tuned on this data, or on some of it."),
        "§": (rows["on_grid"], GRID_NOTE),
        "¶": (rows["tuned"] != "", "Its parameters were chosen on validation data."),
    }
    marked = {mark: set(rows["label"][chosen]) for mark, (chosen, _) in marks.items()}
    algorithms = dict(zip(rows["label"], rows["algorithm"], strict=True))
    cells = [
        Cell(
            f"{label} {''.join(mark for mark in marks if label in marked[mark])}".strip(),
            algorithm=algorithms[label],
        )
        for label in labels
    ]
    return cells, " ".join(f"{mark} {note}" for mark, (_, note) in marks.items() if marked[mark])
