"""Packing a case into a parcel of bytes, and unpacking it in a worker process.

A plugin is sent as its class and parameters, and the worker builds it again. So nothing that this
process computed with older code can affect the result.
"""

from __future__ import annotations

import copyreg
import io
import os
import pickle
import secrets
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from dlbench.core import parameters
from dlbench.core.digests import digest
from dlbench.core.errors import InputError
from dlbench.core.interfaces import Plugin
from dlbench.core.task import Problem
from dlbench.plugin import registry, source_imports, unpackaged
from dlbench.plugin.file_reads import Reads
from dlbench.plugin.fingerprint import Sources, is_importable
from dlbench.plugin.plugin_file import PluginFile, homes
from dlbench.tasks.timed_bench import TimedBench

from .case import Case

MAX_DATA_BYTES = 1 << 26
"""A larger file beside a plugin is not sent to a cluster."""

# A lock cannot be shared with another process, so it is unpickled as a new lock.
LOCKS: dict[type, Any] = {
    type(threading.Lock()): lambda _: (threading.Lock, ()),
    type(threading.RLock()): lambda _: (threading.RLock, ()),
}


@dataclass(frozen=True)
class Parcel:
    """A pickled case, ready to be sent to a worker."""

    group: str
    """Only cases of one group share a process, which keeps different plugins' modules apart."""
    content: bytes


@dataclass(frozen=True)
class _Recipe:
    """What a worker needs to build a plugin with the parameters that the run planned."""

    cls: type[Plugin]
    given: dict[str, Any]
    """The settings that were asked for."""
    fields: dict[str, Any]
    """Every parameter, as the case's row will state it."""
    source: str | None
    """The digest that the worker must find, where it imports the plugin from its own disk."""

    def make(self) -> Plugin:
        with suppress(Exception):  # a real error is raised again by the attempt below
            if self._agrees(plugin := parameters.configure(self.cls, self.given)):
                return plugin
        # Its defaults are not those that the run was planned with.
        if self._agrees(plugin := self.cls(**self.fields)):
            return plugin
        raise InputError("it has other parameters in the worker than the run began with")

    def _agrees(self, plugin: Plugin) -> bool:
        return repr(parameters.values(plugin)) == repr(parameters.plain(self.fields))


def _with_parts(plugins: Iterable[Plugin]) -> Iterator[Plugin]:
    for plugin in plugins:
        yield plugin
        yield from _with_parts(plugin.parts())


def local_code(case: Case) -> list[Path]:
    """The file of each plugin in the case that is neither ours nor an installed library."""
    paths = []
    for cls in map(type, _with_parts(case.plugins())):
        package = cls.__module__.partition(".")[0]
        if cls in homes:
            paths.append(homes[cls].path)
        elif package not in source_imports.OURS and is_importable(cls):
            file = getattr(sys.modules[cls.__module__], "__file__", None)
            if file and not source_imports.in_library(file):
                paths.append(Path(file))
    return list(dict.fromkeys(paths))


class _Pickler(cloudpickle.Pickler):
    def persistent_id(self, value: Any) -> tuple[str, str] | None:
        if isinstance(value, type) and value in homes:
            return homes[value].module, value.name  # type: ignore[attr-defined]
        return None

    def reducer_override(self, value: Any) -> Any:
        if type(value) in LOCKS:
            return LOCKS[type(value)](value)
        return super().reducer_override(value)


class Packer:
    """Packs the cases of one run. For `remote` workers it includes the plugins' data files."""

    def __init__(self, sources: Sources, known: registry.Registry, remote: bool) -> None:
        self._named = set(known.plugins.values())
        self._sources, self._remote, self._run = sources, remote, secrets.token_hex(8)

    def pack(self, case: Case, problem: Problem) -> Parcel:
        plugins, paths = case.plugins(), local_code(case)
        classes = list(dict.fromkeys(map(type, _with_parts(plugins))))
        files = list(dict.fromkeys(homes[cls] for cls in classes if cls in homes))
        named = [cls for cls in classes if cls in self._named]
        recipes = [self._recipe(x, case.given if x is case.algorithm else {}) for x in plugins]
        bench = TimedBench(case.seed, case.dtype, case.device, case.budget, case.fill_budget)
        inner = io.BytesIO()
        _Pickler(inner).dump((self._sources.core(), named, recipes, problem, bench))
        sent = [(file, self._data(file)) for file in files]
        content = pickle.dumps((sent, [path.parent for path in paths], inner.getvalue()))
        return Parcel(digest([self._run, list(map(str, paths))]), content)

    def _recipe(self, plugin: Plugin, given: dict[str, Any]) -> _Recipe:
        fields = {name: getattr(plugin, name) for name in parameters.names(plugin)}
        classes = map(type, _with_parts([plugin]))
        travels = any(cls in homes or not is_importable(cls) for cls in classes)
        source = None if travels else self._sources.of_plugin(plugin)
        return _Recipe(type(plugin), given, fields, source)

    def _data(self, file: PluginFile) -> dict[str, bytes]:
        names = [name for name in file.data if self._remote and ".." not in Path(name).parts]
        paths = {name: file.path.parent / name for name in names}
        return {
            name: path.read_bytes()
            for name, path in paths.items()
            if os.access(path, os.R_OK) and path.is_file() and path.stat().st_size <= MAX_DATA_BYTES
        }


class Unpacker:
    """Opens the parcels of one group, in the process that runs them."""

    def __init__(self, content: bytes, scratch: Path) -> None:
        sent, folders, _ = pickle.loads(content)
        self.sources = Sources()
        self._files: list[PluginFile] = []
        self._classes: dict[tuple[str, str], type] = {}
        for number, (file, data) in enumerate(sent):
            if not file.path.is_file():
                copy = _written_out(file, data, scratch / str(number))
                folders = [copy.path.parent if x == file.path.parent else x for x in folders]
                file = copy
            self._files.append(file)
        self.folders: list[Path] = folders
        self.reads = Reads(folders)
        for file in self._files:
            for name in file.data - file.sources.keys():
                self.reads.expect(file.path.parent / name)
        for kind, reduce in LOCKS.items():  # the bench copies plugins
            copyreg.pickle(kind, reduce)

    def unpack(self, content: bytes) -> tuple[Any, ...]:
        """Return the task, algorithm, problem, bench and metrics in a parcel's `content`.

        Raises `InputError` if this process has other code than the run began with.
        """
        for file in self._files:
            module = file.open()
            cloudpickle.register_pickle_by_value(module)  # for a plugin's own subprocesses
            self._classes |= {(file.module, x.name): x for x in unpackaged.classes_in(file, module)}
        self._files = []
        unpickler = _Unpickler(io.BytesIO(pickle.loads(content)[2]))
        unpickler.classes = self._classes
        core, named, recipes, problem, bench = unpickler.load()
        with registry.using(_Known(plugins={cls.name: cls for cls in named})):
            plugins = [recipe.make() for recipe in recipes]
        # A result filed under code that did not produce it would be reused, wrongly, from then on.
        with self.reads.paused():
            same = core == self.sources.core() and all(
                not recipe.source or recipe.source == self.sources.of_plugin(plugin)
                for recipe, plugin in zip(recipes, plugins, strict=True)
            )
        if not same:
            raise InputError(
                "the worker has other code or library versions for it than the run began with"
            )
        algorithm, task, *metrics = plugins
        return task, algorithm, problem, bench, metrics


class _Unpickler(pickle.Unpickler):
    classes: dict[tuple[str, str], type]

    def persistent_load(self, key: tuple[str, str]) -> type:
        return self.classes[key]


class _Known(registry.Registry):
    """A registry that looks first among the plugins sent in a parcel, then among the installed."""

    def find(self, kind: Any, name: str) -> Any:
        if name in self.plugins:
            return self.plugins[name]
        ours = registry.built_in()
        return (ours if name in ours.plugins else registry.installed()).find(kind, name)


def _written_out(file: PluginFile, data: dict[str, bytes], folder: Path) -> PluginFile:
    """Write a plugin file, its helpers and its `data` to `folder`, and return the copy.

    Numba and the plugin itself may look for those files on disk.
    """
    for name, content in (data | file.sources).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return replace(file, path=folder / file.path.name)
