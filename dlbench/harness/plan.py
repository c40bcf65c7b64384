"""Turning a suite and the user's choices into cases. Every mistake in either shows here."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from dlbench.core import devices, parameters
from dlbench.core.datasets import Dataset
from dlbench.core.descriptions import description_of
from dlbench.core.errors import InputError, unknown
from dlbench.core.interfaces import Algorithm, Learner
from dlbench.core.layout import Layout
from dlbench.core.outcome import Metric
from dlbench.core.task import Task
from dlbench.plugin.registry import Registry
from dlbench.store.catalogue import Catalogue, built_in

from .case import Case, Result
from .entrants import Configurer, Entrant
from .grids import Overrides, check_count, listed, to_tune
from .published import Published
from .suite import Experiment, OtherTasks, Suite


@dataclass(frozen=True)
class Choices:
    """How a run departs from its suite."""

    algorithms: Sequence[str] = ()
    guests: Sequence[str] = ()
    """Algorithms from outside the installed plugins, which join whatever fits them."""
    tasks: Sequence[str] = ()
    guest_tasks: Sequence[str] = ()
    """Tasks from outside the installed plugins, which join any suite."""
    datasets: Sequence[Dataset | str] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Grids, under `owner.parameter` or a bare `parameter`."""
    tune: Mapping[str, Any] = field(default_factory=dict)
    """Grids to choose from on validation data, under the same names."""
    seeds: Sequence[int] | None = None
    dtype: str | None = None
    device: str = "auto"
    budget: float | None = None
    rank_by: str = ""
    against: str = ""


class Planner:
    def __init__(
        self, suite: Suite, choices: Choices, registry: Registry, gpu_problem: Callable[[], str]
    ) -> None:
        self._suite, self._choices, self._registry = suite, choices, registry
        self._gpu_problem, self._overrides = gpu_problem, Overrides(choices.overrides)
        self._suite_tuning, self._user_tuning = to_tune(suite.tune), to_tune(choices.tune)

    def cases(self) -> list[Case]:
        devices.check_device(self._choices.device, self._gpu_problem)
        experiments = [*self._suite.experiment, *self._other_tasks()]
        self._check_names(experiments)
        layouts = [Layout.of(self._registry.find(Task, each.task)) for each in experiments]
        published = Published(self._suite.published, [*built_in().tasks.values(), *layouts])
        cases: list[Case] = []
        count = 0
        for each in experiments:
            if self._choices.tasks and each.task not in self._choices.tasks:
                continue
            for case in self._cases(each):
                if self._suite.published and self._as_published(case, each, published):
                    found = published.find(case.columns() | case.labels)
                    case = replace(case, labels=case.labels | found)
                cases.append(case)
                check_count(count := count + 1 + len(case.trials))
        tasks = ", ".join(dict.fromkeys(each.task for each in experiments))
        planned = {case.name for case in cases}
        for name in self._choices.algorithms:
            if name not in planned:
                raise InputError(f"{name} fits none of the chosen tasks. The suite has: {tasks}.")
        if not cases:
            raise InputError(f"Nothing is left to run. The suite's tasks are: {tasks}.")
        self._overrides.check_all_applied()
        self._check_tuning(cases)
        against = self._choices.against
        if against and against not in planned and against.partition(" (")[0] not in planned:
            raise unknown("algorithm of this run to test against", against, planned)
        return cases

    def _check_tuning(self, cases: list[Case]) -> None:
        for task in {type(case.task) for case in cases}:
            for name in parameters.names(task):
                if self._choices.tune.keys() & {name, f"{task.name}.{name}"}:
                    raise InputError(
                        f"{name} is a setting of the task {task.name}, which all rivals share, so "
                        f"it cannot be tuned. Sweep it with --set, or tune ALGORITHM.{name}."
                    )
        self._user_tuning.check_all_applied()

    def _other_tasks(self) -> list[Experiment]:
        """An experiment for each task of another package that joins the suite."""
        own, asked = self._suite.experiment, [*self._choices.tasks, *self._choices.guest_tasks]
        terms = self._suite.other_tasks or OtherTasks()
        named = [name for each in own for name in each.algorithms or []]
        experiments = []
        for name, task in self._registry.all(Task).items():
            joins = name in asked or self._suite.other_tasks is not None
            if joins and name not in built_in().tasks and all(each.task != name for each in own):
                rivals = None
                if all(each.algorithms is not None for each in own):
                    rivals = [x for x in self._fitting(task) if x in named]
                experiments.append(
                    Experiment(name, algorithms=rivals, shared=terms.shared, budget=terms.budget)
                )
        return experiments

    def _check_names(self, experiments: list[Experiment]) -> None:
        registry = self._registry
        for name in [*self._choices.tasks, *(each.task for each in experiments)]:
            registry.find(Task, name)
        known = {name for cls in registry.all(Algorithm).values() for name in parameters.names(cls)}
        for each in experiments:
            owners = [name for name in each.params if name not in registry.all(Metric)]
            for name in [*self._choices.algorithms, *(each.algorithms or []), *owners]:
                if name not in registry.broken:
                    registry.find(Algorithm, name)
            for name in each.shared.keys() - known:
                raise unknown("shared parameter", name, known)
            for name in filter(None, [each.against, self._suite.against]):
                if name not in registry.plugins and name not in registry.broken:
                    registry.find(Algorithm, name.partition(" (")[0])
            for grids in map(to_tune, [each.tune, self._suite.tune]):
                for cls in registry.all(Algorithm).values():
                    grids.of(cls)
                grids.check_all_applied()

    def _as_published(self, case: Case, experiment: Experiment, published: Published) -> bool:
        """Whether the case still has the paper's data and settings."""
        changed = {*self._overrides.of(case.task), *self._overrides.of(case.algorithm)}
        same_data = case.dataset.name in listed(experiment.dataset or case.task.default_dataset)
        same_terms = not (self._choices.budget or case.trials)
        return same_data and same_terms and changed <= published.keys

    def _cases(self, experiment: Experiment) -> Iterator[Case]:
        choices, kind = self._choices, self._registry.find(Task, experiment.task)
        tuning = [self._suite_tuning, to_tune(experiment.tune), self._user_tuning]
        configure = Configurer(experiment, self._overrides, tuning, self._registry)
        names, metrics = self._algorithm_names(experiment, kind), configure.metrics()
        seeds = dict.fromkeys(choices.seeds or experiment.seeds or self._suite.seeds)
        datasets = configure.datasets(kind, list(choices.datasets))
        pairs = [(data, task) for data in datasets for task in configure.tasks(kind, data)]
        labels = {"table": experiment.table, "baseline": experiment.baseline}
        labels["rank_by"] = self._rank_by(experiment, kind, metrics)
        labels["against"] = choices.against or experiment.against or self._suite.against
        for dataset, task in pairs if names else []:
            entrants = [entrant for name in names for entrant in configure.entrants(name, task)]
            lacking = task.unavailable() or dataset.unavailable()
            parts = [task] if lacking else task.split(dataset)
            precisions = listed(choices.dtype or experiment.dtype or dataset.dtype)
            for part, precision, seed, entrant in product(parts, precisions, seeds, entrants):
                budget, fill_budget = self._budget(entrant, experiment)
                case = Case(
                    task=part,
                    dataset=dataset,
                    name=entrant.name,
                    algorithm=entrant.algorithm,
                    seed=seed,
                    precision=precision,
                    device="cpu",
                    budget=budget,
                    fill_budget=fill_budget,
                    metrics=metrics,
                    labels=labels | {"precision": precision},
                    given=entrant.given,
                    verdict=Result("skipped", lacking) if lacking else entrant.verdict,
                )
                for placed in self._on_devices(case):
                    yield _with_trials(placed, entrant, task) if entrant.trials else placed

    def _rank_by(self, experiment: Experiment, task: type[Task], metrics: Sequence[Metric]) -> str:
        """What ranks the experiment in place of its task's own measure. Empty if nothing does."""
        catalogue = catalogue_of([task], metrics)
        if experiment.rank_by:
            catalogue.check_ranking(experiment.rank_by)
        has_it = self._choices.rank_by in catalogue.measures(task.name)
        return self._choices.rank_by if has_it else experiment.rank_by

    def _budget(self, entrant: Entrant, experiment: Experiment) -> tuple[float | None, bool]:
        """A learner's time budget, and whether it goes past its `iterations` to use all of it."""
        if not isinstance(entrant.algorithm, Learner):
            return None, False
        if self._choices.budget is None:
            return experiment.budget, False
        asked = self._overrides.of(entrant.algorithm) | entrant.tuned
        return self._choices.budget, "iterations" not in asked

    def _fitting(self, task: type[Task]) -> list[str]:
        """The algorithms that take part in a task. Broken plugins do, so that each leaves a row."""
        registry = self._registry
        fitting = [name for name, cls in registry.all(Algorithm).items() if task.accepts(cls)]
        return fitting + [name for name in registry.broken if name not in registry.plugins]

    def _algorithm_names(self, experiment: Experiment, task: type[Task]) -> list[str]:
        fitting, choices = self._fitting(task), self._choices
        for name in experiment.algorithms or []:
            if name not in fitting:
                raise InputError(
                    f"{name} does not fit the task {task.name}. These do: {', '.join(fitting)}."
                )
        names = fitting if experiment.algorithms is None else experiment.algorithms
        # A name that the suite never mentions joins every experiment that it fits.
        mentioned = {name for each in self._suite.experiment for name in each.algorithms or []}
        wanted = [*choices.algorithms, *choices.guests]
        newcomers = [name for name in wanted if name not in mentioned and name in fitting]
        names = list(dict.fromkeys([*names, *newcomers]))
        return [name for name in names if name in wanted or not choices.algorithms]

    def _on_devices(self, case: Case) -> Iterator[Case]:
        if case.algorithm is None:
            yield case
            return
        offered, asked = case.algorithm.devices, self._choices.device
        for device in offered if asked == "auto" else [asked]:
            reason = case.algorithm.unavailable()
            if device not in offered:
                reason = f"it does not run on the {device.upper()}"
            elif device == "gpu":
                reason = reason or self._gpu_problem()
            yield replace(
                case, device=device, verdict=Result("skipped", reason) if reason else case.verdict
            )


def _with_trials(case: Case, entrant: Entrant, whole: Task) -> Case:
    """The case with its trials. Those run on the `whole` task, so its images share one choice."""
    trials = [
        replace(
            case, task=whole, algorithm=x.algorithm, given=x.given, verdict=x.verdict, is_trial=True
        )
        for x in entrant.trials
    ]
    labels = case.labels | {"tuned": json.dumps(entrant.tuned)}
    return replace(case, labels=labels, trials=() if case.verdict else tuple(trials))


def catalogue_for(cases: Sequence[Case]) -> Catalogue:
    """What the plugins of these cases declare, and say of themselves."""
    tasks = list(dict.fromkeys(type(case.task) for case in cases))
    metrics = {id(metric): metric for case in cases for metric in case.metrics}
    plugins = {id(x): x for case in cases for x in (case.dataset, case.task, case.algorithm) if x}
    # A user's file is a dataset of any name, and must not replace another plugin's description.
    ordered = sorted(plugins.values(), key=lambda plugin: not isinstance(plugin, Dataset))
    described = {plugin.name: description_of(type(plugin)) for plugin in ordered}
    return catalogue_of(tasks, list(metrics.values())) | Catalogue(descriptions=described)


def catalogue_of(tasks: Sequence[type[Task]], metrics: Sequence[Metric]) -> Catalogue:
    """What these tasks and metrics declare. Names that would share a column are refused."""
    measures = [metric.as_measure() for metric in metrics]
    found = Catalogue({task.name: Layout.of(task) for task in tasks}, {x.name: x for x in measures})
    found.check_names()
    return found
