"""The page's account of what ran, in the plugins' own words, and of where it ran."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dlbench.core.descriptions import Description
from dlbench.store.catalogue import Catalogue

from . import captions
from .contents import Section
from .tables import Cell, Table


@dataclass(frozen=True)
class Explanation:
    """A plugin, with each of its parameters as (name, the values that it had, meaning)."""

    name: str
    heading: str
    description: Description
    parameters: list[tuple[str, str, str]]


def _explained(
    name: str, heading: str, catalogue: Catalogue, uses: list[dict[str, Any]]
) -> Explanation:
    description = catalogue.description(name)
    parameters = [
        (
            key,
            ", ".join(dict.fromkeys(captions.value_text(use.get(key)) for use in uses)),
            description.parameters.get(key, ""),
        )
        for key in dict.fromkeys(key for use in uses for key in use)
    ]
    return Explanation(name, heading, description, parameters)


def algorithms(
    rows: pd.DataFrame, catalogue: Catalogue, names: dict[str, str]
) -> list[Explanation]:
    """Each algorithm of these rows. `names` has any display names."""
    return [
        _explained(
            name,
            f"{names[name]} ({name})" if name in names else name,
            catalogue,
            list(map(json.loads, texts)),
        )
        for name, texts in rows.groupby("algorithm")["params"].unique().items()
    ]


def task_and_data(section: Section, catalogue: Catalogue) -> list[Explanation]:
    """A task with its settings, and then each of its datasets."""
    group = section.comparisons
    own = [{k: v for k, v in each.settings.items() if "." not in k} for each in group]
    found = [_explained(section.task, f"The task {section.task}", catalogue, own)]
    for name in dict.fromkeys(each.value("dataset") for each in group):
        uses = [
            {k.removeprefix(f"{name}."): v for k, v in x.asked.items() if k.startswith(f"{name}.")}
            for x in group
            if x.value("dataset") == name
        ]
        found.append(_explained(name, f"The data {name}", catalogue, uses))
    return found


def machines(found: list[dict[str, Any]], blas: pd.Series) -> list[Table]:
    """One table a machine. What changed on it between cases is listed with all its values."""
    facts: dict[str, dict[str, dict[str, None]]] = {}
    for machine in found:
        own = facts.setdefault(f"{machine['cpu']}, {machine.get('system', '')}".strip(", "), {})
        for name, value in machine.items():
            if isinstance(value, dict):
                value = [f"{library} {version}" for library, version in value.items() if version]
            texts = map(str, filter(None, value if isinstance(value, list) else [value]))
            own.setdefault(name, {}).update(dict.fromkeys(texts))
    loaded = dict.fromkeys(sorted({x for text in blas.unique() for x in text.split("; ") if x}))
    tables = []
    for title, own in facts.items():
        shown = {"dates": own.get("dates", {})} | own | {"blas loaded": loaded}
        rows = [
            [Cell(name.replace("_", " ")), Cell(", ".join(values))]
            for name, values in shown.items()
            if values and name not in ("cpu", "system")
        ]
        tables.append(Table(title, ["", ""], rows, sortable=False))
    return tables
