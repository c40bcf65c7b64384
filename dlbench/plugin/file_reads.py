"""Which files a plugin reads, so that its results are reused only while those stay the same."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from .source_imports import OURS, in_library

SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64")
COMPILED = {".pyc", ".nbi", ".nbc"}
EVENTS = {"open", "import", "ctypes.dlopen", "sqlite3.connect", "os.listdir", "os.scandir"}

Inputs = dict[str, str | None]
"""Digests of files, or None for one that was absent, under names such as "1:data/weights.npy".

The number picks a folder: 0 is the working directory, and the rest are the plugins' own.
"""

_watching: list[Reads] = []


def content(path: Path) -> str | None:
    """A digest of a file, or of the names in a folder."""
    with suppress(OSError):
        if path.is_dir():
            names = sorted(x.name for x in path.iterdir() if x.name != "__pycache__")
            return hashlib.sha256(ascii(names).encode()).hexdigest()[:20]
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    return None


def locate(name: str, folders: Sequence[Path]) -> Path:
    """The file that a name in `Inputs` stands for."""
    number, _, relative = name.partition(":")
    return [Path.cwd(), *folders][int(number)] / relative


def _state(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


class Reads:
    """The files that this process has read, for plugins that lie in `folders`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders, self._start = folders, Path.cwd()
        ours = filter(None, map(importlib.util.find_spec, OURS))
        self._ignored = [
            *SYSTEM,
            *(x for spec in ours for x in spec.submodule_search_locations or []),
        ]
        self._temporary = tempfile.gettempdir()
        self._opened: dict[Path, tuple[int, int] | None] = {}
        self._expected: dict[Path, tuple[int, int] | None] = {}
        self._written: set[Path] = set()
        self._digests: dict[Path, str | None] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Record the files that this process opens inside the block."""
        _listen()
        _watching.append(self)
        try:
            yield
        finally:
            _watching.remove(self)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop recording inside the block, so that the harness's own reads are not counted."""
        watching, _watching[:] = list(_watching), []
        try:
            yield
        finally:
            _watching[:] = watching

    def expect(self, path: Path) -> None:
        """Count a file as read unless it is written. Python does not see what C libraries open."""
        if self._matters(path):
            self._expected.setdefault(path, _state(path))

    def saw(self, path: Path, writing: bool) -> None:
        """Record that `path` was opened. A file that this process wrote first is not an input."""
        # Numba opens sources by relative paths, but they do not depend on the working directory.
        if not path.is_absolute() and (path.suffix == ".py" or Path.cwd() != self._start):
            path = path.resolve()
        whole = path.absolute()
        if writing:
            self._written.add(whole)
        elif path not in self._opened and whole not in self._written and self._matters(whole):
            self._opened[path] = _state(path)

    def _matters(self, path: Path) -> bool:
        """Whether a file could be a plugin's input, and is not a library, system or cache file."""
        if in_library(path) or path.suffix in COMPILED or "__pycache__" in path.parts:
            return False
        beside = [x for x in self._folders if path.is_relative_to(x)]
        for folder in self._ignored:
            if path.is_relative_to(folder) and not any(x.is_relative_to(folder) for x in beside):
                return False
        hidden = any(part.startswith(".") and part != ".." for part in path.parts)  # as caches are
        return bool(beside) or not hidden

    def files(self) -> dict[Path, tuple[int, int] | None]:
        """Each file, with its size and time when it was first read."""
        expected = {path: x for path, x in self._expected.items() if path not in self._written}
        return expected | self._opened

    def inputs(self) -> Inputs:
        """Return the digest of each file that was read.

        Files are hashed here, because hashing them as they are opened would count in the timing.
        """
        found: Inputs = {}
        for path, state in self.files().items():
            whole = self._start / path
            if state and whole.is_relative_to(self._temporary) and not whole.exists():
                continue  # the plugin's own scratch file
            if path not in self._digests:
                same = _state(whole) == state or whole.is_dir()
                self._digests[path] = content(whole) if same else "changed after it was read"
            found[self._name(path)] = self._digests[path]
        return found

    def _name(self, path: Path) -> str:
        """Return a path's name in `Inputs`, relative to the nearest plugin folder if absolute."""
        if not path.is_absolute():
            return f"0:{path.as_posix()}"
        names = []
        for number, folder in enumerate(self._folders, 1):
            with suppress(ValueError):  # on another drive
                names.append(f"{number}:{Path(os.path.relpath(path, folder)).as_posix()}")
        return min(names, key=lambda name: name.count("../"), default="elsewhere")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    """The audit hook: report each file that Python opens to every `Reads` that is watching."""
    if not _watching or event not in EVENTS:
        return
    target = arguments[1] if event == "import" else arguments[0]
    if not isinstance(target, str | bytes | os.PathLike):
        return
    if event in ("os.listdir", "os.scandir"):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if "importlib" in caller:  # it lists every folder on sys.path
            return
    writing = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_CREAT))
    with suppress(OSError, ValueError):  # the call itself will say what is wrong with the path
        for reads in _watching:
            reads.saw(Path(os.fsdecode(target)), writing)


@cache
def _listen() -> None:
    sys.addaudithook(_audit)
