"""Configuring the plugins of one experiment, from the suite's grids and the user's."""

from __future__ import annotations

from dataclasses import dataclass, is_dataclass
from typing import Any, NamedTuple

from dlbench.core import parameters
from dlbench.core.coders import Coder
from dlbench.core.datasets import Dataset
from dlbench.core.errors import InputError, NotApplicable, Unavailable, describe
from dlbench.core.interfaces import Algorithm, Learner, Plugin
from dlbench.core.outcome import Metric
from dlbench.core.task import Task
from dlbench.plugin.registry import Broken, Registry, resolve

from .case import Result
from .grids import Overrides, expand, listed
from .suite import Experiment, Values


class Entrant(NamedTuple):
    """An algorithm with one choice of its parameters."""

    name: str
    algorithm: Algorithm | None
    """None for a plugin that failed to load."""
    given: dict[str, Any]
    """The parameters that were asked for."""
    verdict: Result | None = None
    """Why it cannot run, if it cannot."""
    tuned: Values = {}  # noqa: RUF012
    """The values to choose among, for each parameter that is tuned."""
    trials: tuple[Entrant, ...] = ()
    """The algorithm with each combination of those values."""


@dataclass(frozen=True)
class Configurer:
    experiment: Experiment
    overrides: Overrides
    tuning: list[Overrides]
    """What the suite, the experiment and the user want tuned. Later ones take precedence."""
    registry: Registry

    def tasks(self, cls: type[Task], dataset: Dataset) -> list[Task]:
        """The task, once for each combination of its settings."""
        usual = {"patch": dataset.usual_patch} if dataset.usual_patch else {}
        grid: Values = usual | self.experiment.settings | self.overrides.of(cls)
        if "patch" in grid:  # a window's length may be given as a number
            grid["patch"] = list(map(str, listed(grid["patch"])))
        if "coder" in grid:
            chosen = self._coders(grid["coder"])
            grid["coder"] = [None if x is None else resolve(Coder, x, {}) for x in chosen]
        return [parameters.configure(cls, settings) for settings in expand(grid)]

    def datasets(self, task: type[Task], chosen: list[Dataset | str]) -> list[Dataset]:
        """The `chosen` datasets, or else the experiment's own, with their grids expanded."""
        own = listed(self.experiment.dataset or task.default_dataset)
        found = []
        for choice in chosen or own:
            if isinstance(choice, Dataset):
                found.append(choice)
                continue
            cls = self.registry.find(Dataset, choice)
            if chosen and (reason := cls.unavailable()):  # the suite's own are only skipped
                raise Unavailable(f"{choice} is {reason}")
            grid = (self.experiment.data if choice in own else {}) | self.overrides.naming(cls)
            found += [parameters.configure(cls, settings) for settings in expand(grid)]
        return found

    def metrics(self) -> tuple[Metric, ...]:
        usable = [cls for cls in self.registry.all(Metric).values() if not cls.unavailable()]
        return tuple(metric for cls in usable for metric in self._variants(cls))

    def entrants(self, name: str, task: Task) -> list[Entrant]:
        """The algorithm of this name, once for each combination of its parameters."""
        if name not in self.registry.plugins:
            reason = f"the plugin is broken: {self.registry.broken[name]}"
            return [Entrant(name, None, {}, Result("error", reason))]
        cls, experiment = self.registry.plugins[name], self.experiment
        grid = parameters.accepted(cls, experiment.shared) | experiment.params.get(name, {})
        grid |= self.overrides.of(cls, taken=parameters.names(task))
        tuned = self._tuned(cls, task)
        if issubclass(cls, Learner) and "sparsity" in parameters.names(cls):
            if "sparsity" in grid:
                raise InputError(
                    f"Rivals share one sparsity, so it cannot be set for {name} alone. Use "
                    "--set sparsity=N, or put it in the experiment's `settings`."
                )
            grid["sparsity"] = task.sparsity
        for goal in ("penalty", "positive", "bias"):
            is_taken = (
                issubclass(cls, Learner) and goal in cls.goals and goal in parameters.names(cls)
            )
            if is_taken and goal in parameters.names(task):
                grid.setdefault(goal, getattr(task, goal))
        if "coder" in parameters.names(cls) and parameters.takes_coder(cls, "coder"):
            if "coder" in grid:
                grid["coder"] = self._coders(grid["coder"])
            elif task.coder is not None and (
                "penalty" in parameters.names(task) or "penalty" not in grid
            ):
                grid["coder"] = task.coder
        if not tuned:
            return [_entrant(cls, settings) for settings in expand(grid)]
        fixed = {name: values for name, values in grid.items() if name not in tuned}
        return [_to_be_tuned(cls, settings, tuned) for settings in expand(fixed)]

    def _tuned(self, cls: type[Plugin], task: Task) -> Values:
        """The parameters of an algorithm that are tuned, with the values to try."""
        taken = parameters.names(task)
        *of_suite, asked = (grids.of(cls, taken) for grids in self.tuning)
        fixed = self.overrides.of(cls, taken)
        for name in asked.keys() & fixed.keys():
            raise InputError(f"{cls.name}.{name} is both set and tuned; choose one.")
        found = {k: v for grid in of_suite for k, v in grid.items() if k not in fixed} | asked
        if "sparsity" in found:
            raise InputError(
                "Rivals share one sparsity, so it cannot be tuned. Sweep it: --set sparsity=4,8."
            )
        if "coder" in found and parameters.takes_coder(cls, "coder"):
            found["coder"] = self._coders(found["coder"])
        return {name: listed(values) for name, values in found.items()}

    def _coders(self, choices: Any) -> list[Any]:
        """The choices, with each coder's name replaced by its variants. Any other stays."""
        known, found = self.registry.all(Coder), []
        for choice in listed(choices):
            is_known = isinstance(choice, str) and choice in known
            found += self._variants(known[choice]) if is_known else [choice]
        return found

    def _variants(self, cls: Any) -> list[Any]:
        """A metric or a coder, once for each combination of the parameters that name it."""
        grid: Values = self.experiment.params.get(cls.name, {}) | self.overrides.naming(cls)
        return [parameters.configure(cls, settings) for settings in expand(grid)]


def _to_be_tuned(cls: Any, settings: dict[str, Any], tuned: Values) -> Entrant:
    """An entrant that has its first trial's parameters, until the choice is made."""
    trials = [_entrant(cls, settings | choice) for choice in expand(tuned)]
    tried = [parameters.values(trial.algorithm) for trial in trials]
    grid = {name: list({repr(x[name]): x[name] for x in tried}.values()) for name in tuned}
    distinct = {repr(values): trial for values, trial in zip(tried, trials, strict=True)}
    first = next((trial for trial in trials if trial.verdict is None), trials[0])
    return first._replace(tuned=grid, trials=tuple(distinct.values()))


def _entrant(cls: Any, settings: dict[str, Any]) -> Entrant:
    """The configured algorithm. If it cannot be made, a stand-in with its parameters, and why."""
    try:
        return Entrant(cls.name, parameters.configure(cls, settings), settings)
    except Broken as error:
        verdict = Result("error", str(error))
    except Unavailable as error:
        verdict = Result("skipped", str(error))
    except NotApplicable as error:
        verdict = Result("skipped", f"not applicable: {error}")
    except InputError:
        raise
    except Exception as error:
        verdict = Result("error", describe(error))
    inert = {"__post_init__": lambda self: None, "parts": lambda self: ()}
    if not is_dataclass(cls):
        inert["__init__"] = lambda self: None
    stand_in: Any = parameters.configure(type(cls.__name__, (cls,), inert), settings)
    return Entrant(cls.name, stand_in, settings, verdict)
