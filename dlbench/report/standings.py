"""One table that ranks the algorithms across all tasks."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pandas as pd

from .comparisons import Comparison
from .tables import Cell, Table


def _places(comparison: Comparison) -> pd.Series:
    """Each rival's place, from 1. Ties share theirs, and all that lack a result are last."""
    measure, on_grid = comparison.measure, comparison.labels_where(comparison.rows["on_grid"])
    costs = dict.fromkeys(comparison.failed, math.inf) | {
        x: measure.sign * comparison.estimate(x, measure.name).mean
        if comparison.is_complete(x)
        else math.inf
        for x in comparison.contenders
    }
    return pd.Series({x: cost for x, cost in costs.items() if x not in on_grid}, dtype=float).rank()


def standings(group: Sequence[Comparison]) -> Table | None:
    """Algorithms by tasks. None unless two tasks or more had rivals."""
    found = [
        (each.task, label, place, (len(places) - place) / (len(places) - 1))
        for each in group
        if len(places := _places(each)) > 1
        for label, place in places.items()
    ]
    frame = pd.DataFrame(found, columns=["task", "label", "place", "share"])
    if len(tasks := list(frame["task"].unique())) < 2:
        return None
    means = frame.groupby(["label", "task"]).mean()
    places, shares = means["place"].unstack()[tasks], means["share"].unstack().mean(axis=1)
    counts = places.count(axis=1)
    algorithms = {x: y for each in group for x, y in each.rows[["label", "algorithm"]].to_numpy()}
    rows = [
        [
            Cell(label, algorithm=algorithms.get(label, "")),
            Cell(f"{100 * shares[label]:.0f}", shares[label]),
            Cell(str(counts[label]), counts[label]),
            *(
                Cell("" if math.isnan(x) else f"{x:.3g}", x, x == places[task].min())
                for task, x in places.loc[label].items()
            ),
        ]
        for label in sorted(shares.index, key=lambda x: (2 * counts[x] < counts.max(), -shares[x]))
    ]
    meanings = {
        "rivals outranked (%)": "The share of its rivals that it is ahead of, averaged over tasks.",
        "tasks": "How many tasks it took part in.",
    } | {task: f"Its place in {task}, averaged over that task's settings." for task in tasks}
    caption = (
        "A task's column has each algorithm's place by that task's own measure, whether or not the "
        "gaps are significant. A failure is a last place. Algorithms in fewer than half as many "
        "tasks as the most come last, and those on a plain grid are left out."
    )
    about = "The algorithms across all tasks."
    header = ["algorithm", *meanings]
    return Table(
        "All tasks", header, rows, caption, about=about, name="overview", meanings=meanings
    )
