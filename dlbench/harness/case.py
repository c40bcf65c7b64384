"""A case: one algorithm, on one task and dataset, with one seed."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from dlbench.core import parameters
from dlbench.core.datasets import Dataset
from dlbench.core.interfaces import Algorithm, Plugin
from dlbench.core.outcome import Metric
from dlbench.core.task import Problem, Task
from dlbench.data.validation_sets import ValidationSet
from dlbench.plugin.file_reads import Inputs
from dlbench.store.columns import Status
from dlbench.tasks.measuring import Measured


@dataclass(frozen=True)
class Result:
    """How a case ended."""

    status: Status
    reason: str = ""
    measured: Measured | None = None
    log: str = ""
    """What the algorithm printed, and the traceback if it raised."""
    inputs: Inputs = field(default_factory=dict)
    """The files that its plugins had read."""


@dataclass(frozen=True)
class Case:
    task: Task
    dataset: Dataset
    name: str
    algorithm: Algorithm | None
    """None for a plugin that failed to load."""
    seed: int
    precision: str
    device: str
    budget: float | None = None
    fill_budget: bool = False
    metrics: tuple[Metric, ...] = ()
    labels: dict[str, Any] = field(default_factory=dict)
    """Where the suite shows the case. They have no bearing on its result."""
    given: dict[str, Any] = field(default_factory=dict)
    """The settings that the algorithm was made from."""
    source: str = ""
    """A digest of the code and libraries of the algorithm, the task and the metrics."""
    data_rms: float | None = None
    """Tells different data under one name apart, and unlike a digest survives rounding."""
    data_extras: str = ""
    """The same for the problem's labels or masks, which rounding does not touch: their digest."""
    verdict: Result | None = None
    """The result, where it is known without running."""
    trials: tuple[Case, ...] = ()
    """The cases among whose parameters it has yet to choose."""
    is_trial: bool = False
    """Whether it runs on validation data, and not on the test data."""

    @property
    def dtype(self) -> str:
        """The precision asked for, or else the only one that the algorithm has."""
        return self.algorithm.dtype_for(self.precision) if self.algorithm else self.precision

    def plugins(self) -> list[Plugin]:
        """The plugins that run in the worker: the algorithm, the task, and then the metrics."""
        return [self.algorithm, self.task, *self.metrics] if self.algorithm else []

    def data_id(self) -> str:
        """A key that is equal for cases that are given the same data."""
        parts = self.task, self.dataset
        named = [[part.name, parameters.values(part)] for part in parts]
        return json.dumps([named, self.seed, self.is_trial])

    def problem(self) -> Problem:
        """Make the case's data."""
        if self.is_trial:
            return self.task.validation(self.dataset, self.seed, ValidationSet)
        return self.task.prepare(self.dataset, self.seed)

    def columns(self) -> dict[str, Any]:
        """What results.csv says of the case before it has run."""
        task = parameters.values(self.task)
        data = {f"{self.dataset.name}.{k}": v for k, v in parameters.values(self.dataset).items()}
        settings = {
            k: v
            for k, v in (task | data).items()
            if k != "image" and v is not None and v is not False
        }
        return {
            "task": self.task.name,
            "algorithm": self.name,
            "params": json.dumps(parameters.values(self.algorithm)),
            "dataset": self.dataset.name,
            "settings": json.dumps(settings),
            "device": self.device,
            "dtype": self.dtype,
            "seed": self.seed,
            "budget": self.budget,
            "fill_budget": self.fill_budget,
        } | {name: task[name] for name in (*self.task.columns, "image") if name in task}
