"""The hooks of a plugin module. Each returns classes, and does nothing else."""

from __future__ import annotations

import pluggy

from dlbench.core.coders import Coder
from dlbench.core.datasets import Dataset
from dlbench.core.interfaces import Denoiser, Learner
from dlbench.core.outcome import Metric
from dlbench.core.task import Task

hookspec = pluggy.HookspecMarker("dlbench")
hookimpl = pluggy.HookimplMarker("dlbench")
"""Marks a function of a plugin module as one of the hooks, such as `dlbench_learners`."""


@hookspec
def dlbench_learners() -> list[type[Learner]]:
    """Dictionary learners."""
    return []


@hookspec
def dlbench_denoisers() -> list[type[Denoiser]]:
    """Denoisers of patches or of whole images."""
    return []


@hookspec
def dlbench_coders() -> list[type[Coder]]:
    """Sparse coders."""
    return []


@hookspec
def dlbench_datasets() -> list[type[Dataset]]:
    """Sources of signals or images."""
    return []


@hookspec
def dlbench_metrics() -> list[type[Metric]]:
    """Extra scores."""
    return []


@hookspec
def dlbench_tasks() -> list[type[Task]]:
    """Ways to compare algorithms."""
    return []
