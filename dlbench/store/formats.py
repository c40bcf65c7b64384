"""What the JSON files of a run hold. A file that is damaged is read as if it were missing."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec
import numpy as np

from dlbench.api.loading import load_dictionary
from dlbench.core.errors import InputError

from .columns import TEXT, Status

FORMAT_VERSION = 1

Content = dict[str, Any]


# The least that each file holds. Any of them may hold more.
class _Row(TypedDict):
    task: str
    algorithm: str
    params: str
    dataset: str
    settings: str
    device: str
    dtype: str
    seed: int
    status: Status
    reason: str


class _Machine(TypedDict):
    cpu: str
    gpu: str | None
    threads: int
    jobs: int
    commit: str | None
    libraries: dict[str, Any]


class _Point(TypedDict):
    iteration: int
    seconds: float


class _Record(TypedDict):
    row: _Row
    curve: list[_Point]
    provenance: _Machine
    filled: NotRequired[list[str]]
    files: NotRequired[list[str]]
    inputs: NotRequired[dict[str, str | None]]


class _Planned(TypedDict):
    record: str


class _Plan(TypedDict):
    suite: str
    title: str
    cases: list[_Planned]
    pending: NotRequired[list[str]]
    commands: NotRequired[list[str]]


class _Named(TypedDict):
    cpu: str


class _Provenance(TypedDict):
    title: str
    machines: list[_Named]
    commands: NotRequired[list[str]]


def case_files(record: str) -> dict[str, str]:
    """The files that a case may have, by their kind, as paths from the run's folder."""
    suffixes = {"records": "json", "dictionaries": "npz", "pictures": "npz"}
    return {kind: f"{kind}/{Path(record).name}.{suffix}" for kind, suffix in suffixes.items()}


def dumps(content: Content) -> bytes:
    """Strict JSON, which has no infinity: that is written as {"float": "inf"}."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: finite(member) for name, member in value.items()}
        if isinstance(value, list):
            return list(map(finite, value))
        value = value.item() if isinstance(value, np.generic) else value
        return (
            {"float": str(value)}
            if isinstance(value, float) and not math.isfinite(value)
            else value
        )

    whole = finite({"format_version": FORMAT_VERSION} | content)
    return json.dumps(whole, allow_nan=False).encode()


def check_version(number: int, path: Path) -> None:
    if number > FORMAT_VERSION:
        raise InputError(f"{path} has format version {number}; upgrade dlbench to read it.")


def _read(path: Path, shape: type) -> Content | None:
    """Return a JSON file's content, or None if it is missing, damaged or not of type `shape`."""
    try:
        content = json.loads(
            path.read_bytes(),
            object_hook=lambda found: float(found["float"]) if list(found) == ["float"] else found,
        )
        number = int(content["format_version"])
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        return None
    check_version(number, path)
    try:
        msgspec.convert(content, shape)
    except msgspec.ValidationError:
        return None
    return content


def _fits(cells: Content) -> bool:
    """Whether each cell has the type of its column."""
    return all(
        value is None or isinstance(value, str if name in TEXT else int | float)
        for name, value in cells.items()
    )


def read_record(path: Path) -> Content | None:
    """Return the record of one case, or None if it is missing or damaged."""
    record = _read(path, _Record)
    if record is None or not all(map(_fits, [record["row"], *record["curve"]])):
        return None
    row = record["row"]
    try:
        settings = [json.loads(row[name]) for name in ("params", "settings")]
    except ValueError:
        return None
    whole = all(row.get(name) is not None for name in record.get("filled", []))
    return record if whole and all(isinstance(x, dict) for x in settings) else None


def read_plan(path: Path) -> Content | None:
    plan = _read(path, _Plan)
    return plan if plan and all(map(_fits, plan["cases"])) else None


def read_provenance(path: Path) -> Content | None:
    return _read(path, _Provenance)


def arrays_load(path: Path) -> bool:
    """Whether a file in dictionaries/ or pictures/ is whole."""
    try:
        if path.parent.name == "dictionaries":
            load_dictionary(path, atoms_only=True)
            return True
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            return all(stored[name].ndim >= 2 for name in stored) and len(stored) > 0
    except Exception:  # a damaged archive raises errors of many kinds
        return False
