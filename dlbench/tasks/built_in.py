"""The hook through which the built-in tasks are found, as any other package's are."""

from __future__ import annotations

from dlbench.core.task import Task
from dlbench.plugin.hooks import hookimpl

from .array_denoising import ArrayDenoising
from .coding import Coding
from .image_denoising import ImageDenoising
from .patch_denoising import PatchDenoising
from .reconstruction import FeatureRecovery, Reconstruction
from .representation import Recovery, Representation


@hookimpl
def dlbench_tasks() -> list[type[Task]]:
    return [
        Representation,
        Recovery,
        Coding,
        PatchDenoising,
        ImageDenoising,
        ArrayDenoising,
        Reconstruction,
        FeatureRecovery,
    ]
