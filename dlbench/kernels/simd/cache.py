"""The disk cache of kernels, which is safe against edits, damage and several writers at once.

Numba's own watches only a kernel's file, though the machine code holds every routine and constant
that the kernel uses. It also shares an index between processes, and ignores a folder that it cannot
write to, as in a container. Here each entry is a file, sealed with a digest of all that the kernel
uses and of its own bytes. An entry whose seal does not match is compiled again, and overwritten.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, config, serialize, types
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

LIBRARIES = {"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names}
"""Packages whose functions Numba does not compile from source, so the digest has only names."""
CONSTANTS = int | float | complex | str | bytes | slice | Enum | np.dtype | types.Type | None


# The vector types extend Numba itself, so a kernel depends on them without naming them.
_LANGUAGE = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()
SEAL_BYTES = 32


def folders(source: str) -> list[Path]:
    """Where the kernels of the file `source` are looked for, in order."""
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "dlbench")]
    return [Path(source).parent / "__pycache__", user_cache_path("dlbench") / "kernels"]


def writable_folder(source: str) -> Path | None:
    """The first of `folders` that takes new files."""
    for folder in folders(source):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


class KernelCache(caching.NullCache):
    """The machine code of one function, for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, function.__code__.co_filename

    def _name(self, signature: Any, context: Any) -> str:
        # Numba imports a cached function's module by name, so that must be the same too.
        own = self._function.__module__, self._function.__qualname__, str(signature)
        versions = sys.version_info[:2], numba.__version__, np.__version__, _LANGUAGE
        settings = context.codegen().magic_tuple(), bool(config.BOUNDSCHECK), int(config.OPT)
        digest = hashlib.sha256(repr((own, versions, settings)).encode()).hexdigest()
        return f"{self._function.__name__}-{digest[:20]}.nbc"

    def _seal(self, name: str, code: bytes) -> bytes:
        facts = [name, *_facts(self._function, (), set())]
        return hashlib.sha256(repr(facts).encode() + code).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(signature, context)
        for folder in folders(self._source):
            try:
                entry = (folder / name).read_bytes()
            except OSError:
                continue
            if entry[:SEAL_BYTES] == self._seal(name, code := entry[SEAL_BYTES:]):
                rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        folder = writable_folder(self._source)
        if folder is None or result.library.has_dynamic_globals:  # those are this process's own
            return
        name, code = self._name(signature, result.target_context), serialize.dumps(result._reduce())
        with suppress(
            OSError
        ):  # a full disk costs only the cache, and the seal exposes a torn file
            (folder / name).write_bytes(self._seal(name, code) + code)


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
