"""All that the store and the report know of a task, as plain data that a run can keep."""

from __future__ import annotations

import re

import msgspec

from . import docstrings, parameters
from .errors import InputError, unknown
from .figures import CustomFigure, Figure, Frontier, Grid, Sweep
from .measures import COSTS, RMSE, Measure
from .task import Task


def _setting_labels(task: type[Task]) -> dict[str, str]:
    """The labels that the task and its bases declare, and those of its `Sweep` figures."""
    found: dict[str, str] = {}
    for owner in reversed(task.__mro__):
        found |= vars(owner).get("setting_labels", {})
    return found | {x.setting: x.label for x in task.figures if isinstance(x, Sweep) and x.label}


class Layout(msgspec.Struct, frozen=True):
    """A task's declarations. `Task` says what each of them means."""

    summary: str = ""
    measures: tuple[Measure, ...] = (RMSE, *COSTS)
    ranks_by: str = RMSE.name
    figures: tuple[Figure, ...] = ()
    grid: Grid | None = None
    columns: tuple[str, ...] = ()
    sizes: dict[str, str] = {}
    setting_labels: dict[str, str] = {}

    @classmethod
    def of(cls, task: type[Task]) -> Layout:
        """The layout of a task class. Declarations that do not fit together raise `InputError`."""
        for name, kind in (("measures", Measure), ("figures", Figure)):
            members = getattr(task, name)
            if not isinstance(members, list | tuple) or not all(
                isinstance(x, kind) for x in members
            ):
                raise InputError(
                    f"{task.__name__}.{name} must be a tuple of {name}, not {members!r}."
                )
            if len({x.name for x in members}) < len(members):
                raise InputError(f"Two of the {name} of {task.__name__} have the same name.")
        measures = {x.name: x for x in task.measures}
        measures |= {x.name: x for x in (RMSE, *COSTS) if x.name not in measures}
        layout = cls(
            docstrings.summary(task),
            tuple(measures.values()),
            task.ranks_by or next(iter(measures)),
            tuple(task.figures),
            task.grid,
            tuple(task.columns),
            dict(task.sizes),
            _setting_labels(task),
        )
        layout._check_names(task)
        return layout

    def _check_names(self, task: type[Task]) -> None:
        measures = {x.name: x for x in self.measures}
        used = [self.ranks_by, *(self.grid.measures if self.grid else ())]
        used += [x.measure for x in self.figures if isinstance(x, Frontier | Sweep) and x.measure]
        for name in set(used) - set(measures):
            raise unknown(f"measure of {task.__name__}", name, measures)
        if measures[self.ranks_by].better is None:
            raise InputError(
                f'{task.__name__} ranks by {self.ranks_by!r}, so give that measure better="lower" '
                'or better="higher".'
            )
        used = [*self.columns, *(x.setting for x in self.figures if isinstance(x, Sweep))]
        used += [*self.grid.rows, self.grid.columns] if self.grid else []
        for name in set(used) - {*parameters.names(task), "algorithm"}:
            raise unknown(f"setting of {task.__name__}", name, parameters.names(task))
        for figure in self.figures:
            if not re.fullmatch(r"[\w-]+", figure.name):
                raise InputError(
                    f"{figure.name!r} names files, so use letters, digits and hyphens."
                )

    def storable(self) -> Layout:
        """The layout without the functions that draw custom figures."""
        figures = [
            msgspec.structs.replace(x, draw=None) if isinstance(x, CustomFigure) else x
            for x in self.figures
        ]
        return msgspec.structs.replace(self, figures=tuple(figures))
