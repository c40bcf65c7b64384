"""Suites: experiments written as TOML, and checked before any work starts."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from dlbench.core.errors import InputError, unknown

BUILT_IN = Path(__file__).parent / "suites"

Seed = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Seeds = Annotated[list[Seed], msgspec.Meta(min_length=1)]
Precision = Literal["float32", "float64"]
Values = dict[str, Any]
"""Parameters by name. A list makes a grid: it stands for each of its values in turn."""


class Experiment(msgspec.Struct, frozen=True):
    task: str
    dataset: str | list[str] | None = None
    algorithms: list[str] | None = None
    """By default, every installed algorithm that fits the task."""
    settings: Values = {}
    """The task's settings. A list of values makes a grid."""
    data: Values = {}
    """The dataset's parameters."""
    shared: Values = {}
    """Parameters for every algorithm that has one of that name."""
    params: dict[str, Values] = {}
    """Parameters for one algorithm, coder or metric, under its name."""
    tune: Values = {}
    """Parameters to choose on validation data: lists under OWNER.NAME, or under a bare NAME."""
    dtype: Precision | list[Precision] | None = None
    """The precision. By default it is the dataset's."""
    seeds: Seeds | None = None
    budget: Annotated[float, msgspec.Meta(gt=0)] | None = None
    """Seconds after which a learner is stopped."""
    table: str = ""
    """A heading, under which the results are also laid out as in a paper."""
    rank_by: str = ""
    """The measure or metric that decides who wins, in place of the task's own."""
    baseline: str = ""
    """The algorithm that the others' times are divided by."""
    against: str = ""
    """The algorithm that the others are tested against."""


class OtherTasks(msgspec.Struct, frozen=True):
    """The terms on which the tasks of other packages join a suite, with their default settings."""

    shared: Values = {}
    budget: Annotated[float, msgspec.Meta(gt=0)] | None = None


class Suite(msgspec.Struct, frozen=True):
    experiment: Annotated[list[Experiment], msgspec.Meta(min_length=1)]
    title: str = ""
    seeds: Seeds = msgspec.field(default_factory=lambda: [0, 1, 2])
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 600.0
    published: str = ""
    """A CSV file, beside the suite, of values to show next to ours."""
    other_tasks: OtherTasks | None = None
    tune: Values = {}
    """As in an experiment, for all of them."""
    against: str = ""
    """As in an experiment, for all of them."""
    name: str = ""


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def load(source: str | os.PathLike[str]) -> Suite:
    """A built-in suite by name, or a TOML file by path."""
    path = built_in().get(source, Path(source)) if isinstance(source, str) else Path(source)
    if not path.suffix and not path.is_file():
        raise unknown("suite", str(source), built_in())
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        experiments = content.get("experiment")
        if isinstance(experiments, dict):
            raise InputError("Write [[experiment]], with double brackets.")
        _check_keys(content, Suite, "suite key")
        _check_keys(content.get("other_tasks"), OtherTasks, "key of other_tasks")
        for experiment in experiments if isinstance(experiments, list) else []:
            _check_keys(experiment, Experiment, "experiment key")
        suite = msgspec.convert({"name": path.stem, "title": path.stem} | content, Suite)
        beside = str(path.parent / suite.published) if suite.published else ""
        return msgspec.structs.replace(suite, published=beside)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _check_keys[S: msgspec.Struct](table: Any, struct: type[S], kind: str) -> None:
    for key in table if isinstance(table, dict) else []:
        if key not in struct.__struct_fields__:
            raise unknown(kind, key, struct.__struct_fields__)
