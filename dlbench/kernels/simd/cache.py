"""Numba's disk cache, made safe against edits in other files and against damage.

Numba watches only a kernel's own file, though the machine code holds every routine and constant
that the kernel uses. Here each entry is sealed with a digest of those and of its own bytes. An
entry whose seal does not match is compiled again, and overwritten.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import caching, serialize, types
from numba.core.registry import cpu_target

LIBRARIES = {"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names}
"""Packages whose functions Numba does not compile from source, so the digest has only names."""
CONSTANTS = int | float | complex | str | bytes | slice | Enum | np.dtype | types.Type | None


class KernelCache(caching.FunctionCache):
    """Numba's cache of one function, with entries that are checked before they are loaded."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _SealedFiles(function, self.cache_path, self._impl.filename_base, stamp)


class _SealedFiles(caching.IndexDataCacheFile):
    """The cache's files. Each entry is stored with its seal, the digest that `_seal` computes."""

    def __init__(self, function: Callable[..., Any], *location: Any) -> None:
        super().__init__(*location)
        self._function = function

    def _seal(self, key: Any, code: bytes) -> bytes:
        # Numba imports a cached function's module by name, so that must be the same too.
        facts = [key, self._function.__module__, *_facts(self._function, (), set())]
        return hashlib.sha256(repr(facts).encode() + code).digest()

    def load(self, key: Any) -> Any:
        try:
            seal, code = super().load(key)
        except Exception:  # there is no entry, or it is damaged, and then any error can arise
            return None
        intact = isinstance(code, bytes) and seal == self._seal(key, code)
        return pickle.loads(code) if intact else None

    def save(self, key: Any, data: Any) -> None:
        code = serialize.dumps(data)
        with suppress(OSError):  # a full disk costs only the cache
            super().save(key, (self._seal(key, code), code))

    def _load_index(self) -> dict[Any, str]:
        try:
            index = super()._load_index()
            return {key: name for key, name in index.items() if name.endswith(".nbc")}
        except Exception:
            return {}


def _facts(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    """Yield everything in `value` that can affect the machine code, following its references.

    Of a module, only the attributes in `names`, which the calling code mentions, are followed.
    """
    if isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, CONSTANTS):
        yield value
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", None)
        for member in value:
            yield from _facts(member, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _facts(value.co_consts, names, seen)
    elif (visit := (id(value), names if isinstance(value, ModuleType) else ())) not in seen:
        seen.add(visit)
        yield from _facts(*_contents(value, names), seen)
    else:
        yield getattr(value, "__name__", None)


def _contents(value: Any, names: tuple[str, ...]) -> tuple[list[Any], tuple[str, ...]]:
    """What a module, class or function consists of, and the names that its code mentions."""
    if isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] in LIBRARIES:
            return [value.__name__], names
        return [vars(value).get(name) for name in names], names
    home = str(getattr(value, "__module__", None))
    if home.partition(".")[0] in LIBRARIES and not hasattr(value, "py_func"):
        return [home, getattr(value, "__name__", None)], names
    if isinstance(value, FunctionType):
        names = _names(value.__code__)
        used = [value.__globals__.get(name) for name in names]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, used, cells, _overloads(value)], names
    if isinstance(value, type):
        members = list(value) if issubclass(value, Enum) else []
        defaults = list(getattr(value, "_field_defaults", {}).items())
        return [value.__name__, members, getattr(value, "_fields", None), defaults], names
    # Numba's decorators keep the function that they were given.
    options = [getattr(value, name, None) for name in ("targetoptions", "locals")]
    settings = [sorted(x.items()) for x in options if isinstance(x, dict)]
    return [getattr(value, "__wrapped__", type(value)), settings], names


def _overloads(function: FunctionType) -> list[Any]:
    """What `numba.extending.overload` has registered to stand for a plain function."""
    try:
        templates = cpu_target.typing_context.resolve_value_type(function).templates
    except (ValueError, AttributeError):
        return []
    return [getattr(template, "_overload_func", None) for template in templates]


def _names(code: CodeType) -> tuple[str, ...]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return tuple(sorted(set(code.co_names).union(*inner)))
