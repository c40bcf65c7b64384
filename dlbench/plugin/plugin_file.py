"""A plugin file and the helpers beside it, read once.

Every process imports them from that copy. So the code that runs is the code whose digest is stored,
whatever was imported before or is edited later, and a worker needs no shared disk.
"""

from __future__ import annotations

import builtins
import hashlib
import importlib.util
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import source_imports

homes: dict[type, PluginFile] = {}
"""The file that each plugin class came from, while that file is open."""

# Two plugin files may have helpers of the same name, and so may the program. `sys.modules` holds
# the modules of the file that last ran an import, which `_owners` records (None is the program).
# The modules that those displaced are kept in `_shelf`.
_owners: dict[str, PluginFile | None] = {}
_shelf: dict[tuple[PluginFile | None, str], dict[str, ModuleType]] = {}
_added_paths: list[str] = []


def program_path() -> list[str]:
    """`sys.path`, without what plugin files have added to it."""
    return [entry for entry in sys.path if entry not in _added_paths]


@dataclass(eq=False)
class PluginFile:
    """The source of a plugin file and of its helpers, the modules beside it that it imports."""

    path: Path
    module: str
    """The name that it is imported under."""
    sources: dict[str, bytes]
    """The source of the file and of each helper, by path relative to the file's folder."""
    helpers: set[str]
    """The top-level module names of the helpers."""
    data: set[str] = field(default_factory=set)
    """Other files that it is known to need, by their paths from its folder."""

    @classmethod
    def read(cls, path: Path) -> PluginFile:
        """Read the file and, following its imports, every helper in its folder."""
        path = path.resolve()
        folder, module = path.parent, path.stem
        # Under a name of its own, a file called random.py or sklearn.py hides no real module.
        if not module.isidentifier() or _owners.get(module) or _is_elsewhere(module, folder):
            module = f"dlbench_guest_{hashlib.sha256(bytes(path)).hexdigest()[:20]}"
        found = cls(path, module, {path.name: path.read_bytes()}, set())
        unread = [found.sources[path.name]]
        while unread:
            source = unread.pop()
            found.data.update(source_imports.mentioned_files(source))
            for name in set(source_imports.imported_names(source)) - found.helpers:
                files = _files_of(name, folder)
                if files and not _is_elsewhere(name, folder):
                    found.helpers.add(name)
                    for file in files:
                        label = file.relative_to(folder).as_posix()
                        if file.suffix == ".py":
                            unread.append(found.sources.setdefault(label, file.read_bytes()))
                        else:
                            found.data.add(label)
        return found

    def open(self) -> ModuleType:
        """Run the file, and return it as a module."""
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        before = list(sys.path)
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))  # for helpers whose names are computed
        self._claim()
        try:
            return importlib.import_module(self.module)
        finally:
            _added_paths.extend(entry for entry in sys.path if entry not in before)

    def close(self) -> None:
        """Give the program back its own modules and search path."""
        for name in [self.module, *self.helpers]:
            if _owners.get(name) is self:
                _hand_over(name, None)
            _shelf.pop((self, name), None)
        for cls in [cls for cls, home in homes.items() if home is self]:
            del homes[cls]
        forget_strays()
        sys.path[:] = program_path()
        _added_paths.clear()

    def _claim(self) -> None:
        """Put this file's modules in `sys.modules`, in place of any others of the same names."""
        for name in [self.module, *self.helpers]:
            if _owners.get(name) is not self:
                _hand_over(name, self)

    def _import(self, *arguments: Any, **options: Any) -> ModuleType:
        self._claim()
        return builtins.__import__(*arguments, **options)


def forget_strays() -> None:
    """Forget modules that were found only because a plugin file extended `sys.path`."""
    folders = {Path(entry).resolve() for entry in _added_paths}
    folders -= {Path(entry).resolve() for entry in program_path()}
    for name, module in list(sys.modules.items()) if folders else []:
        if "." in name or name in source_imports.OURS or _owners.get(name):
            continue
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        home = file.parent.parent if file.name == "__init__.py" else file.parent
        if file.suffix == ".py" and name != "__main__" and home.resolve() in folders:
            source_imports.take_modules(name)


def _hand_over(name: str, owner: PluginFile | None) -> None:
    """Shelve the modules that are imported under `name`, and restore those of `owner`."""
    _shelf[_owners.get(name), name] = source_imports.take_modules(name)
    sys.modules.update(_shelf.pop((owner, name), {}))
    _owners[name] = owner


def _files_of(name: str, folder: Path) -> list[Path]:
    """The files of the module or package of this name in `folder`."""
    is_package = (folder / name / "__init__.py").is_file()
    if not is_package and (folder / f"{name}.py").is_file():
        return [folder / f"{name}.py"]
    # A real package may read its data files. A bare folder may hold anything.
    return [
        path
        for path in (folder / name).rglob("*" if is_package else "*.py")
        if path.is_file()
        and not any(
            part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts
        )
    ]


def _is_elsewhere(name: str, folder: Path) -> bool:
    """Whether a name is that of an installed module, which comes before a file in `folder`."""
    if name in sys.stdlib_module_names or name in (*source_imports.OURS, "__main__"):
        return True
    casual = {folder, Path.cwd(), Path(sys.path[0]).resolve()}
    path = [
        x for x in program_path() if source_imports.in_library(x) or Path(x).resolve() not in casual
    ]
    for finder in sys.meta_path:
        if finder is not _Finder and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path if finder is PathFinder else None)
            if spec and spec.origin:
                return Path(spec.origin) not in (
                    folder / f"{name}.py",
                    folder / name / "__init__.py",
                )
            if spec and any(map(source_imports.in_library, spec.submodule_search_locations or [])):
                return True
    return False


class _Loader(SourceFileLoader):
    def __init__(self, name: str, owner: PluginFile, label: str) -> None:
        super().__init__(name, str(owner.path.parent / label))
        self._owner, self._source = owner, owner.sources[label]

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._owner._import}
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (owner := _owners.get(name.partition(".")[0])) is None:
            return None
        stem = name.replace(".", "/")
        labels = (
            [owner.path.name] if name == owner.module else [f"{stem}/__init__.py", f"{stem}.py"]
        )
        for label in labels:
            if label in owner.sources:
                loader = _Loader(name, owner, label)
                return importlib.util.spec_from_file_location(name, loader.path, loader=loader)
        if any(label.startswith(f"{stem}/") for label in owner.sources):
            bare = ModuleSpec(name, None, is_package=True)
            bare.submodule_search_locations = [str(owner.path.parent / stem)]
            return bare
        return None
