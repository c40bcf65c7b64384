"""Checking how a plugin class is declared, before any of its code runs."""

from __future__ import annotations

import inspect
import typing
from dataclasses import MISSING
from typing import Any

from dlbench.core import parameters
from dlbench.core.coders import Coder, Goal
from dlbench.core.datasets import Dataset
from dlbench.core.errors import InputError, unknown
from dlbench.core.interfaces import Algorithm, Denoiser
from dlbench.core.layout import Layout
from dlbench.core.outcome import Metric
from dlbench.core.task import Task

KINDS = "Learner, Denoiser, Coder, Dataset, Metric or Task"


def check_class(cls: Any) -> None:
    """Raise `InputError`, with the remedy, unless `cls` can be registered as a plugin."""
    if not isinstance(cls, type) or not issubclass(cls, Algorithm | Dataset | Metric | Task):
        raise InputError(f"{cls!r} is not a dlbench {KINDS}.")
    if not isinstance(getattr(cls, "name", None), str) or not cls.name.strip():
        raise InputError(f'{cls.__name__} needs a name: add a line such as `name = "my-method"`.')
    _check_methods(cls)
    try:
        hints = typing.get_type_hints(cls)
    except NameError as error:
        raise InputError(
            f"The annotations of {cls.__name__} must resolve at run time: {error}."
        ) from None
    declared = getattr(cls, "__dataclass_fields__", {})
    for name, hint in hints.items():
        if name not in declared and typing.get_origin(hint) is not typing.ClassVar:
            raise InputError(
                f"{cls.__name__}.{name} is not a parameter: decorate the class with "
                "@dataclass(frozen=True)."
            )
    for name, found in declared.items():
        if name in parameters.names(cls) and found.default is found.default_factory is MISSING:
            raise InputError(f"The parameter {cls.__name__}.{name} needs a default value.")
    if issubclass(cls, Task):
        Layout.of(cls)


def _check_methods(cls: type) -> None:
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(vars(cls)["__abstractmethods__"]))
        raise InputError(f"{cls.__name__} must implement {missing}.")
    if issubclass(cls, Denoiser) and not cls.methods():
        raise InputError(f"{cls.__name__} must implement denoise_image or denoise_patches.")
    if issubclass(cls, Metric) and not cls.methods():
        raise InputError(f"{cls.__name__} must implement score or evaluate.")
    if issubclass(cls, Coder):
        if not cls.methods():
            raise InputError(f"{cls.__name__} must implement encode or solve.")
        for name in set(cls.goals) - set(vars(Goal())):
            raise unknown(f"goal of {cls.__name__}", name, vars(Goal()))
        if set(cls.goals) != {"sparsity"} and "solve" not in cls.methods():
            raise InputError(f"{cls.__name__} must implement solve to meet its `goals`.")
