"""What a run's plugins declared, which is all that the store and the report know of them.

It is stored with the results, so they can be read and drawn where those plugins are not installed.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec

from dlbench.core.descriptions import Description, description_of
from dlbench.core.errors import InputError, unknown
from dlbench.core.figures import Convergence
from dlbench.core.layout import Layout
from dlbench.core.measures import COSTS, TIME, Measure
from dlbench.core.task import Task
from dlbench.plugin import registry

from . import columns


class Catalogue(msgspec.Struct, frozen=True):
    tasks: dict[str, Layout] = {}
    metrics: dict[str, Measure] = {}
    descriptions: dict[str, Description] = {}
    """What each algorithm, task and dataset says of itself, by its name."""

    @classmethod
    def from_stored(cls, content: Any) -> Catalogue:
        """The catalogue in a file, on top of the built-in tasks. Results of 0.1.0 have none."""
        try:
            return built_in() | msgspec.convert(content or {}, cls)
        except msgspec.ValidationError:
            return built_in()

    def to_stored(self) -> Any:
        tasks = {name: layout.storable() for name, layout in self.tasks.items()}
        return msgspec.to_builtins(msgspec.structs.replace(self, tasks=tasks))

    def __or__(self, other: Catalogue) -> Catalogue:
        return Catalogue(
            self.tasks | other.tasks,
            self.metrics | other.metrics,
            self.descriptions | other.descriptions,
        )

    def check_names(self) -> None:
        """Refuse a measure, a metric or a repeated setting that would overwrite another column."""
        layouts = (built_in() | self).tasks
        settings = {name for layout in layouts.values() for name in layout.columns}
        for task, layout in layouts.items():
            clashes = {x.name for x in layout.measures} & (columns.RESERVED | settings)
            for name in clashes | (set(layout.columns) & columns.RESERVED):
                raise InputError(
                    f"{name!r}, in the task {task}, is another column's name; rename it."
                )
        taken = {*Catalogue(layouts).result_columns(), *columns.RESERVED}
        for name in self.metrics.keys() & taken:
            raise InputError(f"The metric {name!r} has the name of a built-in column; rename it.")

    def check_ranking(self, name: str) -> None:
        """Refuse to rank by `name` unless some task has such a measure, with a direction."""
        known = {x.name: x for task in self.tasks for x in self.measures(task).values()}
        if name not in known:
            raise unknown("measure to rank by", name, known)
        if known[name].better is None:
            raise InputError(
                f"{name} cannot rank, since it does not say which way is better. Give it `better = "
                '"lower"` or `better = "higher"`.'
            )

    def description(self, name: str) -> Description:
        """Results of 0.1.0 store none, so a built-in plugin's own stands in."""
        if name in self.descriptions:
            return self.descriptions[name]
        cls = registry.built_in().plugins.get(name)
        return description_of(cls) if cls else Description()

    def layout(self, task: str) -> Layout:
        return self.tasks.get(task) or Layout()

    def result_columns(self, present: Iterable[str] = ()) -> list[str]:
        """The columns of results.csv, in order. Those `present` that nothing declares are kept."""
        layouts = self.tasks.values()
        declared = [x.name for layout in layouts for x in layout.measures] + [*self.metrics]
        settings = [name for layout in layouts for name in layout.columns]
        papers = [columns.published(x) for each in layouts if each.grid for x in each.grid.measures]
        middle = [x for x in [*declared, *present, *settings, *papers] if x not in columns.TYPES]
        return [*columns.LEADING, *dict.fromkeys(middle), *columns.TRAILING]

    def curve_columns(self, present: Iterable[str] = ()) -> list[str]:
        figures = [figure for layout in self.tasks.values() for figure in layout.figures]
        drawn = [figure.measure for figure in figures if isinstance(figure, Convergence)]
        return list(dict.fromkeys([*columns.CURVE, *drawn, *present]))

    def measures(self, task: str, present: Iterable[str] = ()) -> dict[str, Measure]:
        """The measures that a task's table may show, in order: its own, the metrics, the costs.

        A column that is `present` but not declared comes from a metric of dlbench 0.1.0.
        """
        known = {*self.result_columns(), *columns.RESERVED}
        bare = [Measure(x) for x in present if x not in known and not x.startswith("published_")]
        own, costs = self.layout(task).measures, [x.name for x in COSTS]
        found = sorted([*own, *self.metrics.values(), *bare], key=lambda x: x.name in costs)
        return {measure.name: measure for measure in [*found, TIME]}


@cache
def built_in() -> Catalogue:
    return Catalogue({name: Layout.of(cls) for name, cls in registry.built_in().all(Task).items()})
