"""Measuring one case: the task runs the algorithm, and then the metrics score the outcome."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from dlbench.api.encoding import make_coder
from dlbench.core.dictionary import flattened
from dlbench.core.errors import BadOutput, NotApplicable
from dlbench.core.interfaces import Algorithm
from dlbench.core.layout import Layout
from dlbench.core.measures import RMSE
from dlbench.core.outcome import Metric, Outcome
from dlbench.core.outputs import checked_estimate
from dlbench.core.rebuilding import converted
from dlbench.core.task import Problem, Task
from dlbench.kernels import blas
from dlbench.kernels.arrays import Array, on_gpu, read_only, to_host

from . import scoring
from .timed_bench import TimedBench, forget_learned


@dataclass(frozen=True)
class Measured:
    """What is stored of a case. It holds no object of a plugin's class."""

    numbers: dict[str, Any]
    curve: list[dict[str, float]]
    dictionary: Mapping[str, Array]
    """The arrays of the dictionary's file. Empty if there is no dictionary."""
    pictures: Mapping[str, Array]


def measure(
    task: Task,
    algorithm: Algorithm,
    problem: Problem,
    blank: TimedBench,
    metrics: Sequence[Metric] = (),
) -> Measured:
    """Measure a case in this process, on a copy of the `blank` bench."""
    for _ in range(2):
        bench = copy.deepcopy(blank)
        bench.coder = None if task.coder is None else make_coder(task.coder)
        outcome = task.measure(algorithm, problem, bench)
        bench.check_inputs()
        if not bench.compiled_on_clock:  # the warm-up can miss a branch; if it did, go again
            break
        forget_learned()
    if not isinstance(outcome, Outcome):
        raise BadOutput(
            f"the task {task.name} must return an Outcome, not {type(outcome).__name__}"
        )
    numbers = _facts(problem) | bench.costs.columns() | _own_numbers(task, outcome)
    numbers.setdefault("coder", algorithm.name)
    arrays = {} if outcome.dictionary is None else flattened(outcome.dictionary)
    outcome = _on_host(outcome)
    if outcome.truth is not None and outcome.estimate is not None:
        numbers.setdefault(RMSE.name, scoring.rmse(outcome.truth, outcome.estimate))
    if (ranking := Layout.of(type(task)).ranks_by) not in numbers:
        raise BadOutput(f"the task {task.name} ranks by {ranking!r}, but did not report it")
    for metric in metrics:
        with suppress(NotApplicable):
            value = metric.evaluate(replace(outcome, numbers=dict(numbers)))
            numbers[metric.as_measure().name] = float(value)
    curve = [{name: _number(name, x) for name, x in point.items()} for point in outcome.curve]
    return Measured(numbers, curve, arrays, dict(outcome.pictures))


def _facts(problem: Problem) -> dict[str, Any]:
    """The shape of a signal, and the BLAS libraries that this process has loaded."""
    shape = problem.patch_shape or problem.test.shape[1:]
    return {"signal_shape": "x".join(map(str, shape)), "blas": blas.loaded()}


def _own_numbers(task: Task, outcome: Outcome) -> dict[str, Any]:
    allowed = {*(x.name for x in Layout.of(type(task)).measures), *scoring.SIZE_COLUMNS}
    for name in outcome.numbers.keys() - allowed:
        raise BadOutput(f"the task {task.name} reports {name!r}, which is not among its `measures`")
    return {name: _number(name, value) for name, value in outcome.numbers.items()}


def _number(name: str, value: Any) -> Any:
    """`value` as a Python number."""
    value = value.item() if isinstance(value, np.generic) else value
    if not (value is None or isinstance(value, Real)):
        raise BadOutput(f"the task reports {value!r} for {name!r}, which is not a number")
    return value


def _on_host(outcome: Outcome) -> Outcome:
    """The outcome as metrics see it: on the host, with its truth and estimate read-only floats."""
    dictionary, truth, estimate = outcome.dictionary, outcome.truth, outcome.estimate
    if dictionary is not None and on_gpu(dictionary.atoms):
        dictionary = converted(dictionary, to_host)
    if truth is not None and estimate is not None:
        truth = read_only(scoring.wide(truth))
        estimate = read_only(scoring.wide(checked_estimate(estimate, truth)))
    return replace(outcome, dictionary=dictionary, truth=truth, estimate=estimate)
