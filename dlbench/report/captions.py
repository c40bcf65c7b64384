"""The words around the numbers: what was run, on how many cases, and on what unequal terms."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dlbench.core.layout import Layout
from dlbench.core.parameters import show

from .comparisons import PARTS, Comparison
from .labels import GROUP


def listing(names: Iterable[str]) -> str:
    """Names as in a sentence: "a, b and c"."""
    *first, last = list(names) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def setting_label(layout: Layout, name: str) -> str:
    """What a setting is called. A dataset's parameter follows the dataset's name."""
    if name in layout.setting_labels:
        return layout.setting_labels[name]
    owner, _, own = name.rpartition(".")
    return f"{owner} {layout.setting_labels.get(own, own)}".replace("_", " ").strip()


def value_text(value: Any) -> str:
    if value is None:
        return "unset"
    return show({"": value}).removeprefix("=")


def terms(layout: Layout, values: Mapping[str, Any]) -> str:
    """Settings, with any table, dataset or precision: "photos, sparsity = 4"."""
    texts = [
        value if name in PARTS else f"{setting_label(layout, name)} = {value_text(value)}"
        for name, value in values.items()
    ]
    return ", ".join(filter(None, texts))


def short_title(comparison: Comparison, besides: Collection[str] = ()) -> str:
    """What sets a comparison apart from the task's others."""
    apart = {
        k: comparison.settings.get(k, v) for k, v in comparison.apart.items() if k not in besides
    }
    return terms(comparison.layout, apart)


def setup(group: Sequence[Comparison]) -> str:
    """The task, and the data and settings that these comparisons share."""
    first = group[0]
    facts = [{"precision": each.value("precision")} | each.settings for each in group]
    shared = {k: v for k, v in facts[0].items() if all(other.get(k) == v for other in facts)}
    datasets = listing(dict.fromkeys(each.value("dataset") for each in group))
    task = f"The task is {first.task}, on {datasets}. {first.layout.summary}".strip()
    return f"{task} Settings: {terms(first.layout, shared)}."


def sample(rows: pd.DataFrame) -> str:
    """What the means are over: "3 seeds", or "3 seeds and 2 images"."""
    images = rows["image"].nunique()
    counts = rows.groupby(GROUP)["seed"].nunique()
    seeds = counted(counts.max(), "seed")
    seeds = seeds if counts.nunique() == 1 else f"{counts.min()} to {seeds}"
    return f"{seeds} and {images} images" if images > 1 else seeds


def means(group: Sequence[Comparison]) -> str:
    if max(each.n_cases for each in group) == 1:
        return "One seed."
    rows = pd.concat([each.rows[[*GROUP, "seed", "image"]] for each in group])
    return f"Means over {sample(rows)}; ± is half a 95% interval."


def stops(rows: pd.DataFrame, with_counts: bool = True) -> str:
    """What the time budget stopped, for whom, and in how many cases."""
    stopped: dict[str, list[str]] = {}
    affected = rows[rows["label"].isin(rows["label"][rows["stopped_by_budget"]])]
    for label, cases in affected.groupby("label", sort=False):
        budget, external = cases["budget"].max(), cases["stopped"].str.contains("external")
        own = cases["stopped_by_budget"] & (cases["stopped"] != "external")
        for what, count in (
            (f"The time budget of {budget:g} s stopped", own.sum()),
            (f"Half of the budget, {budget / 2:g} s, stopped the external half of", external.sum()),
        ):
            if count:
                often = f" in {count} of {len(cases)} cases" if with_counts else ""
                stopped.setdefault(what, []).append(f"{label}{often}")
    return " ".join(f"{what} {listing(whom)}." for what, whom in stopped.items())


def caveats(group: Sequence[Comparison]) -> str:
    """What a claim must mention: who was stopped by a budget, who failed, and who was tuned."""
    rows = pd.concat([each.rows for each in group])
    notes = [stops(rows, with_counts=False)]
    if failed := dict.fromkeys(label for each in group for label in each.failed):
        notes.append(f"Cases of {listing(failed)} failed.")
    tuned = [each.labels_where(each.rows["tuned"] != "") for each in group]
    if len(set(map(frozenset, tuned))) > 1:
        notes.append("Not all were tuned, and who was differs between the settings.")
    elif tuned[0]:
        are_all = len(tuned[0]) == rows["label"].nunique()
        notes.append("All were tuned." if are_all else f"Tuning was only for {listing(tuned[0])}.")
    return " ".join(filter(None, notes))
