"""The table of what tuning chose for each algorithm, in how many trials and at what cost."""

from __future__ import annotations

import json
from collections.abc import Sequence

import pandas as pd

from dlbench.core.measures import TIME

from . import captions
from .comparisons import Comparison
from .digits import Scale
from .statistics import estimate
from .tables import Cell, Table

MEANINGS = {
    "choice": "The parameters that did best on validation data, and were then scored.",
    "trials a seed": "How many settings were tried for each seed.",
    "failed in all": "How many trials gave no result, in all seeds together. trials.csv says why.",
}


def choices(group: Sequence[Comparison]) -> Table | None:
    """The tuning in one task's comparisons. None if there was none."""
    tuned = [
        (each, str(label), seeds.drop_duplicates("seed"))
        for each in group
        for label, seeds in each.rows[each.rows["tuned"] != ""].groupby("label", sort=False)
    ]
    if not tuned:
        return None
    costs = [estimate(seeds["tuning_seconds"]) for *_, seeds in tuned]
    scale, where = Scale.of(TIME, costs), ["where"] if len(group) > 1 else []
    rows = [
        [
            *([Cell(captions.short_title(each))] if where else []),
            Cell(label, algorithm=seeds["algorithm"].iloc[0]),
            Cell(_chosen(seeds["tuned_choice"])),
            *(Cell(f"{x:.0f}", x) for x in (seeds["n_trials"].max(), seeds["failed_trials"].sum())),
            Cell(scale.text(cost.mean), cost.mean),
        ]
        for (each, label, seeds), cost in zip(tuned, costs, strict=True)
    ]
    meanings = MEANINGS | {scale.heading("cost"): "The time of one seed's trials together."}
    header = [*where, "algorithm", *meanings]
    tried: dict[str, dict[str, None]] = {}
    for _, label, seeds in tuned:
        tried.setdefault(_tried(seeds["tuned"].iloc[0]), {})[label] = None
    grids = " ".join(f"For {captions.listing(x)} it tried {grid}." for grid, x in tried.items())
    used = {name for *_, seeds in tuned for name in seeds["tuned_by"] if name}
    by = captions.listing(x.heading for x in [*group[0].measures.values(), TIME] if x.name in used)
    none_failed = not any(seeds["failed_trials"].any() for *_, seeds in tuned)
    return Table(
        f"{group[0].task}: tuning",
        header,
        rows,
        f"{grids} Each seed chose by {by}, on validation data that holds none of its test data.",
        about=f"What tuning chose. {captions.setup(group)}",
        name=f"{group[0].task} tuning",
        meanings=meanings,
        keys=len(where) + 1,
        spare=(header.index("failed in all"),) if none_failed else (),
    )


def _tried(grid: str) -> str:
    lists = {k: ", ".join(map(captions.value_text, v)) for k, v in json.loads(grid).items()}
    return "; ".join(f"{name}={values}" for name, values in lists.items())


def _chosen(by_seed: pd.Series) -> str:
    if by_seed.nunique() == 1:
        return by_seed.iloc[0]
    counts = by_seed.value_counts().items()
    return "; ".join(f"{choice} ({captions.counted(count, 'seed')})" for choice, count in counts)
