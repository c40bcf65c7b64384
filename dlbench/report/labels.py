"""Naming rivals, so that rows which must not be averaged together never share a name."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from dlbench.core.parameters import show

GROUP = ["task", "table", "dataset", "settings", "precision"]
"""Rows that agree in these had the same data and terms, seed by seed and image by image."""

MACHINE = ["hardware", "threads", "jobs"]
"""Times are comparable only between rows that agree in these."""


def varying(texts: Iterable[str]) -> dict[str, dict[str, Any]]:
    """For each JSON object, those of its members that differ among the objects."""
    objects = {text: json.loads(text or "{}") for text in texts}
    names = dict.fromkeys(name for found in objects.values() for name in found)
    differ = [x for x in names if len({json.dumps(found.get(x)) for found in objects.values()}) > 1]
    return {text: {x: found[x] for x in differ if x in found} for text, found in objects.items()}


def with_choices_apart(table: pd.DataFrame) -> pd.DataFrame:
    """Move what tuning chose to the column `tuned_choice`, so that all seeds are one rival."""
    if "tuned_choice" in table:
        return table.reset_index(drop=True)
    texts, choices = [], []
    for text, tuned in zip(table["params"], table["tuned"], strict=True):
        params, grid = json.loads(text or "{}"), json.loads(tuned or "{}")
        marks = {name: f"tuned:{'/'.join(map(str, values))}" for name, values in grid.items()}
        texts.append(json.dumps(params | marks) if grid else text)
        choices.append(show({name: params[name] for name in grid}))
    return table.assign(params=texts, tuned_choice=choices).reset_index(drop=True)


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """The table with more columns: each rival's `label`, and its `seconds` in all.

    `on_grid` marks an algorithm that is in a comparison with several values of its parameters.
    """
    table = with_choices_apart(table).assign(
        seconds=lambda rows: rows[["learn_seconds", "encode_seconds"]].sum(axis=1, min_count=1)
    )
    keys = [
        *GROUP,
        "algorithm",
        "params",
        "tuned",
        "device",
        "dtype",
        "budget",
        "fill_budget",
        "source",
        *MACHINE,
    ]
    kinds = table[keys].assign(budget=table["budget"].fillna(0))
    distinct = kinds.drop_duplicates().to_dict("records")
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for kind in distinct:
        groups.setdefault(tuple(kind[name] for name in GROUP), []).append(kind)
    for members in groups.values():
        for kind in members:
            kind["label"] = _label(kind, members)
    table["label"] = kinds.merge(pd.DataFrame(distinct), how="left")["label"] if distinct else ""
    variants = table.groupby([*GROUP, "algorithm", table["tuned"] != ""])["params"]
    return table.assign(on_grid=variants.transform("nunique") > 1)


def _label(kind: dict[str, Any], members: list[dict[str, Any]]) -> str:
    """The algorithm's name, with whatever sets this kind of row apart from the group's others."""
    twins = [other for other in members if other["algorithm"] == kind["algorithm"]]
    same_device = [other for other in members if other["device"] == kind["device"]]
    notes = [show(varying(twin["params"] for twin in twins)[kind["params"]])]
    if kind["device"] == "gpu":
        notes.append("gpu")
    if kind["dtype"] != kind["precision"]:
        notes.append(kind["dtype"])
    budgeted = [x for x in members if x in twins or (x["budget"] and kind["budget"])]
    # Each column is named only if it differs among the rows that it is compared across.
    across = dict.fromkeys(MACHINE, same_device)
    copies = [other for other in twins if other["params"] == kind["params"]]
    across |= {"budget": budgeted, "fill_budget": twins, "source": copies}
    for name, peers in across.items():
        if len({other[name] for other in peers}) > 1:
            notes.append(show({name: kind[name]}))
    detail = ", ".join(filter(None, notes))
    return f"{kind['algorithm']} ({detail})" if detail else str(kind["algorithm"])
