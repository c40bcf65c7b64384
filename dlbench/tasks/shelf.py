"""Keeping a learner's snapshots on disk, so that they are no part of its peak memory."""

from __future__ import annotations

import pickle
import tempfile
from types import FunctionType, ModuleType
from typing import Any


class Shelf:
    """Holds copies of objects, each in a numbered slot. Use it as a context manager."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._starts = [0]
        self._code: dict[int, Any] = {}

    def __enter__(self) -> Shelf:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, slot: int, value: Any) -> None:
        """Store a copy of `value` in `slot`, which is the next free slot or the last filled."""
        self._file.seek(self._starts[slot])
        # This protocol writes arrays from where they lie, with no copy in memory.
        pickler = _Pickler(self._file, protocol=5)
        pickler.code = self._code
        pickler.dump(value)
        self._starts[slot + 1 :] = [self._file.tell()]

    def get(self, slot: int) -> Any:
        self._file.seek(self._starts[slot])
        unpickler = _Unpickler(self._file)
        unpickler.code = self._code
        return unpickler.load()


class _Pickler(pickle.Pickler):
    """Pickles classes, functions and modules by identity, so they need no importable name."""

    code: dict[int, Any]

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, type | FunctionType | ModuleType):
            return None
        self.code[id(value)] = value
        return id(value)


class _Unpickler(pickle.Unpickler):
    code: dict[int, Any]

    def persistent_load(self, key: int) -> Any:
        return self.code[key]
