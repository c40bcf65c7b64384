"""Plugins that are not installed: a single file, or a class from a notebook."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from dlbench.core import parameters
from dlbench.core.errors import InputError, describe
from dlbench.core.interfaces import Plugin

from . import plugin_file, registry, source_imports
from .declarations import KINDS, check_class
from .file_reads import Reads
from .plugin_file import PluginFile


@contextmanager
def session() -> Iterator[registry.Registry]:
    """Yield an up-to-date copy of the registry, to which `admit` can add until the block ends."""
    with registry.using(registry.refreshed().copy()) as plugins:
        try:
            yield plugins
        finally:
            for file in plugins.files:
                file.close()


def admit(guest: Any, plugins: registry.Registry) -> list[type[Plugin]]:
    """Add `guest`, a plugin class or the path of a file, to `plugins`; return the added classes."""
    if isinstance(guest, str | os.PathLike):
        classes, origin = _load(Path(guest), plugins), Path(guest).name
    else:
        classes, origin = [_latest(guest)], "this program"
    for cls in classes:
        plugins.add(cls, origin)
    return classes


def _latest(cls: Any) -> Any:
    """Return `cls` or, if it is an installed plugin that has been reloaded, its new class."""
    check_class(cls)
    known = registry.installed().plugins.get(cls.name, cls)
    same = (known.__module__, known.__qualname__) == (cls.__module__, cls.__qualname__)
    return known if same else cls


def _load(path: Path, plugins: registry.Registry) -> list[type[Plugin]]:
    """Import a plugin file, note the data files that it reads, and return its plugin classes."""
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{path} is not a Python file.")
    plugin_file.forget_strays()
    file = PluginFile.read(path)
    plugins.files.append(file)
    folder = file.path.parent
    reads = Reads([folder])
    try:
        with redirect_stdout(sys.stderr), source_imports.from_source(), reads.watching():
            module = file.open()
    except (Exception, SystemExit) as error:
        frames = inspect.getinnerframes(error.__traceback__) if error.__traceback__ else []
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file.path)]
        raise InputError(f"{path}{''.join(lines[-1:])} failed to load: {describe(error)}") from None
    beside = [x for x in map(Path.absolute, reads.files()) if x.is_relative_to(folder)]
    file.data.update(x.relative_to(folder).as_posix() for x in beside)
    return classes_in(file, module)


def classes_in(file: PluginFile, module: ModuleType) -> list[type[Plugin]]:
    """The plugins of a file that has been opened."""
    classes = _classes(module)
    plugin_file.homes.update(dict.fromkeys(classes, file))
    for cls in classes:
        # Annotations resolve through `sys.modules`, where another file may soon take the name.
        with suppress(NameError):  # `check_class` explains it
            parameters.annotations_of(cls)  # type: ignore[arg-type]
    return classes


def _classes(module: ModuleType) -> list[type[Plugin]]:
    """What the file's hooks return. Without hooks, every plugin class that it defines."""
    members = vars(module).items()
    if any(
        (name.startswith("dlbench_") and inspect.isfunction(x)) or hasattr(x, "dlbench_impl")
        for name, x in members
    ):
        return registry.hooked_classes(module)
    defined = [
        x
        for _, x in members
        if isinstance(x, type) and issubclass(x, Plugin) and x.__module__ == module.__name__
    ]
    # A class with no name of its own is a shared base, if something derives from it.
    classes = [cls for cls in defined if "name" in vars(cls) or not cls.__subclasses__()]
    if not classes:
        raise InputError(f"{module.__file__} defines no {KINDS}.")
    return classes
