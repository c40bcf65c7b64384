"""Sweeps: comparisons that differ in just one setting, and their table of rivals by its values."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from dlbench.core.figures import Sweep as Declared
from dlbench.core.measures import Measure

from . import captions, rankings
from .comparisons import PARTS, Comparison
from .digits import Scale
from .labels import varying
from .sizes import SIZE, asked_size
from .tables import Table, from_columns


@dataclass(frozen=True, eq=False)
class Sweep:
    setting: str
    steps: list[Comparison]
    """One for each value of the setting, in order."""

    @cached_property
    def values(self) -> list[Any]:
        """The setting in each step. Sizes are those that the data really had, if they differ."""
        real = [each.settings.get(self.setting) for each in self.steps]
        are_distinct = len(set(map(json.dumps, real))) == len(real)
        return real if are_distinct else [each.asked.get(self.setting) for each in self.steps]

    @property
    def label(self) -> str:
        return captions.setting_label(self.steps[0].layout, self.setting)

    @property
    def title(self) -> str:
        """What sets it apart from the task's other sweeps over this setting."""
        return captions.short_title(self.steps[0], besides=[self.setting])

    @cached_property
    def declared(self) -> Declared:
        """How the task wants it drawn, or else the usual way."""
        own = [x for x in self.steps[0].layout.figures if isinstance(x, Declared)]
        usual = Declared(f"sweep-{self.setting}", self.setting, "")
        return next((x for x in own if x.setting == self.setting), usual)

    @property
    def measure(self) -> Measure:
        first = self.steps[0]
        if first.value("rank_by"):
            return first.measure
        return first.measures.get(self.declared.measure, first.measure)

    @cached_property
    def rivals(self) -> list[str]:
        """By their mean place. One that misses a step has the last place in it."""
        labels = dict.fromkeys(label for each in self.steps for label in each.ranking)

        def places(label: str) -> int:
            return sum(
                x.ranking.index(label) if label in x.ranking else len(labels) for x in self.steps
            )

        return sorted(labels, key=places)

    def table(self) -> Table:
        measure, first = self.measure, self.steps[0]
        means = [each.estimate(x, measure.name) for each in self.steps for x in each.ranking]
        scale = Scale.of(measure, means)
        names, notes = rankings.name_cells(self.steps, self.rivals)
        header = [f"{self.label} = {captions.value_text(value)}" for value in self.values]
        what = f"{scale.heading()} against {self.label}"
        rest = {k: v for k, v in first.apart.items() if k != self.setting}
        return Table(
            ", ".join(filter(None, [f"{first.task}: {what}", self.title])),
            ["algorithm", *header],
            from_columns([names, *(rankings.column(x, self.rivals, scale) for x in self.steps)]),
            " ".join(filter(None, [captions.means(self.steps), self.note(), notes])),
            about=f"{captions.capitalised(what)}. {captions.setup(self.steps)}",
            name=" ".join([first.task, "by", self.setting, *rankings.named(rest)]),
            meanings=dict.fromkeys(header, f"{scale.heading()}. {rankings.explained(measure)}"),
        )

    def note(self) -> str:
        """Where the setting is not all that changes along it, or does not apply to a rival."""
        rows = pd.concat([each.rows for each in self.steps])
        notes, last = [], self.steps[-1]
        if self.setting in last.layout.sizes and self.values[-1] != last.asked.get(self.setting):
            notes.append(f"The data has no more than {self.values[-1]:,} {self.label}.")
        if self.setting == SIZE:
            fixed = rows[rows["params"].map(asked_size).isna() & rows[SIZE].notna()]
            sizes = fixed.groupby("label", sort=False)[SIZE].max()
            notes += [f"{x} has {size:,.0f} atoms throughout." for x, size in sizes.items()]
        elif (given := rows["params"].map(asked_size).groupby(rows["label"]).max()).nunique() > 1:
            atoms = (f"{label} has {size:,.0f}" for label, size in given.dropna().items())
            notes.append(f"The numbers of atoms differ: {captions.listing(atoms)}.")
        for label, texts in rows.groupby("label", sort=False)["params"].unique().items():
            changed = {name for found in varying(texts).values() for name in found}
            if others := sorted(changed - {self.setting}):
                notes.append(f"For {label}, {captions.listing(others)} changes too.")
        return " ".join(notes)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def sweeps(group: Sequence[Comparison]) -> list[Sweep]:
    """Every sweep among the comparisons of one task."""
    found = []
    for setting in dict.fromkeys(name for each in group for name in each.asked):
        alike: dict[str, list[Comparison]] = {}
        for each in group:
            rest = {name: value for name, value in each.asked.items() if name != setting}
            key = json.dumps([*map(each.value, PARTS), rest, each.measure.name], sort_keys=True)
            alike.setdefault(key, []).append(each)
        for steps in alike.values():
            values = [each.asked.get(setting) for each in steps]
            if all(map(is_number, values)):
                steps = [steps[place] for place in pd.Series(values).argsort()]
            if len(steps) > 1:
                found.append(Sweep(setting, steps))
    return found
