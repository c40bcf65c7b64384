"""Digests of source code, which decide whether a stored result still holds.

They depend on content alone: not on paths, modification times or order.
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import secrets
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dlbench.core.digests import digest
from dlbench.core.interfaces import Plugin

from .plugin_file import homes
from .source_imports import OURS, imported_names

CODE = {".py", ".so", ".pyd", ".dylib", ".dll"}
BUILT_IN = {"dlbench_plugins"}
"""Packages in every plugin's digest, since any plugin may run a built-in one by name."""
IGNORED = {".pyc", ".nbi", ".nbc"}


def version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def is_importable(cls: type) -> bool:
    """Whether another process can import the class. One defined in a notebook cannot be."""
    found: Any = sys.modules.get(cls.__module__)
    if cls.__module__ == "__main__" or getattr(found, "__spec__", None) is None:
        return False
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is cls


class Sources:
    """Computes digests of code, and reads each package only once.

    Make a new one for each run, since files change between runs.
    """

    def __init__(self) -> None:
        self._packages: dict[str, tuple[str, set[str]]] = {}
        self._classes: dict[type, str] = {}
        self._hashes: dict[Path, str] = {}
        self._distributions: Any = None

    def core(self) -> str:
        """Return the digest of the dlbench package itself."""
        return self._package("dlbench")[0]

    def of_plugin(self, plugin: Plugin) -> str:
        """Return a digest of the plugin's code, the local modules it imports, and library versions.

        It also covers the plugin's parts, which are the other plugins that it runs.
        """
        cls = type(plugin)
        if cls not in self._classes:
            self._classes[cls] = self._of_class(cls)
        parts = plugin.parts()
        if cls in homes:  # the parts that its own file defines are covered with that
            own = {homes[cls].module, *homes[cls].helpers}
            parts = [x for x in parts if type(x).__module__.partition(".")[0] not in own]
        return digest([self._classes[cls], [self.of_plugin(part) for part in parts]])

    def _of_class(self, cls: type[Plugin]) -> str:
        required = {name: version(name) for name in cls.requires.values()}
        if file := homes.get(cls):
            code = {label: _hash(source) for label, source in file.sources.items()}
            main = code.pop(file.path.name)  # so that renaming the file keeps its digest
            names = {name for source in file.sources.values() for name in imported_names(source)}
            used = self.of_modules(BUILT_IN, names - file.helpers)
            return digest([required, main, code, sorted(used.values())])
        if not is_importable(cls):
            return secrets.token_hex(10)  # there is no source to read, so it matches nothing
        own = {base.__module__.partition(".")[0] for base in cls.__mro__}
        return digest([required, sorted(self.of_modules(own | BUILT_IN).values())])

    def of_modules(self, own: Iterable[str], used: Iterable[str] = ()) -> dict[str, str]:
        """Map the top-level modules `own` and `used`, and all they import, to a version or digest.

        A released library gets its version. The modules in `own`, and all others, get a digest.
        """
        own, found = set(own), dict[str, str]()
        queue = [*own, *used]
        while queue:
            name = queue.pop()
            if name in found or name in ("dlbench", "__main__") or name in sys.stdlib_module_names:
                continue
            if name not in own and (release := self._release(name)):
                found[name] = release
            else:
                found[name], imports = self._package(name)
                queue += imports
        return found

    def check(self, path: Path, source: bytes) -> None:
        """Raise if a file that is about to be imported has changed since its digest was taken."""
        if self._hashes.get(path, _hash(source)) != _hash(source):
            raise ImportError(f"{path.name} has changed since the run began")

    def _release(self, name: str) -> str | None:
        """Return the version of a library that was installed from a package index, or else None.

        Code that was installed in another way can change while its version stays the same.
        """
        self._distributions = self._distributions or importlib.metadata.packages_distributions()
        released = [
            f"{distribution.name} {distribution.version}"
            for distribution in map(
                importlib.metadata.distribution, self._distributions.get(name, [])
            )
            if distribution.read_text("direct_url.json") is None
        ]
        return ", ".join(sorted(released)) or None

    def _package(self, name: str) -> tuple[str, set[str]]:
        """The digest of a top-level package or module, and the top-level names that it imports."""
        if name not in self._packages:
            paths = dict(_files(name))
            contents = {label: path.read_bytes() for label, path in paths.items()}
            hashes = {label: _hash(data) for label, data in contents.items()}
            self._hashes |= {paths[label]: hashes[label] for label in paths}
            # dlbench's own packages declare what they need, so their imports are not followed.
            sources = [] if name in OURS else [contents[x] for x in contents if x.endswith(".py")]
            self._packages[name] = (
                digest(hashes),
                {x for source in sources for x in imported_names(source)},
            )
        return self._packages[name]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _files(name: str) -> Iterator[tuple[str, Path]]:
    """Yield a label and a path for each file in the digest of the top-level module `name`."""
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)
    if spec is None:
        return
    for folder in map(Path, spec.submodule_search_locations or []):
        for path in folder.rglob("*"):
            # A real package may read its data files. A bare folder may hold anything.
            wanted = path.suffix in CODE or (spec.has_location and name not in OURS)
            parts = path.relative_to(folder).parts
            hidden = any(part.startswith(".") or part == "__pycache__" for part in parts)
            if wanted and not hidden and path.suffix not in IGNORED and path.is_file():
                yield "/".join(parts), path
    if spec.has_location and spec.submodule_search_locations is None:
        yield f"module{Path(str(spec.origin)).suffix}", Path(str(spec.origin))
