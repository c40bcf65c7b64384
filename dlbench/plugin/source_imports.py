"""What a source file imports, and importing a user's modules from their source alone."""

from __future__ import annotations

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

OURS = ("dlbench", "dlbench_plugins", "dlbench_datasets")
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def in_library(path: str | os.PathLike[str]) -> bool:
    """Whether a file lies where Python and pip put theirs, which nobody edits."""
    path = Path(path)
    installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return installed or path.is_relative_to(STANDARD_LIBRARY)


def take_modules(top: str) -> dict[str, ModuleType]:
    """Remove a top-level module and its submodules from `sys.modules`, and return them."""
    names = [name for name in list(sys.modules) if name.partition(".")[0] == top]
    return {name: sys.modules.pop(name) for name in names}


def _nodes(source: bytes) -> Iterator[ast.AST]:
    """The code of a module, apart from what only runs when it is a script."""
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):  # a file that cannot be parsed is not imported either
        return
    for statement in statements:
        if (
            isinstance(statement, ast.If)
            and ast.unparse(statement.test) == "__name__ == '__main__'"
        ):
            statement.body = []
        yield from ast.walk(statement)


def imported_names(source: bytes) -> Iterator[str]:
    """The top-level modules that a source imports, anywhere in it."""
    for node in _nodes(source):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(module=str(name), level=0):
                yield name.partition(".")[0]
            case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
                top = name.partition(".")[0]
                if (
                    ast.unparse(called).endswith(("import_module", "__import__"))
                    and top.isidentifier()
                ):
                    yield top


def mentioned_files(source: bytes) -> Iterator[str]:
    """The strings in a source that look like the relative path of a file."""
    for node in _nodes(source):
        match node:
            case ast.Constant(value=str(text)) if re.fullmatch(r"[\w.][\w./-]*\.[a-zA-Z]\w*", text):
                yield text


class _SourceLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, check: Callable[[Path, bytes], None]) -> None:
        super().__init__(name, path)
        self._check = check

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        self._check(Path(self.path), source)
        return compile(source, self.path, "exec", dont_inherit=True)


class _SourceFinder:
    def __init__(self, check: Callable[[Path, bytes], None]) -> None:
        self._check = check

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = [
            x for x in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(x, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and type(spec.loader) is SourceFileLoader and not in_library(spec.loader.path):
            spec.loader = _SourceLoader(name, spec.loader.path, self._check)
        return spec


@contextmanager
def from_source(check: Callable[[Path, bytes], None] = lambda *_: None) -> Iterator[None]:
    """Import users' modules without their .pyc files. `check` sees each source before it runs.

    Python trusts a .pyc file while its source has the same size and the same time to the second,
    so it can miss a quick edit.
    """
    finder = _SourceFinder(check)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
