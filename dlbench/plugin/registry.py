"""Finding plugins. Each loads alone, so one that is broken is listed as such and stops nothing."""

from __future__ import annotations

import importlib
import inspect
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Any

import pluggy

from dlbench.core import parameters
from dlbench.core.coders import Coder
from dlbench.core.datasets import Dataset
from dlbench.core.errors import InputError, Unavailable, describe, unknown
from dlbench.core.interfaces import Denoiser, Learner, Plugin
from dlbench.core.outcome import Metric
from dlbench.core.task import Task

from . import hooks, source_imports
from .declarations import check_class
from .fingerprint import Sources
from .plugin_file import PluginFile

HOOKS: dict[str, type[Plugin]] = {
    "dlbench_learners": Learner,
    "dlbench_denoisers": Denoiser,
    "dlbench_coders": Coder,
    "dlbench_datasets": Dataset,
    "dlbench_metrics": Metric,
    "dlbench_tasks": Task,
}
IMPORT_SECONDS = 60


class Broken(Unavailable):
    """A plugin that is needed failed to load."""


@dataclass
class Registry:
    """The plugins that can be found by name, and the reasons why others failed to load."""

    plugins: dict[str, type[Plugin]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """The package or file that each plugin came from."""
    broken: dict[str, str] = field(default_factory=dict)
    """Why each entry point that failed to load did so."""
    files: list[PluginFile] = field(default_factory=list)
    """The plugin files that have been opened for it."""
    code: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each package of plugins, the digests of the modules that it was loaded from."""
    unsure: set[str] = field(default_factory=set)
    """Packages that were imported before `code` was computed, and so may run older code."""

    def all(self, kind: Any) -> dict[str, Any]:
        return {name: cls for name, cls in self.plugins.items() if issubclass(cls, kind)}

    def find(self, kind: Any, name: str) -> Any:
        if name in self.plugins and issubclass(self.plugins[name], kind):
            return self.plugins[name]
        if name in self.broken:
            raise Broken(f"The plugin {name!r} is broken: {self.broken[name]}")
        raise unknown(kind.__name__.lower(), name, self.all(kind))

    def add(self, cls: Any, origin: str) -> None:
        check_class(cls)
        if self.plugins.get(cls.name, cls) is not cls:
            raise InputError(
                f"The name {cls.name!r} in {origin} is already taken by a plugin in "
                f"{self.origins[cls.name]}. Give {cls.__name__} another `name`."
            )
        self.plugins[cls.name], self.origins[cls.name] = cls, origin

    def add_entry_point(self, point: EntryPoint) -> None:
        origin = point.dist.name if point.dist else point.value
        try:
            if origin != "dlbench":
                _try_import(point.module)
            with redirect_stdout(sys.stderr):
                for cls in hooked_classes(point.load()):
                    self.add(cls, origin)
        except (Exception, SystemExit) as error:
            self.broken[point.name] = describe(error)

    def copy(self) -> Registry:
        return Registry(**{name: member.copy() for name, member in vars(self).items()})


def hooked_classes(module: ModuleType) -> list[type[Plugin]]:
    """The classes that a module's hooks return."""
    manager = pluggy.PluginManager("dlbench")
    manager.add_hookspecs(hooks)
    manager.register(module)
    implemented = [hook.name for hook in manager.get_hookcallers(module) or []]
    for name, value in vars(module).items():
        if inspect.isfunction(value) and name.startswith("dlbench_") and name not in implemented:
            raise InputError(f"{name} lacks the decorator @dlbench.hookimpl.")
    if not implemented:
        raise InputError(f"{module.__name__} implements none of the hooks {', '.join(HOOKS)}.")
    classes: list[type[Plugin]] = []
    for hook in implemented:
        if hook not in HOOKS:
            raise unknown("hook", hook, HOOKS)
        returned = next(iter(getattr(manager.hook, hook)()), None)
        if not isinstance(returned, list | tuple) or not all(
            isinstance(cls, type) and issubclass(cls, HOOKS[hook]) for cls in returned
        ):
            wanted = f"a list of subclasses of dlbench.{HOOKS[hook].__name__}"
            raise InputError(f"{hook} must return {wanted}, but returned {returned!r}.")
        classes += returned
    return classes


def _try_import(module: str) -> None:
    """Import in a scratch process first, since no `except` catches a crash or a hang."""
    script = (
        "import sys; sys.path[:] = sys.argv[2:]\n"
        "try: __import__(sys.argv[1])\n"
        "except BaseException: pass\n"
        "print('<survived>', flush=True); import os; os._exit(0)"
    )
    command = [sys.executable, "-c", script, module, *sys.path]
    try:
        done = subprocess.run(command, capture_output=True, input=b"", timeout=IMPORT_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"importing {module} took more than {IMPORT_SECONDS} s") from None
    if b"<survived>" not in done.stdout:
        raise InputError(f"importing {module} ended the process, with code {done.returncode}")


@cache
def _entry_points(ours: bool) -> list[EntryPoint]:
    points = entry_points(group="dlbench")
    return [point for point in points if bool(point.dist and point.dist.name == "dlbench") == ours]


_current: ContextVar[Registry | None] = ContextVar("registry", default=None)


@contextmanager
def using(registry: Registry) -> Iterator[Registry]:
    """Resolve names in `registry`, which may hold plugins that are not installed."""
    token = _current.set(registry)
    try:
        yield registry
    finally:
        _current.reset(token)


def _load(registry: Registry, points: list[EntryPoint]) -> Registry:
    """Add the plugins of these entry points to `registry`, after taking digests of their code."""
    sources = Sources()
    for point in points:
        with suppress(Exception):  # it is broken, which loading it will say
            package = point.module.partition(".")[0]
            code = registry.code[package] = sources.of_modules([package])
            if package not in source_imports.OURS and code.keys() & _local_modules():
                registry.unsure.add(package)
    for point in points:
        registry.add_entry_point(point)
    return registry


def _local_modules() -> set[str]:
    """The names of the imported top-level modules that a user may edit."""
    tops = {name: x for name, x in list(sys.modules.items()) if "." not in name}
    files = {name: getattr(x, "__dict__", {}).get("__file__") or "" for name, x in tops.items()}
    local = {
        name for name, x in files.items() if x.endswith(".py") and not source_imports.in_library(x)
    }
    return local - {*source_imports.OURS, "__main__"}


@cache
def built_in() -> Registry:
    return _load(Registry(), _entry_points(True))


@cache
def installed() -> Registry:
    registry = built_in().copy()
    with source_imports.from_source():
        return _load(registry, sorted(_entry_points(False), key=lambda point: point.name))


def refreshed() -> Registry:
    """The installed plugins, after importing again those that were edited since they loaded."""
    if installed.cache_info().currsize:
        importlib.invalidate_caches()
        sources, stale = Sources(), set[str]()
        for package, then in installed().code.items():
            if package not in source_imports.OURS and sources.of_modules([package]) != then:
                stale.update(then)
        for name in stale & _local_modules():
            source_imports.take_modules(name)
        if stale:
            installed.cache_clear()
    return installed()


def find(kind: Any, choice: Any) -> Any:
    """The plugin class that `choice` names; a class or an instance stands for itself.

    Third parties' plugins are loaded only if the name is not built in.
    """
    if not isinstance(choice, str):
        return choice
    registry = _current.get() or (built_in() if choice in built_in().plugins else installed())
    return registry.find(kind, choice)


def resolve(kind: Any, choice: Any, settings: dict[str, Any]) -> Any:
    """A configured plugin that can run here, from a name, a class or an instance."""
    choice = find(kind, choice)
    if not isinstance(choice, type):
        given = {name: getattr(choice, name) for name in parameters.names(choice)}
        choice, settings = type(choice), given | settings
    if not issubclass(choice, kind):
        raise InputError(f"Expected a {kind.__name__} or its name, but got {choice.__name__}.")
    if reason := choice.unavailable():
        raise Unavailable(f"{choice.name} is {reason}")
    return parameters.configure(choice, settings)
